package test

import (
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "actionplane/test/harness"
)

// bearer adds a token to every request.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func overHTTP(url, token string) mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}
}

// connectSDK connects the official client, which must get the revision that it asks for.
func connectSDK(t *testing.T, transport mcp.Transport, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "peer", Version: "1"}, options)
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	h.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	h.Equal(t, "revision", session.InitializeResult().ProtocolVersion, revision)
	return session
}

// callSDK returns a tool's result as the official client understood it.
func callSDK(t *testing.T, session *mcp.ClientSession, params *mcp.CallToolParams) h.JSON {
	t.Helper()
	result, err := session.CallTool(t.Context(), params)
	h.Must(t, err)
	return h.JSON(h.Encode(result))
}

// eachRevision runs a test for the old and the latest revision, beside other tests.
func eachRevision(t *testing.T, test func(t *testing.T, revision string)) {
	t.Parallel()
	for _, revision := range []string{h.Old, h.Latest} {
		t.Run(revision, func(t *testing.T) { test(t, revision) })
	}
}
