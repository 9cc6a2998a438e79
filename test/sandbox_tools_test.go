package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "actionplane/test/harness"
)

const toolsConfig = `version: 1
providers:
  ws: {builtin: [file, shell, code], environment: work}
environments:
  work: {%s}
policy:
  rules:
    - {id: all, match: "*", decision: allow, waive: [irreversible]}
    - {id: no-env-files, match: "*", paths: ["**/.env"], decision: deny}
`

const projectMount = "mounts: [{host: project, at: /workspace}]"

// workshop is an agent with the file, shell and code tools, and a folder named project.
type workshop struct {
	*h.Plane
	t   *testing.T
	bot *h.Agent
}

type given = map[string]any

// newWorkshop starts nothing, so that a test can lay out its files first.
func newWorkshop(t *testing.T, contract string) *workshop {
	t.Helper()
	w := &workshop{Plane: h.New(t, fmt.Sprintf(toolsConfig, contract)), t: t}
	w.Write("project/README", "one\ntwo\nthree\n")
	return w
}

func (w *workshop) open(door h.Door) *workshop {
	w.t.Helper()
	w.Own()
	w.Start()
	w.bot = w.Agent(door, "bot")
	return w
}

// eachUserAndDoor runs a test in every combination.
func eachUserAndDoor(t *testing.T, test func(*testing.T, h.Door)) {
	t.Parallel()
	h.EachUser(t, func(t *testing.T) {
		for _, door := range []h.Door{h.REST, h.MCP} {
			t.Run(string(door), func(t *testing.T) { test(t, door) })
		}
	})
}

func (w *workshop) call(tool string, arguments given) h.Outcome {
	w.t.Helper()
	return w.bot.Call("ws."+tool, h.Encode(arguments))
}

func (w *workshop) does(tool string, arguments given) h.JSON {
	w.t.Helper()
	return w.call(tool, arguments).Is(succeeded).Data
}

// refuses checks that a call fails for a reason, provably without effect, and shows no path of the host.
func (w *workshop) refuses(tool string, arguments given, reason string) {
	w.t.Helper()
	o := w.call(tool, arguments).Is(failed).Says(reason)
	h.Equal(w.t, "the class of "+o.Text, w.Action(o.ID).Text("side_effect"), "none")
	h.Lacks(w.t, o.Body, filepath.Dir(w.Dir))
}

// sh returns the output of a command that must exit with 0.
func (w *workshop) sh(command string) string {
	w.t.Helper()
	result := w.does("shell_run", given{"command": command})
	if result.Text("exit_code") != "0" {
		w.t.Fatalf("%.200s: %s", command, result)
	}
	return result.Text("stdout")
}

func (w *workshop) hostFile(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.Dir, name))
	h.Must(w.t, err)
	return string(content)
}

func TestShellRuns(t *testing.T) {
	eachUserAndDoor(t, func(t *testing.T, door h.Door) {
		w := newWorkshop(t, projectMount+", timeout: 50s").open(door)
		h.Contains(t, w.bot.Tools()["ws_shell_run"].Text("description"), "working folder is /workspace", "change set", "no network")

		o := w.call("shell_run", given{"command": "pwd; cat; echo oops >/dev/stderr; exit 3", "stdin": "in\n"}).Is(succeeded)
		h.Equal(t, "the result", o.Data.Normal(), `{"exit_code":3,"stderr":"oops\n","stdout":"/workspace\nin\n"}`)
		h.Equal(t, "the text", o.Text, "/workspace\nin\n[stderr]\noops\n[exit code 3]")
		h.Equal(t, "with no stdin", w.sh("cat; [[ -t 0 ]] || printf 'caf\\xe9'"), "caf\uFFFD")
		h.Equal(t, "cwd", w.does("shell_run", given{"command": "pwd", "cwd": "~"}).Text("stdout"), w.sh("echo $HOME"))
		h.Equal(t, "a signal", w.does("shell_run", given{"command": "kill -TERM $$"}).Text("exit_code"), "143")
		h.Equal(t, "a command like an option", w.does("shell_run", given{"command": "-x"}).Text("exit_code"), "127")
		w.does("shell_run", given{"command": "true", "stdin": strings.Repeat("never read\n", 50_000)})
		w.refuses("shell_run", given{"command": "true", "cwd": "absent"}, "/workspace/absent")
		w.refuses("shell_run", given{"command": "true", "timeout": 51}, "50")

		long := "wc -c <<'END'; cat\n" + strings.Repeat("123456789\n", 20_000) + "END\n"
		h.Equal(t, "a long command", w.does("shell_run", given{"command": long, "stdin": "in"}).Text("stdout"), "200000\nin")

		flood := w.does("shell_run", given{"command": "seq 1000000"})
		h.Contains(t, flood.Text("stdout"), "1\n2\n", "\n[... "+flood.Text("stdout_cut")+" of 6888896 bytes left out ...]\n", "\n999999\n1000000\n")
		h.Equal(t, "the cap holds", len(flood.Text("stdout")) < 65<<10, true)
	})
}

func TestShellLeavesItsBackgroundRunningUntilItIsStopped(t *testing.T) {
	eachUserAndDoor(t, func(t *testing.T, door h.Door) {
		w := newWorkshop(t, projectMount).open(door)
		// It holds the first call's pipes, and writes more than they take once that has returned.
		h.Equal(t, "the first call", w.sh("mkfifo ~/go ~/done; (cat ~/go; seq 50000 && seq 9 >&2; echo $? >~/done) & echo started"), "started\n")
		h.Equal(t, "its late writes", w.sh("echo >~/go; cat ~/done"), "0\n")

		marker := fmt.Sprint(1e8 + rand.N(int(1e8)))
		o := w.call("shell_run", given{"command": "echo so far; setsid sleep " + marker + " & sleep " + marker, "timeout": 1}).Is(failed).Says("timeout of 1s")
		h.Equal(t, "the output so far", o.Data.Text("stdout"), "so far\n")
		h.Equal(t, "processes left", h.Processes("sleep\x00"+marker+"\x00"), 0)
		h.Equal(t, "the next call", w.sh("echo next"), "next\n")
	})
}

func TestShellOutputStreamsAsProgress(t *testing.T) {
	t.Parallel()
	h.EachUser(t, func(t *testing.T) {
		w := newWorkshop(t, projectMount).open(h.REST)
		task := w.bot.Post("/v1/tasks", `{"purpose":"stream"}`).Body.Text("id")
		var mu sync.Mutex
		var heard string
		hears := func(text string) {
			h.Eventually(t, "progress has "+text, func() bool { mu.Lock(); defer mu.Unlock(); return strings.Contains(heard, text) })
		}
		session := connectSDK(t, overHTTP(w.URL()+"/mcp", w.bot.Token), h.Old, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
				mu.Lock()
				defer mu.Unlock()
				heard += r.Params.Message
			},
		})
		answered := make(chan *mcp.CallToolResult, 1)
		go func() {
			result, _ := session.CallTool(t.Context(), &mcp.CallToolParams{
				Name: "ws_shell_run", Meta: mcp.Meta{"progressToken": "p", "actionplane/task_id": task},
				Arguments: given{"command": `printf 'first \xe6\x97'; until [ -e go ]; do sleep 0.02; done; printf '\xa5 last'`},
			})
			answered <- result
		}()
		hears("first ")
		w.bot.Call("ws.shell_run", `{"command":"touch go"}`, h.Task(task)).Is(succeeded)
		hears("first 日 last")
		h.Equal(t, "the result", h.JSON(h.Encode(<-answered)).Text("structuredContent.stdout"), "first 日 last")
	})
}
