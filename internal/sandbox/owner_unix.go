//go:build unix

package sandbox

import (
	"io/fs"
	"os"
	"syscall"
)

// foreign reports whether a folder is another user's, and not open to all.
func foreign(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) != os.Geteuid() && info.Mode().Perm()&0o002 == 0
}
