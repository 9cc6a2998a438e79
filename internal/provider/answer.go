package provider

import (
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

func textResult(text string) rawjson.Object {
	content := append(rawjson.AppendString([]byte(`[{"type":"text","text":`), text), "}]"...)
	return rawjson.Object{{Name: "content", Value: content}}
}

// TextAnswer is the answer of a tool that says one thing.
func TextAnswer(text string, isError bool) Answer {
	result := textResult(text)
	if isError {
		result = result.With("isError", jsontext.Value("true"))
	}
	return Answer{Result: result.Append(nil)}
}

// JSONAnswer is the answer of a tool that gives a value: as text for models
// and, if it is an object, as the structured result too.
func JSONAnswer(value jsontext.Value) Answer {
	result := textResult(string(value))
	if value.Kind() == '{' {
		result = result.With("structuredContent", value)
	}
	return Answer{Result: result.Append(nil)}
}
