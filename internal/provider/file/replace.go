package file

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
)

var errChanged = errors.New("a process changed it during the call; read it again")

// replace writes a draft beside a file, and renames it over the file if that is still as it was.
func replace(ctx context.Context, at place, content string, old fs.FileInfo) error {
	folder, err := OpenFolder(at.Root, path.Dir(at.name))
	if err != nil {
		return err
	}
	defer folder.Close()
	name, draftName, mode := path.Base(at.name), ".actionplane-"+rand.Text(), fs.FileMode(0o644)
	if old != nil {
		// A rename would ask only whether the folder can be written.
		if err := writable(folder, name); err != nil {
			return err
		}
		mode = old.Mode().Perm()
	}
	// A draft that has no name until it is whole is not left behind by a crash.
	draft, link, err := nameless(folder, mode)
	if err != nil {
		if draft, err = folder.OpenFile(draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return err
		}
	}
	defer draft.Close()
	if err = fill(draft, content, old); err == nil {
		err = context.Cause(ctx)
	}
	if err == nil && link != nil {
		err = link(draftName)
	}
	if err == nil && old != nil {
		err = unchanged(folder, name, old)
	}
	if err == nil {
		err = folder.Rename(draftName, name)
	}
	if err != nil {
		_ = folder.Remove(draftName)
	} else if old != nil {
		keepOwner(draft, old) // last, since linking and removing can need its owner
	}
	return err
}

func fill(draft *os.File, content string, old fs.FileInfo) error {
	if old != nil {
		if err := draft.Chmod(old.Mode().Perm()); err != nil { // whatever the umask
			return err
		}
	}
	if _, err := draft.WriteString(content); err != nil {
		return err
	}
	return draft.Sync()
}

func unchanged(folder *os.Root, name string, old fs.FileInfo) error {
	now, err := folder.Lstat(name)
	if err != nil || !os.SameFile(old, now) || now.Size() != old.Size() || !now.ModTime().Equal(old.ModTime()) {
		return errChanged
	}
	return nil
}

func syncFolder(root *os.Root, name string) error {
	folder, err := root.Open(name + "/.")
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) { // some file systems have no such call
		return err
	}
	return nil
}
