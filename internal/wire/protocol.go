package wire

// Revisions of MCP. They are dates, so they compare as strings.
const (
	// Latest has no sessions: every request carries its revision in _meta.
	Latest = "2026-07-28"

	Revision20251125 = "2025-11-25"
	Revision20250618 = "2025-06-18"
	Revision20250326 = "2025-03-26"
	Revision20241105 = "2024-11-05"

	// LatestSession is the newest revision that begins with initialize.
	LatestSession = Revision20251125
)

// Revisions returns every revision spoken here, newest first.
func Revisions() []string {
	return []string{Latest, Revision20251125, Revision20250618, Revision20250326, Revision20241105}
}

// IsSessionRevision reports whether a revision is a known one that begins with
// initialize.
func IsSessionRevision(revision string) bool {
	switch revision {
	case Revision20251125, Revision20250618, Revision20250326, Revision20241105:
		return true
	}
	return false
}

// Header names, in canonical form so that they can index an http.Header.
const (
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderSession     = "Mcp-Session-Id"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
	HeaderLastEvent   = "Last-Event-Id"
)

// Media types of Streamable HTTP.
const (
	TypeJSON   = "application/json"
	TypeEvents = "text/event-stream"
	// Accept is what a client must accept in answer to a POST.
	Accept = TypeJSON + ", " + TypeEvents
)

// Keys of _meta. All but MetaProgressToken came with 2026-07-28.
const (
	MetaVersion            = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo         = "io.modelcontextprotocol/clientInfo"
	MetaClientCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaServerInfo         = "io.modelcontextprotocol/serverInfo"
	MetaSubscriptionID     = "io.modelcontextprotocol/subscriptionId"
	MetaProgressToken      = "progressToken"
)

// Error codes of JSON-RPC, then of MCP.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603

	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)
