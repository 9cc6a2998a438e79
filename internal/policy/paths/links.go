package paths

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxLinks = 64   // more than any system follows
	maxName  = 255  // bytes in one part of a path
	maxPath  = 1024 // bytes in a whole one, on the strictest system
)

var (
	errTangled = errors.New("a path runs through too many links or folders to follow")
	errProcess = errors.New("a path runs through a process's working folder or descriptor in /proc")
)

// links remembers, for one call, the files that exist: a link's target, or ""
// for any other file.
type links struct {
	known map[string]string
	// With a view, paths are those of a sandbox, which inside reads if it is set.
	view   *View
	inside func(path string) (string, error)
}

// resolve follows an absolute path as the system would. It returns the name
// that the path has at each link, and last the name that it ends with. Unlike
// filepath.EvalSymlinks it goes on past what does not exist, since a write
// through a dangling link creates the link's target.
func (l *links) resolve(path string) (names []string, err error) {
	volume := filepath.VolumeName(path)
	if len(volume) > len("C:") {
		return []string{filepath.Clean(path)}, nil // looking at a network share would connect to it
	}
	at, rest := []byte(volume), filepath.ToSlash(path[len(volume):])
	absent := 0 // how many parts at the end of at do not exist
	for rest != "" {
		var part string
		switch part, rest, _ = strings.Cut(rest, "/"); part {
		case "", ".":
			continue
		case "..":
			at = at[:max(bytes.LastIndexByte(at, '/'), len(volume))]
			absent = max(absent-1, 0)
			continue
		}
		parent := len(at)
		at = append(append(at, '/'), part...)
		if absent > 0 || len(part) > maxName || strings.Contains(part, "\x00") {
			absent++
			continue
		}
		// Nor is a descriptor of ours the provider's, which may have a folder open.
		if bytes.HasPrefix(at, []byte("/proc/")) && bytes.HasSuffix(at[:parent], []byte("/fd")) && strings.Trim(rest, "/") != "" {
			return nil, errProcess
		}
		target, exists, err := l.read(at)
		switch {
		case err != nil && l.inside != nil:
			return nil, fmt.Errorf("a link in the sandbox could not be read: %w", err)
		case err != nil || len(names) > maxLinks:
			return nil, errTangled
		case !exists:
			absent++
		case part == "cwd" && bytes.HasPrefix(at, []byte("/proc/")):
			return nil, errProcess // /proc/self is another folder for the provider
		case target != "":
			names = append(names, filepath.Join(string(at), rest))
			at = at[:parent]
			if filepath.IsAbs(target) {
				volume = filepath.VolumeName(target)
				at, target = append(at[:0], volume...), target[len(volume):]
			}
			rest = filepath.ToSlash(target) + "/" + rest
		}
	}
	return append(names, filepath.Clean(string(append(at, '/')))), nil
}

func (l *links) read(path []byte) (target string, exists bool, err error) {
	if target, ok := l.known[string(path)]; ok {
		return target, true, nil
	}
	name := string(path)
	target, err = l.readlink(name)
	switch {
	case err != nil && l.inside != nil:
		return "", false, err
	case errors.Is(err, syscall.ENAMETOOLONG) && len(name) >= maxPath:
		// Short links can lead the system deeper than we can name.
		return "", false, err
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission),
		errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG):
		return "", false, nil
	}
	if l.known == nil {
		l.known = map[string]string{}
	}
	l.known[name] = target
	return target, true, nil
}

func (l *links) readlink(name string) (string, error) {
	switch {
	case l.view != nil && slices.ContainsFunc(l.view.Mounts, func(m Mount) bool { return m.At == name }):
		return "", nil // most commands then ask the sandbox nothing
	case l.inside != nil:
		return l.inside(name)
	case l.view != nil:
		if name = l.view.host(name); name == "" {
			return "", nil
		}
	}
	return os.Readlink(name)
}
