package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"actionplane/bench/common"
)

// shop serves with sessions, and answers in JSON.
func shop(handle mcp.ToolHandler, numbered int) http.Handler {
	names := []string{"read", "write", "verified"}
	for n := range numbered {
		names = append(names, fmt.Sprint("tool_", n))
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	for _, name := range names {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(fmt.Sprintf(common.Schema, name))}, handle)
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: true, MaxRequestBodyBytes: 32 << 20})
}

func echo(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(request.Params.Arguments)}}}, nil
}

func baseline(ctx context.Context, url string) (http.Handler, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "baseline", Version: "1"}, nil).
		Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: common.Transport}}, nil)
	return shop(func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: request.Params.Name, Arguments: request.Params.Arguments})
	}, 0), err
}
