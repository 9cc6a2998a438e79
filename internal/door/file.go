package door

import (
	"mime"
	"net/http"
	"path"

	"actionplane/internal/approval"
)

// SendFile answers with bytes from outside, as a download. Whatever its sender said that
// it is, it is a picture only if it looks like one, and can run no script.
func SendFile(w http.ResponseWriter, name string, data []byte) error {
	header := w.Header()
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	return Send(w, http.StatusOK, approval.ImageType(data), data)
}
