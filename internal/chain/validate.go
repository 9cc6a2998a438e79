package chain

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"actionplane/internal/action"
	"actionplane/internal/rawjson"
)

// validate reads the arguments and checks them against the pinned schema.
func (c *Chain) validate(call *call) {
	a := call.action
	unreadable := c.readArguments(call)
	if key := call.request.Key; len(key) > maxKey || !utf8.ValidString(key) {
		call.fail(action.FixArguments, action.CodeInvalidArguments, "An idempotency key is text of at most %d bytes.", maxKey)
	} else {
		a.Key = c.Vault.MaskText(key)
	}
	if call.capability == nil {
		return
	}
	// Before the schema, whose errors would describe a tool that is hidden.
	if !call.capability.Reach(a.Actor).Visible {
		c.denyHidden(call)
	}
	if unreadable != "" {
		call.fail(action.FixArguments, action.CodeInvalidArguments, "The arguments are refused: %s.", unreadable)
	}
	if call.refusal != nil {
		return
	}
	if err := call.capability.Schema.Validate(call.arguments); err != nil {
		call.fail(action.FixArguments, action.CodeInvalidArguments, "The arguments do not fit the tool's schema: %s.", action.Shorten(err.Error(), maxText))
		return
	}
	a.To(action.Validated, a.CreatedAt)
}

// readArguments puts the arguments on the record, and says what keeps them from
// being used, if anything. The record always gets valid JSON with no secret.
func (c *Chain) readArguments(call *call) (fault string) {
	a, raw := call.action, bytes.TrimSpace(call.request.Arguments)
	if len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	if limit := call.catalog.Config.Limits.RequestSize; int64(len(raw)) > limit {
		return "they are larger than the limit of " + sizeText(limit) + " (limits.request_size)"
	}
	arguments, err := rawjson.ParseObject(raw)
	if err != nil {
		quoted, _ := c.Vault.MaskJSON(rawjson.String(string(raw)))
		a.Input = action.NewPayload(quoted)
		return c.clean(err.Error(), maxText)
	}
	raw = rawjson.OneLine(raw)
	if c.Vault.Holds(raw) {
		masked, _ := c.Vault.MaskJSON(raw)
		a.Input = action.NewPayload(masked)
		return "they hold a secret, or the mask that stands for one; the plane adds credentials itself"
	}
	call.arguments, a.Input = arguments, action.NewPayload(raw)
	a.Canonical = hex.EncodeToString(action.Digest(string(rawjson.AppendCanonical(make([]byte, 0, len(raw)), arguments))))
	return ""
}
