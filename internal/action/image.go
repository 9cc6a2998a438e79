package action

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// Images returns the bytes of each picture in the answer. One that is not valid base64 is empty.
func (o Output) Images() (images [][]byte) {
	var answer struct {
		Content []jsontext.Value `json:"content"`
	}
	_ = json.Unmarshal(o.Data, &answer) // an answer of another shape has none
	for _, raw := range answer.Content {
		if block, _ := rawjson.Split(raw); block.Text("type") == "image" {
			var data []byte
			if json.Unmarshal(block.Get("data"), &data) != nil {
				data = nil
			}
			images = append(images, data)
		}
	}
	return images
}
