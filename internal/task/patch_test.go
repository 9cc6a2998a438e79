package task

import (
	"errors"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestEachOperationOfAJSONPatch(t *testing.T) {
	const document, refused, conflict = `{"":{"a":1},"l":[null,{"n":9007199254740993}],"s":"x"}`, "refused", "conflict"
	for operations, want := range map[string]string{
		`{"op":"add","path":"//b","value":null}`:                                        `{"":{"a":1,"b":null},"l":[null,{"n":9007199254740993}],"s":"x"}`,
		`{"op":"add","path":"/l/1","value":1},{"op":"remove","path":"/"}`:               `{"l":[null,1,{"n":9007199254740993}],"s":"x"}`,
		`{"op":"move","from":"/s","path":"/l/-"},{"op":"remove","path":"/l/1"}`:         `{"":{"a":1},"l":[null,"x"]}`,
		`{"op":"replace","path":"","value":{}},{"op":"add","path":"/~1~0","value":1}`:   `{"/~":1}`,
		`{"op":"copy","from":"/","path":"/l"},{"op":"replace","path":"/l/a","value":2}`: `{"":{"a":1},"l":{"a":2},"s":"x"}`,
		`{"op":"move","from":"/l","path":"/l"}`:                                         document,
		`{"op":"test","path":"/l","value":[null,{"n":9007199254740993.0}]}`:             document,
		`{"op":"test","path":"/l/1/n","value":9007199254740992}`:                        conflict,
		`{"op":"test","path":"/missing","value":null}`:                                  conflict,
		`{"op":"replace","path":"/missing","value":1}`:                                  refused,
		`{"op":"add","path":"/missing/a","value":1}`:                                    refused,
		`{"op":"add","path":"/s/a","value":1}`:                                          refused,
		`{"op":"add","path":"/l/3","value":1}`:                                          refused,
		`{"op":"add","path":"/l/01","value":1}`:                                         refused,
		`{"op":"add","path":"s","value":1}`:                                             refused,
		`{"op":"add","path":"/s"}`:                                                      refused,
		`{"op":"remove","path":"/l/-"}`:                                                 refused,
		`{"op":"remove","path":"/l/-1"}`:                                                refused,
		`{"op":"remove","path":""}`:                                                     refused,
		`{"op":"copy","path":"/s"}`:                                                     refused,
		`{"op":"move","from":"/l/0","path":"/l/0/n"}`:                                   refused,
	} {
		task := Task{Document: jsontext.Value(document)}
		err := task.Apply(0, jsontext.Value("["+operations+"]"))
		got := string(task.Document)
		if errors.Is(err, ErrConflict) {
			got = conflict
		} else if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("%s: got %s (%v), want %s", operations, got, err, want)
		}
	}
}
