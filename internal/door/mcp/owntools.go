package mcp

import (
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"actionplane/internal/chain"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
)

// The plane's own tools. They read an action, and make none.
const (
	waitTool   = "actionplane_wait"
	resultTool = "actionplane_result"

	waitDefinition = `{"name":"actionplane_wait","description":"Wait for a call that was answered with \"pending\" or \"still running\", and get its result. It runs nothing and approves nothing.",` +
		`"inputSchema":{"type":"object","properties":{"action_id":{"type":"string","description":"The id that the earlier answer gave."}},"required":["action_id"]},` +
		`"annotations":{"readOnlyHint":true,"openWorldHint":false}}`
	resultDefinition = `{"name":"actionplane_result","description":"Read more of a result that was cut short.",` +
		`"inputSchema":{"type":"object","properties":{"action_id":{"type":"string"},"offset":{"type":"integer","minimum":0,"description":"The offset that the last excerpt gave."}},"required":["action_id","offset"]},` +
		`"annotations":{"readOnlyHint":true,"openWorldHint":false}}`
)

// isOwn reports whether a name means one of the plane's tools. At a provider's
// own endpoint, its tool of that name comes first.
func (e *exchange) isOwn(catalog *registry.Catalog, name string) bool {
	return (name == waitTool || name == resultTool) && catalog.Find(e.capability(name)) == nil
}

type ownArguments struct {
	ActionID string `json:"action_id"`
	Offset   uint32 `json:"offset"`
}

func readOwnArguments(request chain.Request) (arguments ownArguments, err error) {
	if err := json.Unmarshal(request.Arguments, &arguments); err != nil || arguments.ActionID == "" {
		return arguments, fmt.Errorf("%w: action_id must be a string, and offset a whole number", chain.ErrInvalid)
	}
	return arguments, nil
}

func (d *Door) wait(ctx context.Context, request chain.Request, deliver chain.Deliver) error {
	arguments, err := readOwnArguments(request)
	if err != nil {
		return err
	}
	return d.chain.Await(ctx, request.Caller, arguments.ActionID, request.Wait, deliver)
}

func (d *Door) readResult(ctx context.Context, e *exchange, request chain.Request) error {
	arguments, err := readOwnArguments(request)
	if err != nil {
		return err
	}
	return d.chain.Await(ctx, request.Caller, arguments.ActionID, chain.Wait{}, func(answer chain.Answer) error {
		offset := int(arguments.Offset)
		if offset >= len(answer.Output.Data) || !utf8.RuneStart(answer.Output.Data[offset]) {
			return fmt.Errorf("%w: the result has %d bytes, and no excerpt starts at %d", chain.ErrInvalid, len(answer.Output.Data), offset)
		}
		return e.answer(textResult(excerpt(answer, offset), false).With("_meta", rawjson.Object{}.With(metaAction, metaOf(answer)).Append(nil)))
	})
}

// excerpt is a marked part of the answer's JSON, with the way to the next.
func excerpt(answer chain.Answer, offset int) string {
	size := answer.Output.Size
	if answer.MaxResult > 0 {
		size = int(answer.MaxResult)
	}
	part := answer.Output.Excerpt(offset, size)
	end, next := offset+len(part), "This is the end."
	if end < answer.Output.Size {
		next = fmt.Sprintf("For more, call %s with action_id %q and offset %d.", resultTool, answer.ID, end)
	}
	return fmt.Sprintf("[Excerpt: bytes %d to %d of a %d-byte JSON result. %s]\n%s", offset, end, answer.Output.Size, next, part)
}
