package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// The revisions of MCP that agents and providers speak here.
const (
	Old    = "2025-11-25"
	Latest = "2026-07-28"
)

const latestMeta = `"io.modelcontextprotocol/protocolVersion":"` + Latest + `","io.modelcontextprotocol/clientCapabilities":{}`

func (a *Agent) initialize() {
	a.plane.t.Helper()
	response := a.Send("initialize", `"protocolVersion":"`+Old+`","capabilities":{},"clientInfo":{"name":"harness","version":"1"}`)
	Equal(a.plane.t, "the revision in "+string(response.Body), response.Body.Text("result.protocolVersion"), Old)
	a.Session = response.Header.Get("Mcp-Session-Id")
	a.Send("notifications/initialized", "")
}

// Send sends any MCP message. members are those of its params, without the braces.
func (a *Agent) Send(method, members string) Response {
	a.plane.t.Helper()
	return a.must(a.exchange(context.Background(), message{method: method, params: []string{members}}))
}

type message struct {
	id, method, tool string
	params, meta     []string // members, as JSON
}

func (a *Agent) callTool(ctx context.Context, tool, arguments string, r request) (Outcome, error) {
	m := message{id: r.id, method: "tools/call", tool: tool, params: []string{`"name":` + Encode(tool), `"arguments":` + arguments}}
	if r.key != "" {
		m.meta = append(m.meta, `"actionplane/idempotency_key":`+Encode(r.key))
	}
	if r.task != "" {
		m.meta = append(m.meta, `"actionplane/task_id":`+Encode(r.task))
	}
	response, err := a.exchange(ctx, m)
	return mcpOutcome(response), err
}

func (a *Agent) exchange(ctx context.Context, m message) (Response, error) {
	headers := []string{"Accept", "application/json, text/event-stream", "Mcp-Session-Id", a.Session}
	if a.door == MCPLatest {
		m.meta = append(m.meta, latestMeta)
		headers = append(headers, "Mcp-Protocol-Version", Latest, "Mcp-Method", m.method, "Mcp-Name", m.tool)
	}
	if m.meta != nil {
		m.params = append(m.params, `"_meta":`+object(m.meta...))
	}
	var id string
	if !strings.HasPrefix(m.method, "notifications/") {
		m.id = cmp.Or(m.id, fmt.Sprint(a.lastID.Add(1)))
		id = `"id":` + m.id
	}
	text := object(`"jsonrpc":"2.0"`, id, `"method":`+Encode(m.method), `"params":`+object(m.params...))
	if a.door == stdio {
		return a.window.exchange(ctx, m.id, text)
	}
	return a.Do(ctx, http.MethodPost, "/mcp", text, headers...)
}

// object joins the members that are not empty.
func object(members ...string) string {
	return "{" + strings.Join(slices.DeleteFunc(members, func(member string) bool { return member == "" }), ",") + "}"
}
