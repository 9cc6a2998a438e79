package chain

import (
	"log/slog"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/mention"
	"actionplane/internal/rawjson"
	"actionplane/internal/task"
)

// originWindow is how many of the newest actions are searched for a value.
const originWindow = 2000

// maxDisplaced keeps a search of more than the index holds from indexing it all again.
const maxDisplaced = 32

// Untrusted implements policy.History. Where the value's first appearance may lie
// before the window, it counts as untrusted.
func (h *history) Untrusted(value string) (bool, error) {
	if !h.traceable(value) {
		return false, nil
	}
	if ids, err := h.window(); len(ids) > originWindow || err != nil {
		return err == nil, err
	}
	source, err := h.source(value)
	return source != nil, err
}

// window has the ids of the family's newest actions, oldest first: one more than are searched,
// if there are so many. They are read once, since no argument can have come from a later one.
func (h *history) window() (_ []string, err error) {
	if h.newest == nil {
		h.newest, err = h.call.records.Newest(h.call.tasks.Root().ID, originWindow+1)
	}
	return h.newest, err
}

// traceable reports whether a value could have come from an untrusted result: the
// family has read one, and was not started with that value in its purpose. What a
// person wrote in a conversation is outside content, even as a purpose.
func (h *history) traceable(value string) bool {
	tasks := h.call.tasks
	if value == "" || tasks.Root().Session == "" && mention.In(tasks.Root().Purpose, value) {
		return false
	}
	if h.exposed == nil {
		untrusted := func(t *task.Task) bool { return slices.Contains(t.Labels, action.Untrusted) }
		if h.exposed = new(slices.ContainsFunc(tasks, untrusted)); !*h.exposed {
			// A task that is still open has not given its labels to its parent yet.
			others, err := h.call.records.Under(tasks.Root().ID)
			*h.exposed = err != nil || slices.ContainsFunc(others, untrusted)
		}
	}
	return *h.exposed
}

// source returns the action in whose untrusted result a value first appeared, or
// nil if it first appeared elsewhere or nowhere.
func (h *history) source(value string) (*action.Action, error) {
	ids, err := h.window()
	if err != nil {
		return nil, err
	}
	index, displaced := h.call.records.Index(), 0
	ids = index.Sift(ids[max(len(ids)-originWindow, 0):], value)
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == h.call.action.ID })
	// Where the index has them all, the first is nearly always the one.
	for count := 1; len(ids) > 0; ids, count = ids[count:], 2*count {
		count = min(count, len(ids), 32)
		found, err := h.call.records.Actions(ids[:count])
		if err != nil {
			return nil, err
		}
		for _, a := range found {
			if a, err = h.call.records.Whole(a); err != nil {
				return nil, err
			}
			untrusted := slices.Contains(a.Returns, action.Untrusted)
			lost := untrusted && a.Answered() && a.Output.Data == nil          // and so may have held any value
			fixed := a.State.Final() && (a.Answered() || a.StartedAt.IsZero()) // or else an answer may yet come
			if fixed && !lost && displaced < maxDisplaced && index.Note(a.ID, a.Input.Data, a.Output.Data) {
				displaced++
			}
			switch {
			case mention.InJSON(a.Input.Data, value):
				return nil, nil
			case !lost && !mention.InJSON(a.Output.Data, value):
			case untrusted:
				return a, nil
			default:
				return nil, nil
			}
		}
	}
	return nil, nil
}

// leaves visits each string and number of some arguments, in a fixed order. path has the names
// on the way to it, and lasts until visit returns.
func leaves(arguments map[string]any, visit func(path []string, text string)) {
	var walk func(tree any, path []string)
	walk = func(tree any, path []string) {
		switch tree := tree.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(tree)) {
				walk(tree[name], append(path, name))
			}
		case []any:
			for i, item := range tree {
				walk(item, append(path, strconv.Itoa(i)))
			}
		case string:
			visit(path, tree)
		case rawjson.Number:
			visit(path, string(tree))
		}
	}
	walk(arguments, make([]string, 0, 8))
}

// pointerTo writes a path for the record.
func pointerTo(path []string) string {
	var pointer jsontext.Pointer
	for _, name := range path {
		pointer = pointer.AppendToken(action.Shorten(name, maxName))
	}
	return string(pointer)
}

// Bounds on the values that an approver is told about. Shorter ones recur by chance.
const (
	minOrigin  = 6
	maxOrigin  = 2048
	maxOrigins = 32
)

// origins lists the call's arguments that first appeared in an untrusted result.
func (h *history) origins(log *slog.Logger) (origins []action.Origin) {
	looked := 0
	leaves(h.call.arguments, func(path []string, value string) {
		if len(value) < minOrigin || len(value) > maxOrigin || looked == maxOrigins || !h.traceable(value) {
			return
		}
		looked++
		if source, err := h.source(value); err != nil {
			log.Error("cannot trace an argument's origin", "action_id", h.call.action.ID, "error", err)
		} else if source != nil && !source.Output.Erased() {
			origins = append(origins, action.Origin{Path: pointerTo(path), ActionID: source.ID, Capability: source.Capability})
		}
	})
	return origins
}
