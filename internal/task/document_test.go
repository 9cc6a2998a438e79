package task

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"actionplane/internal/action"
	"actionplane/internal/rawjson"
)

// Few names, so that patches meet; and those that a JSON Pointer treats specially.
var names = rapid.SampledFrom([]string{"a", "b", "0", "-", "", "a/b", "~"})

func anyValue(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, 2*min(depth, 1)).Draw(t, "kind") {
	case 1:
		return anyObject(t, depth-1)
	case 2:
		return []any{anyValue(t, depth-1)}
	default:
		return rapid.SampledFrom([]any{nil, true, "<é>", rawjson.Number("1"), rawjson.Number("9007199254740993")}).Draw(t, "leaf")
	}
}

func anyObject(t *rapid.T, depth int) map[string]any {
	object := map[string]any{}
	for _, name := range rapid.SliceOfN(names, 0, 4).Draw(t, "names") {
		object[name] = anyValue(t, depth)
	}
	return object
}

func anyPath(t *rapid.T) (path jsontext.Pointer) {
	for _, name := range rapid.SliceOfN(names, 1, 2).Draw(t, "path") {
		path = path.AppendToken(name)
	}
	return path
}

func anyTask(t *rapid.T) *Task { return &Task{Document: rawjson.Encode(anyObject(t, 2))} }

func anyChange(t *rapid.T) []action.Change {
	change := action.Change{Path: string(anyPath(t))}
	if rapid.IntRange(0, 4).Draw(t, "sets") > 0 {
		change.After = rawjson.Encode(anyValue(t, 1))
	}
	return []action.Change{change}
}

func anyPatch(t *rapid.T) jsontext.Value {
	var operations []any
	for _, op := range rapid.SliceOfN(rapid.SampledFrom(strings.Fields("add add add remove replace move copy test")), 1, 2).Draw(t, "ops") {
		operations = append(operations, map[string]any{"op": op, "path": string(anyPath(t)), "from": string(anyPath(t)), "value": anyValue(t, 1)})
	}
	return rawjson.Encode(operations)
}

func TestRollingBackEachPatchInTurnRestoresEachVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task := anyTask(t)
		var earlier []Task
		var patches []Patch
		for i := range 12 {
			was, clone := *task, task.Clone()
			var err error
			if rapid.Bool().Draw(t, "by an action") {
				_, err = task.Propose(fmt.Sprint("act_", i), task.Version, anyChange(t))
			} else {
				err = task.Apply(task.Version, anyPatch(t))
			}
			if !reflect.DeepEqual(was.Clone(), clone) {
				t.Fatal("a patch changed the revision before it, which readers share")
			}
			if err == nil && task.Version == was.Version+1 {
				earlier, patches = append(earlier, was), append(patches, *task.LastPatch)
			} else if err == nil || !reflect.DeepEqual(*task, was) {
				t.Fatalf("after %v, version %d became %d: %s", err, was.Version, task.Version, task.Document)
			}
		}
		for i := len(patches) - 1; i >= 0; i-- {
			if err := task.Rollback(patches[i]); err != nil || !same(task.Document, earlier[i].Document) {
				t.Fatalf("rolling back %+v gave %s (%v), want %s", patches[i], task.Document, err, earlier[i].Document)
			}
		}
	})
}

func TestOverlappingProposalsNeverBothCommit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		task := anyTask(t)
		var committed []action.Change
		for i := range 8 {
			changes := anyChange(t)
			_, err := task.Propose(fmt.Sprint("act_", i), 0, changes)
			if err != nil && !errors.Is(err, ErrConflict) {
				t.Fatal(err)
			} else if err != nil {
				continue
			}
			for _, other := range committed {
				if one, two := jsontext.Pointer(other.Path), jsontext.Pointer(changes[0].Path); one.Contains(two) || two.Contains(one) {
					t.Fatalf("both %q and %q were committed", one, two)
				}
			}
			committed = append(committed, changes...)
		}
		for _, change := range committed {
			if !same(task.at(change.Path), change.After) {
				t.Fatalf("%q was set to %s, which is lost in %s", change.Path, change.After, task.Document)
			}
		}
	})
}

func sets(path, value string) []action.Change {
	return []action.Change{{Path: path, After: jsontext.Value(value)}}
}

func TestProposalsOfDifferentFieldsAllCommitOnce(t *testing.T) {
	var task Task
	for range 2 {
		for i, path := range []string{"/orders/7", "/orders/8", "/owner"} {
			if version, err := task.Propose(path, 0, sets(path, "true")); err != nil || version != i+1 {
				t.Errorf("%s: version %d, %v", path, version, err)
			}
		}
	}
	if want := `{"orders":{"7":true,"8":true},"owner":true}`; string(task.Document) != want || task.Version != 3 {
		t.Errorf("got %s at version %d, want %s", task.Document, task.Version, want)
	}
}

func TestConflictsAreStillSeenOnceTooManyFieldsWereTouched(t *testing.T) {
	var many []action.Change
	for i := range maxTouched + 1 {
		many = append(many, sets(fmt.Sprint("/f", i), "1")...)
	}
	var task Task
	if _, err := task.Propose("act_1", 0, many); err != nil || len(task.Touched) > maxTouched {
		t.Fatalf("%d fields are remembered: %v", len(task.Touched), err)
	}
	if _, err := task.Propose("act_2", 0, sets("/f7", "2")); !errors.Is(err, ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestDocumentStaysAnObjectWithinItsLimit(t *testing.T) {
	task := Task{Document: jsontext.Value(`{"a":"` + strings.Repeat("x", MaxDocument/2) + `"}`)}
	for _, patch := range []string{
		`[{"op":"copy","from":"/a","path":"/b"}]`, `[{"op":"replace","path":"","value":[]}]`, `[{"op":"replace","path":"","value":null}]`,
		`[{"op":"add","path":"/b","value":{"c":1,"c":2}}]`, `[{"op":"shout","path":"/a"}]`, `[null]`, `{}`, ``,
	} {
		if err := task.Apply(0, jsontext.Value(patch)); err == nil || task.Version != 0 {
			t.Errorf("%s was committed", patch)
		}
	}
}
