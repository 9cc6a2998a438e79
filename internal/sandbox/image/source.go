package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// stallTimeout is how long a download may go without a byte.
const stallTimeout = time.Minute

// digest names content. It is part of a path or a URL only once it is known to be valid.
type digest string

func (d digest) hex() string { return strings.TrimPrefix(string(d), "sha256:") }

func (d digest) valid() bool {
	return len(d) == len("sha256:")+64 && len(d.hex()) == 64 && strings.Trim(d.hex(), "0123456789abcdef") == ""
}

// source is where an image's parts are. Only fetch reads from one.
type source interface {
	manifest(context.Context, digest) (io.ReadCloser, error)
	blob(context.Context, digest) (io.ReadCloser, error)
}

type opener func(context.Context, digest) (io.ReadCloser, error)

// fetch copies content of at most limit bytes, and fails unless it has the digest.
func fetch(ctx context.Context, open opener, want digest, limit int64, to io.Writer) error {
	if !want.valid() {
		return fmt.Errorf("%.80q is not a sha256 digest", want)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing has arrived for %s", stallTimeout)) })
	defer stall.Stop()
	content, err := open(ctx, want)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer content.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(watched{ctx, content, func() { stall.Reset(stallTimeout) }}, limit+1))
	switch {
	case err != nil:
		return cmp.Or(context.Cause(ctx), err)
	case size > limit:
		return fmt.Errorf("it is larger than %d bytes", limit)
	case hex.EncodeToString(hash.Sum(nil)) != want.hex():
		return errors.New("its content does not match its digest")
	}
	return nil
}

// watched is a reader that ends with a context, and tells of each read.
type watched struct {
	ctx context.Context
	io.Reader
	read func()
}

func (w watched) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	w.read()
	return w.Reader.Read(p)
}

// layout is a folder in the OCI image layout.
type layout string

func (l layout) manifest(ctx context.Context, d digest) (io.ReadCloser, error) { return l.blob(ctx, d) }

func (l layout) blob(_ context.Context, d digest) (io.ReadCloser, error) {
	path := filepath.Join(string(l), "blobs", "sha256", d.hex())
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the layout has no file %s; its index.json lists the digests that it has", path)
	}
	return os.Open(path)
}

// registry is a repository, reached with the logins in the user's Docker config.
type registry struct {
	repository name.Repository
	puller     *remote.Puller
}

func newRegistry(place string, pinned digest) (source, error) {
	reference, err := name.NewDigest(place + "@" + string(pinned))
	if err != nil {
		return nil, fmt.Errorf("%s is not the name of an image: %w", place, err)
	}
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(authn.DefaultKeychain))
	return registry{reference.Context(), puller}, err
}

func (r registry) manifest(ctx context.Context, d digest) (io.ReadCloser, error) {
	found, err := r.puller.Get(ctx, r.repository.Digest(string(d)))
	if refused, ok := errors.AsType[*transport.Error](err); ok && (refused.StatusCode == http.StatusUnauthorized || refused.StatusCode == http.StatusForbidden) {
		err = fmt.Errorf("%w; if the image is private, run `docker login %s`", err, r.repository.RegistryStr())
	}
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(found.Manifest)), nil
}

// blob never follows the URLs that a manifest may give for a layer.
func (r registry) blob(ctx context.Context, d digest) (io.ReadCloser, error) {
	layer, err := r.puller.Layer(ctx, r.repository.Digest(string(d)))
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}
