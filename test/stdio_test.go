package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// newFiles is a server to wrap, whose annotations say what its tools do.
func newFiles(t *testing.T) *h.Provider {
	return h.NewProvider(t,
		`{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`,
		`{"name":"erase","inputSchema":{"type":"object"},"annotations":{"destructiveHint":true}}`)
}

func awaitServerExit(t *testing.T, p *h.Plane) {
	t.Helper()
	h.Eventually(t, "the server has stopped by itself", func() bool { return !p.Serving() })
}

func TestX8NoProcessIsLeftBehind(t *testing.T) {
	needUnix(t)
	t.Parallel()
	files, p := newFiles(t), h.New(t, "")
	// The provider is a grandchild that outlives its input and ignores SIGTERM.
	wrapper := p.Write("wrapper.sh", "\"$@\"\necho the server has ended >&2\n")
	wrap := slices.Concat([]string{"--", "sh", wrapper}, files.Command(), []string{h.Stubborn})

	// A request that waits keeps the plane and the provider up, so that only the kill ends them.
	first := p.Window(wrap...)
	first.Call("read", `{}`).Is(succeeded)
	first.Go("erase", `{}`)
	h.Eventually(t, "a request waits", func() bool { return len(p.JSON("approvals").List("approvals")) == 1 })
	first.Kill()
	for range 20 {
		for i, w := range p.Windows(10, wrap...) {
			w.Call("read", `{}`).Is(succeeded)
			if i%2 == 0 {
				w.Kill()
			} else {
				w.Close()
			}
		}
	}
	files.Ran("read", 201)
	processes := files.Processes()
	if len(processes) != 1 || !processes[0].Alive {
		t.Fatalf("the windows did not share one process: %v", processes)
	}
	p.Kill()
	files.AwaitExit()
}

func TestX9WindowsThatStartAtOnceShareOnePlane(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"mcp", "mcp PROVIDER", "mcp -- COMMAND"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			files := newFiles(t)
			config := fmt.Sprintf("version: 1\nproviders: {files: {mcp: {%s}, trust_annotations: true}}\npolicy: {rules: [{id: all, match: '*', decision: allow}]}", files.Stdio())
			var args []string
			var prefix string
			switch form {
			case "mcp":
				prefix = "files_"
			case "mcp PROVIDER":
				args = []string{"files"}
			default:
				config, args = "", append([]string{"--"}, files.Command()...)
			}
			p := h.New(t, config)
			windows := p.Windows(5, args...)
			var erased []func() h.Outcome
			for i, w := range windows {
				h.Contains(t, names(w.Agent), prefix+"erase", prefix+"read")
				w.Call(prefix+"read", `{}`).Is(succeeded)
				erased = append(erased, w.Go(prefix+"erase", fmt.Sprintf(`{"window":%d}`, i)))
			}
			var inbox []string
			h.Eventually(t, "one inbox has the request of every window", func() bool {
				inbox = p.JSON("approvals").Column("approvals", "id")
				return len(inbox) == 5
			})
			files.Ran("erase", 0)
			for _, id := range inbox {
				p.Run("approve", id)
			}
			for i, w := range windows {
				h.Equal(t, "the window's own result", erased[i]().Is(succeeded).Data.Text("arguments.window"), fmt.Sprint(i))
				w.Close()
			}
			files.Ran("erase", 5)
			h.Equal(t, "processes of the provider", len(files.Processes()), 1)

			awaitServerExit(t, p)
			files.AwaitExit()
			h.Equal(t, "successes in the one log", len(p.JSON("actions", "--state", succeeded).List("actions")), 10)
			h.Contains(t, p.Run("audit", "verify"), "OK")
		})
	}
}

func TestWrappedCommandRunsUnderThePrintedStarterPolicy(t *testing.T) {
	t.Parallel()
	files, p := newFiles(t), h.New(t, "")
	w := p.Window(append([]string{"--name", "files", "--"}, files.Command()...)...)
	w.Call("read", `{"path":".env.example"}`).Is(succeeded)
	w.Call("read", `{"path":"sub/../.env"}`).Is(denied).Says("starter/files/credentials")
	files.Ran("read", 1)
	h.Contains(t, w.Close(), "starter policy", "starter/files/harmless", "starter/files/ask", "**/.env")
}

func TestSelfStartedServerIgnoresAnEditedConfig(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	config := shopConfig(shop.HTTP(), settings{})
	p := h.New(t, config)
	p.Run("reload")
	p.Write("actionplane.yaml", strings.Replace(config, "'capability.effect != \"irreversible\"', decision: allow", "'true', decision: allow, waive: [irreversible]", 1))

	w := p.Window()
	w.Call("shop.drop_database", `{}`).Is(denied)
	shop.Ran("", 0)
	p.Run("reload")
	w.Call("shop.drop_database", `{}`).Is(succeeded)
	h.Contains(t, w.Close(), "is not the config in force")
}

func TestWindowOutlivesACrashOfItsServerAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	p := h.New(t, shopConfig(shop.HTTP(), settings{approvals: "hold: 1m"}))
	w := p.Window()
	shop.Stall("refund")
	inFlight := w.Go("shop.refund", refund(10))
	shop.Await("refund", 1)
	p.Kill()
	inFlight().Is(noAction).Says("It may have run", "Repeating it on this connection is safe")
	w.Call("shop.refund", refund(10)).Is(unknown)
	shop.Ran("refund", 1)
}

func TestSameCallToAWrapWithAnotherEnvironmentAsksAPerson(t *testing.T) {
	t.Parallel()
	files, p := newFiles(t), h.New(t, "")
	files.Define(`{"name":"append","inputSchema":{"type":"object"},"annotations":{"destructiveHint":false,"openWorldHint":false}}`)
	wrap, clean := append([]string{"--"}, files.Command()...), slices.Clip(p.Env)
	p.Env = append(clean, "ACCOUNT=one")
	files.Stall("append")
	p.Window(wrap...).Go("append", `{}`)
	files.Await("append", 1)
	p.Kill()

	p.Env = append(clean, "ACCOUNT=two")
	p.Window(wrap...).Go("append", `{}`)
	h.Eventually(t, "a person is asked", func() bool { return strings.Contains(p.Run("approvals"), "another environment") })
	files.Ran("append", 1)
}

func TestWrappedCommandIsApprovedFromAFolderWithItsOwnConfig(t *testing.T) {
	t.Parallel()
	files, p := newFiles(t), h.New(t, "")
	erased := p.Window(append([]string{"--"}, files.Command()...)...).Go("erase", `{}`)
	var ids []string
	h.Eventually(t, "a request waits", func() bool {
		ids = p.JSON("approvals").Column("approvals", "id")
		return len(ids) == 1
	})
	p.Write("actionplane.yaml", "{version: 1}\n") // written so, the harness gives it no shared store to act on
	h.Contains(t, p.Exits(0, "approve", ids[0]), "looking in your own", "Approved")
	erased().Is(succeeded)

	// With no id to show that the other plane was meant, it is only looked at.
	for _, change := range [][]string{{"audit", "erase", "--tenant", "default", "--reason", "tidying"}, {"freeze"}} {
		h.Contains(t, p.Exits(2, change...), "no plane has run for")
	}
	h.Contains(t, p.Run("freeze", "list"), "Nothing is frozen")
	h.Lacks(t, p.Run("audit", "search", "--kind", "erasure"), "tidying")
}
