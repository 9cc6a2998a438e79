// Command peers is the benchmark's echo server or, given its URL, the baseline. It is a
// program of its own, so that the baseline carries none of actionplane's code.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const schema = `{"type":"object","required":["order_id","amount","note"],"additionalProperties":false,
	"properties":{"order_id":{"type":"string"},"amount":{"type":"number","minimum":0},"note":{"type":"string"}}}`

func main() {
	if err := play(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// play serves with sessions, and answers in JSON.
func play(role string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	handle := echo
	if role != "echo" {
		var err error
		if handle, err = relay(ctx, role); err != nil {
			return err
		}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	for _, name := range []string{"read", "write", "verified"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, handle)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf(`{"url":"http://%s"}`+"\n", listener.Addr())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	err = http.Serve(listener, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{JSONResponse: true, MaxRequestBodyBytes: 32 << 20}))
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func echo(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(request.Params.Arguments)}}}, nil
}

func relay(ctx context.Context, url string) (func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error), error) {
	// With Go's default of two idle connections, the baseline would spend its time dialling.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "baseline", Version: "1"}, nil).
		Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: client}, nil)
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: request.Params.Name, Arguments: request.Params.Arguments})
	}, err
}
