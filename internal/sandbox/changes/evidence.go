package changes

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/sandbox/changes/tree"
)

// exhibit is a line of the manifest.
type exhibit struct {
	Path string `json:"path"`
	Host string `json:"host"`
	// Kind is file, link, folder, deleted or special. A folder that Replaces hides all of the host's.
	Kind     string `json:"kind"`
	Replaces bool   `json:"replaces,omitzero"`
	Size     int64  `json:"size,omitzero"`
	SHA256   string `json:"sha256,omitzero"`
	// LeftOut says why the archive lacks a file's content.
	LeftOut string `json:"left_out,omitzero"`
}

// archive starts to write only when there is something to write.
type archive struct {
	to       io.Writer
	zip      *gzip.Writer
	tar      *tar.Writer
	manifest []exhibit
	// folders wait for the first file.
	folders []*tar.Header
	// first has the place in the manifest, and the name, of each inode that has been written.
	first map[uint64]firstName
	files int
	holes int64
}

type firstName struct {
	exhibit int
	name    string
}

// Evidence writes an archive of all that is not committed, and counts its files. With
// none, it writes nothing. It needs only the sandbox's folder, whose contract may be gone.
func Evidence(dir string, to io.Writer) (files int, err error) {
	layers, err := os.ReadDir(filepath.Join(dir, changesFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	a := &archive{to: to, first: map[uint64]firstName{}}
	for _, layer := range layers {
		if layer.IsDir() {
			if err := a.addLayer(filepath.Join(dir, changesFolder, layer.Name())); err != nil {
				return 0, err
			}
		}
	}
	if a.files == 0 {
		return 0, nil
	}
	manifest, err := json.Marshal(map[string]any{"files": a.manifest}, jsontext.WithIndent("  "))
	if err == nil {
		err = a.write(&tar.Header{Name: "manifest.json", Mode: 0o644, Size: int64(len(manifest)), ModTime: time.Now()})
	}
	if err != nil {
		return 0, err
	}
	_, err = a.tar.Write(manifest)
	return a.files, errors.Join(err, a.tar.Close(), a.zip.Close())
}

func (a *archive) write(header *tar.Header) error {
	if a.tar == nil {
		a.zip, _ = gzip.NewWriterLevel(a.to, gzip.BestSpeed) // the level is valid
		a.tar = tar.NewWriter(a.zip)
	}
	for _, header := range append(a.folders, header) {
		if err := a.tar.WriteHeader(header); err != nil {
			return err
		}
	}
	a.folders = nil
	return nil
}

func (a *archive) addLayer(layer string) error {
	place, err := os.ReadFile(filepath.Join(layer, placeFile))
	if errors.Is(err, fs.ErrNotExist) { // no jail was ever on it
		return nil
	} else if err != nil {
		return err
	}
	host, at, _ := strings.Cut(string(place), "\x00")
	upper, err := tree.OpenOurs(filepath.Join(layer, upperFolder))
	if err != nil {
		return err
	}
	defer upper.Close()
	return upper.Walk(func(parent *tree.Dir, name, inside string, info tree.Info) (err error) {
		e := exhibit{Path: valid(path.Join(at, inside)), Host: valid(path.Join(host, inside)), Kind: string(info.Kind)}
		// Whoever unpacks it gets nothing that is setuid, or that they cannot read.
		header := &tar.Header{Name: path.Join("files", at, inside), Mode: int64(info.Mode&tree.Permissions | 0o600), ModTime: time.Unix(0, info.Modified)}
		switch info.Kind {
		case tree.Folder:
			header.Typeflag, header.Mode = tar.TypeDir, header.Mode|0o100
			a.folders = append(a.folders, header)
			err = parent.With(name, func(dir *tree.Dir) error { e.Replaces = dir.Opaque(); return nil })
		case tree.Whiteout:
			e.Kind = "deleted"
		case tree.Link:
			if header.Linkname, err = parent.Readlink(name); err == nil {
				header.Typeflag = tar.TypeSymlink
				err = a.write(header)
			}
		case tree.File:
			err = a.addFile(parent, name, info, header, &e)
		}
		if a.manifest = append(a.manifest, e); info.Kind != tree.Folder || e.Replaces {
			a.files++
		}
		return err
	})
}

// addFile keeps the archive no larger than the layer: links and holes cost a sandbox nothing.
func (a *archive) addFile(parent *tree.Dir, name string, info tree.Info, header *tar.Header, e *exhibit) error {
	e.Size = info.Size
	if first, seen := a.first[info.Inode]; seen {
		header.Typeflag, header.Linkname, e.SHA256 = tar.TypeLink, first.name, a.manifest[first.exhibit].SHA256
		return a.write(header)
	}
	holes := max(0, info.Size-info.Stored)
	if holes > maxHoles-a.holes {
		e.LeftOut = "sparse"
		return nil
	}
	file, err := parent.Read(name)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Size, a.holes, a.first[info.Inode] = info.Size, a.holes+holes, firstName{len(a.manifest), header.Name}
	if err := a.write(header); err != nil {
		return err
	}
	digest := sha256.New()
	_, err = io.CopyN(io.MultiWriter(a.tar, digest), file, info.Size)
	e.SHA256 = hex.EncodeToString(digest.Sum(nil))
	return err
}
