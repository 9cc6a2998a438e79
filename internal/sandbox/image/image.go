// Package image unpacks OCI images that are pinned by digest.
package image

import (
	"context"
	"errors"
)

// Image is an unpacked image.
type Image struct {
	// Root is a folder of the host.
	Root     string
	OS, Arch string
	Env      []string
}

// Unpack returns the image NAME@sha256:DIGEST or oci:/FOLDER@sha256:DIGEST from a
// cache folder, after fetching it if it is not there.
func Unpack(ctx context.Context, reference, cache string) (Image, error) {
	return Image{}, errors.New("not built")
}
