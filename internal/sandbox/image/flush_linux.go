package image

import (
	"os"

	"golang.org/x/sys/unix"
)

// flush puts a folder on disk with one call, where a call for each file would take minutes.
func flush(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Syncfs(int(folder.Fd()))
}
