//go:build !linux

package attached

import "os"

// Only Linux has sandboxes.
func resize(*os.File, Size) {}
