package paths

// View says which of the host's files a sandbox's paths name.
type View struct {
	Mounts []Mount
	// Workdir and Home are paths inside.
	Workdir, Home string
}

// Mount is a folder of the host, with its links resolved, and where it is inside.
type Mount struct{ Host, At string }
