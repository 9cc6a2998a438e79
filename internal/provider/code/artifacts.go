package code

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"actionplane/internal/provider/builtin"
	"actionplane/internal/provider/file"
)

const (
	maxArtifacts = 32
	maxBytes     = 16 << 20
	// maxText is the size above which text too is returned as bytes, which a client does not show to its model.
	maxText = 128 << 10
)

// artifacts is what became of the output folder.
type artifacts struct {
	// List is in the order of the blocks.
	List    []artifact   `json:"artifacts,omitempty"`
	Skipped file.Skipped `json:"skipped,omitzero"`
	// Kept is the folder, if something was skipped and so is still there.
	Kept string `json:"output_dir,omitzero"`

	bytes int64
}

type artifact struct {
	Name   string `json:"name"`
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
	Type   string `json:"type"`
}

func (a *artifacts) collect(ctx context.Context, s *scratch) (blocks []builtin.Block) {
	walk := file.Walk{Jail: s.jail, Top: s.outputPath(), Skipped: &a.Skipped, Visit: func(entry file.Entry) error {
		if entry.IsDir() {
			return nil
		}
		data, err := a.read(entry)
		if err != nil {
			a.Skipped.Add(entry.Path, err)
			return nil
		}
		block, kind := blockOf(entry.Path, data)
		sum := sha256.Sum256(data)
		a.List = append(a.List, artifact{entry.Path, len(data), hex.EncodeToString(sum[:]), kind})
		blocks = append(blocks, block)
		return nil
	}}
	if err := walk.Run(ctx, s.output); err != nil {
		a.Skipped.Add("$"+outputVariable, err)
	}
	if s.kept = a.Skipped.Count > 0; s.kept {
		a.Kept = s.outputPath()
	}
	return blocks
}

func (a *artifacts) read(entry file.Entry) ([]byte, error) {
	if len(a.List) == maxArtifacts {
		return nil, fmt.Errorf("at most %d files are returned", maxArtifacts)
	}
	f, info, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > maxBytes-a.bytes {
		return nil, fmt.Errorf("it has %d bytes, and at most %d MiB are returned in all", info.Size(), maxBytes>>20)
	}
	data := make([]byte, info.Size())
	a.bytes += info.Size()
	_, err = io.ReadFull(f, data)
	return data, err
}

func blockOf(name string, data []byte) (_ builtin.Block, kind string) {
	if kind = file.ImageType(data); kind != "" && len(data) <= file.MaxImage {
		return builtin.Image(kind, data), kind
	}
	kind, _, _ = strings.Cut(cmp.Or(kind, mime.TypeByExtension(path.Ext(name)), http.DetectContentType(data)), ";")
	resource := &builtin.Resource{URI: (&url.URL{Scheme: "artifact", Path: "/" + name}).String(), MIMEType: kind}
	if len(data) <= maxText && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		resource.Text = new(string(data))
	} else {
		resource.Blob = data
	}
	return builtin.Block{Type: "resource", Resource: resource}, kind
}

func (a *artifacts) notes() (notes []string) {
	for _, one := range a.List {
		notes = append(notes, fmt.Sprintf("returned %q: %s, %d bytes", one.Name, one.Type, one.Size))
	}
	if notes = append(notes, a.Skipped.Notes()...); a.Kept != "" {
		notes = append(notes, "what was skipped is in "+a.Kept)
	}
	return notes
}
