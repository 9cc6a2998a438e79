package desktop

import "golang.org/x/sys/windows"

// loggedIn reports whether the process is outside session 0, which is for services.
func loggedIn() bool {
	var session uint32
	return windows.ProcessIdToSessionId(windows.GetCurrentProcessId(), &session) == nil && session != 0
}
