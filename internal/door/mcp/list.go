package mcp

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
	"actionplane/internal/wire"
)

// listWait is how long a list that would be empty waits for providers that are
// starting. One that has tools to show never waits.
const listWait = 50 * time.Second

func (d *Door) list(e *exchange) {
	ctx, cancel := context.WithTimeout(e.r.Context(), listWait)
	defer cancel()
	catalog := d.chain.Registry.Catalog()
	for len(catalog.Shown(e.caller.Actor, e.provider)) == 0 && catalog.Starting(e.provider) && ctx.Err() == nil {
		select {
		case <-catalog.Replaced():
		case <-ctx.Done():
		}
		catalog = d.chain.Registry.Catalog()
	}
	// An empty list would make a provider that cannot start look healthy.
	if e.provider != "" && len(catalog.Shown(e.caller.Actor, e.provider)) == 0 {
		if _, err := d.chain.Registry.Await(ctx, e.provider); err != nil {
			e.fail(http.StatusOK, wire.CodeInternal, d.chain.Vault.MaskText("provider "+e.provider+" is not available: "+err.Error()), nil)
			return
		}
	}
	result := rawjson.Object{}.With("tools", e.tools(catalog))
	if e.modern {
		result = private(result)
	}
	_ = e.answer(result)
}

// tools is the caller's list: each definition as pinned, and those of the
// plane's own tools that the caller could need.
func (e *exchange) tools(catalog *registry.Catalog) jsontext.Value {
	var definitions [][]byte
	var waits, cuts bool
	for _, c := range catalog.Shown(e.caller.Actor, e.provider) {
		definition, _ := rawjson.Split(c.Definition)
		if e.provider == "" {
			definition = definition.With("name", rawjson.String(c.Name))
		}
		if c.Declared.MaxResult > 0 {
			// An excerpt cannot fit it, and clients refuse a result that does not.
			definition, cuts = definition.Without("outputSchema"), true
		}
		waits = waits || c.Reach(e.caller.Actor).MayAsk
		definitions = append(definitions, definition.Append(nil))
	}
	if waits && e.isOwn(catalog, waitTool) {
		definitions = append(definitions, []byte(waitDefinition))
	}
	if cuts && e.isOwn(catalog, resultTool) {
		definitions = append(definitions, []byte(resultDefinition))
	}
	return slices.Concat([]byte("["), bytes.Join(definitions, []byte(",")), []byte("]"))
}

// subscribe is how a client without a session hears of changes.
func (d *Door) subscribe(e *exchange) {
	meta := rawjson.Object{}.With(wire.MetaSubscriptionID, e.message.ID).Append(nil)
	params := rawjson.Object{}.With("_meta", meta).Append(nil)
	wanted, _ := rawjson.Split(e.params.Get("notifications"))
	granted := rawjson.Object{}
	if string(wanted.Get("toolsListChanged")) == "true" {
		granted = granted.With("toolsListChanged", jsontext.Value("true"))
	}
	acknowledged := rawjson.Object{}.With("_meta", meta).With("notifications", granted.Append(nil)).Append(nil)
	if e.stream(wire.AppendRequest(nil, nil, "notifications/subscriptions/acknowledged", acknowledged)) != nil {
		return
	}
	if len(granted) > 0 {
		d.listen(e, params)
	}
	_ = e.answer(rawjson.Object{}.With("_meta", meta))
}

// keepAlive is how often an idle stream shows life and has its credential checked.
const keepAlive = 25 * time.Second

// listen tells a client whenever its own list changes, and of nothing else.
func (d *Door) listen(e *exchange, params jsontext.Value) {
	catalog := d.chain.Registry.Catalog()
	listed := e.tools(catalog)
	tick := time.NewTicker(keepAlive)
	defer tick.Stop()
	for message := []byte(nil); d.chain.Tokens.Check(e.caller.Actor) == nil && e.stream(message) == nil; {
		message = nil
		select {
		case <-catalog.Replaced():
			catalog = d.chain.Registry.Catalog()
			if now := e.tools(catalog); !bytes.Equal(now, listed) {
				listed, message = now, wire.AppendRequest(nil, nil, "notifications/tools/list_changed", params)
			}
		case <-tick.C:
		case <-e.r.Context().Done():
			return
		case <-d.chain.Stopped():
			return
		}
	}
}
