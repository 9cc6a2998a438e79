package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
	maxPath  = 4096
)

// apply lays a layer, which is a tar file that may be compressed, over the tree.
func (t *tree) apply(ctx context.Context, layer io.Reader) error {
	content, err := decompress(layer)
	if err != nil {
		return err
	}
	defer content.Close()
	t.fresh = map[string]bool{".": true}
	entries := tar.NewReader(watched{ctx, content, func() {}})
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := t.add(header, entries); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

// decompress goes by the content, as builders often give a layer the wrong media type.
func decompress(layer io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(layer, 64<<10)
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case string(magic) == "\x28\xb5\x2f\xfd":
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// split returns the folder and the last part of a name in a layer. The top has no last part.
func split(name string) (folder, base string, err error) {
	if len(name) > maxPath || slices.Contains(strings.Split(name, "/"), "..") {
		return "", "", errors.New("a name in a layer may not hold .. or be so long")
	}
	folder, base = path.Split(path.Clean("/" + name))
	return folder, base, nil
}

func (t *tree) add(header *tar.Header, content io.Reader) error {
	if err := t.room.take(header.Size); err != nil {
		return err
	}
	folder, base, err := split(header.Name)
	if err != nil || base == "" || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	if folder, err = t.enter(folder); err != nil {
		return err
	}
	switch hidden, hides := strings.CutPrefix(base, whiteout); {
	case base == opaque:
		return t.prune(folder)
	case hides && (hidden == "" || hidden == "." || hidden == ".."):
		return errors.New("the whiteout names no file")
	case hides:
		return t.prune(path.Join(folder, hidden))
	}

	name := path.Join(folder, base)
	t.fresh[name] = true
	old, err := t.root.Lstat(name)
	merges := err == nil && old.IsDir() && header.Typeflag == tar.TypeDir
	if err == nil && !merges {
		if err := t.remove(name); err != nil {
			return err
		}
	}
	// The owner can always read and remove what it unpacked. Nobody else can write, and
	// no file is setuid.
	mode := fs.FileMode(header.Mode)&0o755 | 0o400
	switch header.Typeflag {
	case tar.TypeDir:
		if merges {
			return t.root.Chmod(name, mode|0o700)
		}
		return t.mkdir(name, mode|0o700)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return t.write(name, mode, header, content)
	case tar.TypeSymlink:
		return t.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		if folder, base, err = split(header.Linkname); err == nil {
			folder, err = t.follow(folder, false)
		}
		if err != nil {
			return err
		}
		return t.root.Link(path.Join(folder, base), name)
	}
	return nil // devices and pipes are left out
}

func (t *tree) write(name string, mode fs.FileMode, header *tar.Header, content io.Reader) error {
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The wrapper keeps the file from allocating a buffer of its own.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, t.buffer)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	// Python trusts its compiled files only if their sources keep their times.
	return t.root.Chtimes(name, header.ModTime, header.ModTime)
}
