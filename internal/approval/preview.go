package approval

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/rawjson"
)

// Preview is the object as it is, and what the call is expected to do to it.
type Preview struct {
	action.Preview
	Object jsontext.Value `json:"object,omitzero"`
	// Text is the object in words, where one of the plane's own tools read it.
	Text   string  `json:"text,omitzero"`
	Images []Image `json:"images,omitempty"`
	// LeftOut is the size of Object and Text, where a list has left them to the single card.
	LeftOut int `json:"left_out,omitzero"`
}

// Image points to a picture in a preview.
type Image struct {
	// Type is what its bytes are, whatever the tool called them.
	Type string `json:"type"`
	Size int    `json:"size"`
	Href string `json:"href"`
}

// ImageType returns the media type of a picture. What could hold a script, as SVG can, is mere bytes.
func ImageType(data []byte) string {
	if found := http.DetectContentType(data); strings.HasPrefix(found, "image/") {
		return found
	}
	return "application/octet-stream"
}

// NewPreview presents what a read found. Only one of the plane's own tools is
// trusted to say in words what its data says.
func NewPreview(preview action.Preview, read *action.Action) *Preview {
	object, text := read.Output.Read()
	p := &Preview{Preview: preview, Object: object}
	for i, data := range read.Output.Images() {
		p.Images = append(p.Images, Image{ImageType(data), len(data), fmt.Sprintf("/v1/actions/%s/images/%d", read.ID, i)})
		text = strings.TrimSuffix(text, "\n[image]")
	}
	if answer, _ := rawjson.Split(read.Output.Data); p.Images != nil && answer.Get("structuredContent") == nil {
		p.Object = withoutImages(object)
	}
	if read.Environment != nil && read.Environment.Builtin && !jsontext.Value(text).IsValid() {
		p.Text = text
	}
	return p
}

// withoutImages takes the bytes of pictures out of a list of content blocks.
func withoutImages(content jsontext.Value) jsontext.Value {
	var blocks []jsontext.Value
	_ = json.Unmarshal(content, &blocks) // it is a list, since it has pictures
	list := []byte{'['}
	for i, raw := range blocks {
		if block, _ := rawjson.Split(raw); block.Text("type") == "image" {
			raw = block.Without("data").Append(nil)
		}
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, raw...)
	}
	return append(list, ']')
}

// maxListed is the size of the largest preview that a list of cards holds.
const maxListed = 32 << 10

// Abridge makes a preview fit for a list. It is whole or left out, never cut short.
func (p *Preview) Abridge() {
	if p != nil && len(p.Object)+len(p.Text) > maxListed {
		p.Object, p.Text, p.LeftOut = nil, "", len(p.Object)+len(p.Text)
	}
}
