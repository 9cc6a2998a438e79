package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"actionplane/internal/approval"
	"actionplane/internal/datadir"
	"actionplane/internal/display"
)

// keepPictures is how long a preview's picture stays on disk after it was last shown.
const keepPictures = 24 * time.Hour

// pictures saves a preview's pictures where only this user can read them.
func (c *client) pictures(ctx context.Context) display.Saver {
	return func(image approval.Image) (string, error) {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir := filepath.Join(cache, "actionplane", "previews")
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		removeOld(dir)
		if !strings.HasPrefix(image.Href, "/v1/") { // the token goes with the request
			return "", errors.New("it is not on this server")
		}
		response, err := c.send(ctx, http.MethodGet, image.Href, nil, nil)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		data, err := io.ReadAll(io.LimitReader(response.Body, int64(image.Size)))
		if err != nil {
			return "", err
		}
		extension, isImage := strings.CutPrefix(approval.ImageType(data), "image/")
		if !isImage {
			extension = "bin"
		}
		sum := sha256.Sum256(data)
		path := filepath.Join(dir, fmt.Sprintf("%x.%s", sum[:12], extension))
		return path, datadir.WriteFile(path, data)
	}
}

func removeOld(dir string) {
	entries, _ := os.ReadDir(dir) // what is not removed now will be next time
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepPictures {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
