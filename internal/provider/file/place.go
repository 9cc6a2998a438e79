package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"actionplane/internal/provider/builtin"
	"actionplane/internal/sandbox/jail"
)

const maxLinks = 40 // as in Linux

var (
	errOutside = errors.New("no such file or directory in the mounts, ~, /tmp or the system folders")
	errFolder  = errors.New("it is a folder; file_list shows what is in it")
	errSpecial = errors.New("it is not a regular file, but a link, pipe, socket or device")
	errBinary  = errors.New("it is binary, not text")
)

// place is where a path leads. A link that appears in it later can lead no further than its Root.
type place struct {
	jail.Folder
	// path is absolute inside the sandbox, and name is relative to Root.
	path, name string
}

func locate(call builtin.Call, name string) (place, error) {
	resolved, err := resolve(call.Path(name), call.Sandbox.Readlink)
	if err != nil {
		return place{}, refuse(call.Path(name), err)
	}
	folder, err := call.Sandbox.Folder(resolved)
	if errors.Is(err, fs.ErrNotExist) {
		err = errOutside
	}
	if err != nil {
		return place{}, refuse(resolved, err)
	}
	return place{folder, resolved, cmp.Or(strings.TrimPrefix(strings.TrimPrefix(resolved, folder.At), "/"), ".")}, nil
}

// resolve follows the links of an absolute path. It goes on past what is not there,
// since a write makes that.
func resolve(rest string, readlink func(string) (string, error)) (string, error) {
	at := "/"
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, part)
		if part == "" || part == "." || part == ".." {
			at = next
			continue
		}
		switch target, err := readlink(next); {
		case err != nil:
			return "", err
		case target == "":
			at = next
		case links == maxLinks:
			return "", syscall.ELOOP
		default:
			if links, rest = links+1, target+"/"+rest; path.IsAbs(target) {
				at = "/"
			}
		}
	}
	return at, nil
}

// refuse names a file as the sandbox does, whatever the error called it.
func refuse(path string, err error) error { return builtin.Refuse("%s: %w", path, Bare(err)) }

// Bare takes the path, which may be the host's, off an error.
func Bare(err error) error {
	switch err := err.(type) { //nolint:errorlint // only the outermost layer is taken off
	case *fs.PathError:
		return Bare(err.Err)
	case *os.LinkError:
		return Bare(err.Err)
	}
	return err
}

func regular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return errFolder
	case !info.Mode().IsRegular():
		return errSpecial
	}
	return nil
}

// open opens a regular file to read.
func open(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	return openSeen(root, name, info)
}

// openSeen does not block even if a FIFO has taken the place of the file that was seen.
func openSeen(root *os.Root, name string, seen fs.FileInfo) (*os.File, fs.FileInfo, error) {
	if err := regular(seen); err != nil {
		return nil, nil, err
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = regular(info)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// OpenFolder is root.OpenRoot, but does not block on a FIFO.
func OpenFolder(root *os.Root, name string) (*os.Root, error) {
	return root.OpenRoot(name + "/.")
}

// shown makes a name safe to put on a line of a listing.
func shown(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '\uFFFD' }) {
		return fmt.Sprintf("%q", name)
	}
	return name
}
