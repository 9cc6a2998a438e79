package mcp

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"actionplane/internal/wire"
)

// The test binary is also the servers that the tests start.
func TestMain(m *testing.M) {
	switch role := os.Getenv("MCP_TEST_ROLE"); role {
	case "":
		m.Run()
	case "sdk":
		_ = newPeer(nil).Run(context.Background(), &sdk.StdioTransport{})
	case "modern":
		_ = newPeer(&sdk.ServerOptions{SupportedProtocolVersions: []string{wire.Latest}}).Run(context.Background(), &sdk.StdioTransport{})
	case "web":
		listener, _ := net.Listen("tcp", "127.0.0.1:0")
		fmt.Println(listener.Addr())
		options := sdk.StreamableHTTPOptions{JSONResponse: os.Args[1] == "json"}
		go func() { _ = http.Serve(listener, handlerOf(newPeer(nil), options)) }()
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "rough":
		roughServer()
	}
}

func asProcess(t testing.TB, role string, env ...string) Options {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Options{Command: self, Env: append(env, "MCP_TEST_ROLE="+role, "GORACE=atexit_sleep_ms=0")}
}

// roughServer is an old stdio server with bad habits. It exits unless initialize
// comes first.
func roughServer() {
	fmt.Println("rough server listening on stdio")
	lines := wire.NewLineReader(os.Stdin, 1<<20)
	for first := true; ; first = false {
		line, err := lines.Next()
		m, _ := wire.Parse(line)
		if err != nil || first && m.Method != "initialize" {
			os.Exit(1)
		}
		answer := func(result string) { fmt.Printf(`{"result":%s,"jsonrpc":"2.0","id":%s}`+"\r\n", result, m.ID) }
		switch m.Method + " " + member(m.Params, "name") {
		case "initialize ":
			answer(`{"protocolVersion":"2024-11-05","capabilities":{}}`)
		case "notifications/initialized ":
			fmt.Println(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"what?"}}`)
		case "tools/list ":
			answer(fmt.Sprintf(`{"tools":[{"name":"pid %d."}]}`, os.Getpid()))
		case "tools/call whoami":
			fmt.Print("sending: ")
			answer(`{}`)
			answer(fmt.Sprintf(`{"content":[{"text":"pid %d."}]}`, os.Getpid()))
		case "tools/call big":
			answer(`{"text":"` + strings.Repeat("x", 2000) + `"}`)
		case "tools/call huge":
			answer(`{"text":"` + strings.Repeat("x", maxListing) + `"}`)
		case "tools/call garbled":
			answer(`{"n":NaN}`)
		case "tools/call last":
			answer(`{"content":[{"text":"bye"}]}`)
			return
		case "tools/call deaf":
			answer(`{"content":[{"text":"ok"}]}`)
			time.Sleep(time.Hour)
		}
	}
}
