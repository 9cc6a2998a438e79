package action

import (
	"bytes"
	"encoding/base64"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// File is a picture, a sound or an embedded resource in an answer. Its name and
// type are the provider's claim.
type File struct {
	URI, MediaType string
	// text and blob are JSON strings, of which one is set.
	text, blob jsontext.Value
}

// maxFiles bounds how many of an answer's files are told of one by one.
const maxFiles = 64

// Files returns the first files of the answer.
func (o Output) Files() (files []File) {
	// Nearly every answer has none, and is not parsed again for this.
	if o.Fault || !bytes.Contains(o.Data, []byte(`mimeType"`)) && !bytes.Contains(o.Data, []byte(`uri"`)) {
		return nil
	}
	var answer struct {
		Content []jsontext.Value `json:"content"`
	}
	_ = json.Unmarshal(o.Data, &answer) // an answer of another shape has none
	for _, raw := range answer.Content {
		switch block, _ := rawjson.Split(raw); block.Text("type") {
		case "image", "audio":
			files = append(files, File{MediaType: block.Text("mimeType"), blob: block.Get("data")})
		case "resource":
			resource, _ := rawjson.Split(block.Get("resource"))
			files = append(files, File{resource.Text("uri"), resource.Text("mimeType"), resource.Get("text"), resource.Get("blob")})
		}
		if len(files) == maxFiles {
			break
		}
	}
	return files
}

// Bytes returns the file's content. What is not valid base64 is empty.
func (f File) Bytes() []byte {
	if f.blob == nil {
		return []byte(rawjson.Text(f.text))
	}
	data, err := base64.StdEncoding.DecodeString(rawjson.Text(f.blob))
	if err != nil {
		return nil
	}
	return data
}
