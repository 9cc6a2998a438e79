package sandbox

import "io/fs"

// Only Linux has sandboxes.
func foreign(fs.FileInfo) bool { return false }
