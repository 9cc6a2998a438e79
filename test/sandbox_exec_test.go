package test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "actionplane/test/harness"
)

func TestExecJustWorksWithNoConfig(t *testing.T) {
	t.Parallel()
	h.EachUser(t, func(t *testing.T) {
		p := h.New(t, "")
		file := p.Write("sub/notes.txt", "before\n")
		p.Write(".env", "canary-hidden")
		content := func() string {
			text, _ := os.ReadFile(file)
			return string(text)
		}
		ran := p.Pipe("after\n", "exec", "--", "sh", "-c", "cat >sub/notes.txt; pwd; ls -A; echo oops >&2; exit 7")
		h.Equal(t, "how it ended", ran, h.Output{Code: 7, Stdout: p.Dir + "\nsub\n", Stderr: "oops\n"})
		h.Equal(t, "the user's file", content(), "before\n")
		h.Equal(t, "the next exec", p.Run("exec", "cat", "sub/notes.txt"), "after\n")

		h.Contains(t, p.Run("changes"), "-before", "+after")
		h.Contains(t, p.Exits(3, "changes", "commit"), "+after", "Nothing is applied yet")
		h.Equal(t, "the user's file", content(), "before\n")
		p.Run("changes", "commit", "--yes")
		h.Equal(t, "once committed", content(), "after\n")
		p.Run("changes", "undo", "--yes")
		h.Equal(t, "once undone", content(), "before\n")

		h.Contains(t, p.Exits(125, "exec", "no-such-program"), "no-such-program is not in the sandbox")
		h.Contains(t, p.Exits(125, "exec", "--timeout", "1s", "sleep", "300"), "timeout of 1s")
		h.Contains(t, p.Exits(125, "exec", "-e", "absent", "true"), `no environment "absent"`)
		h.Contains(t, p.Run("actions"), ".run", "changes_commit", "no-such-program")
	})
}

func TestExecPassesEveryByte(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t)
	data := make([]byte, 3<<20)
	_, _ = rand.Read(data)
	p := h.New(t, "")
	h.Equal(t, "the same bytes", p.Pipe(string(data), "exec", "cat").Stdout == string(data), true)
	h.Equal(t, "input that is not read", p.Pipe(string(data), "exec", "sh", "-c", "sleep 300 & echo done"), h.Output{Stdout: "done\n"})
}

func TestExecPassesSignalsAndEndsWithItsOperator(t *testing.T) {
	t.Parallel()
	y := openYard(t, "")
	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 42, syscall.SIGKILL: -1} {
		marker := "sleeper-" + rand.Text()
		y.Write("nap", "trap 'exit 42' TERM; (exec -a "+marker+" sleep 300) & wait")
		cmd := y.Command(t.Context(), "exec", "bash", "nap")
		h.Must(t, cmd.Start())
		h.Eventually(t, "it runs", func() bool { return h.Processes(marker) == 1 })
		h.Must(t, cmd.Process.Signal(signal))
		_ = cmd.Wait()
		h.Equal(t, "exit code", cmd.ProcessState.ExitCode(), code)
		h.Eventually(t, "it has gone", func() bool { return h.Processes(marker) == 0 })
	}
}

// onTerminal runs a command on a terminal of 33 x 101. It types each second step once it has seen the one before.
const onTerminal = `import fcntl, json, os, pty, struct, sys, termios
pid, fd = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 33, 101, 0, 0))
    os.execv(sys.argv[2], sys.argv[2:])
steps, seen, at = json.loads(sys.argv[1]), b"", 0
while True:
    try:
        seen += os.read(fd, 4096)
    except OSError:
        break
    while steps and steps[0].encode() in seen[at:]:
        at = seen.index(steps[0].encode(), at) + 1
        if steps[1] == "resize":
            fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("HHHH", 44, 88, 0, 0))
        else:
            os.write(fd, steps[1].encode())
        steps = steps[2:]
print(seen.decode(), "ended with", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
`

func TestExecGivesAnInteractiveTerminal(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "python3", "bash")
	h.EachUser(t, func(t *testing.T) {
		p := h.New(t, "")
		converse := func(steps []string, args ...string) string {
			cmd := p.Command(t.Context(), args...)
			cmd.Path, cmd.Args = "/usr/bin/timeout", append([]string{"timeout", "60", "python3", "-c", onTerminal, h.Encode(steps)}, cmd.Args...)
			said, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, said)
			}
			return string(said)
		}
		said := converse([]string{
			"bash-", "stty size; tty; echo typed >new.txt; sh -c 'echo nap$((1+1)); exec sleep 300'\n",
			"nap2", "\x03",
			"bash-", "echo wait$((1+1)); until [ \"$(stty size)\" = '44 88' ]; do sleep 0.01; done; exit 3\n",
			"wait2", "resize",
		}, "exec", "--", "bash", "--norc")
		h.Contains(t, said, "33 101", "/dev/pts/", "actionplane changes commit", "ended with 3")
		h.Lacks(t, said, "job control")

		h.Contains(t, converse([]string{"[y/N]", "\n"}, "changes", "commit"), "+typed", "ended with 1")
		h.Contains(t, converse([]string{"[y/N]", "y\n"}, "changes", "commit"), "+typed", "ended with 0")
		text, _ := os.ReadFile(filepath.Join(p.Dir, "new.txt"))
		h.Equal(t, "the file", string(text), "typed\n")
	})
}

func TestAnOperatorCanFinishWhatAnAgentLeft(t *testing.T) {
	t.Parallel()
	y := newYard(t, yardConfig(""))
	y.Write(".env", "canary-hidden")
	y.open().bot.Connect(h.MCP).Call("ws.file_write", `{"path":"left.txt","content":"the agent's\n"}`).Is(succeeded)
	id := y.JSON("sandboxes").Text("sandboxes.0.id")
	h.Equal(t, "the operator's own sandbox", y.Run("exec", "ls", "-A"), "actionplane.yaml\n")
	h.Equal(t, "the agent's", y.Run("exec", "--sandbox", id, "ls", "-A"), "actionplane.yaml\nleft.txt\n")
	y.Run("changes", "commit", "--sandbox", id, "--yes")
	text, _ := os.ReadFile(filepath.Join(y.Dir, "left.txt"))
	h.Equal(t, "the file", string(text), "the agent's\n")

	for name := range y.bot.Tools() {
		h.Equal(t, name+" is the config's", strings.HasPrefix(name, "ws"), true)
	}
	y.bot.Post("/local/exec", `{}`).Is(403)
}

func TestADeniedCommitCanBeAskedForAgainOnceItHasChanged(t *testing.T) {
	t.Parallel()
	y := openYard(t, "")
	y.sh("echo wrong >file")
	first := y.bot.Call("ws.changes_commit", `{}`).Is(waiting)
	y.Run("deny", first.ApprovalID, "--reason", "Say it properly")
	y.bot.Call("ws.changes_commit", `{}`).Is(denied).Replays(first).Says("Say it properly")
	y.sh("echo right >file")
	y.bot.Call("ws.changes_commit", `{}`).Is(waiting).Follows(first)
}

func TestARepeatedCommitReplacesACardThatIsOutOfDate(t *testing.T) {
	t.Parallel()
	y := openYard(t, "")
	y.sh("echo one >file")
	first := y.bot.Call("ws.changes_commit", `{}`).Is(waiting)
	y.bot.Call("ws.changes_commit", `{}`).Is(waiting).Replays(first)
	y.sh("echo two >file")
	second := y.bot.Call("ws.changes_commit", `{}`).Is(waiting).Follows(first)
	h.Equal(t, "cards", len(y.Inbox()), 1)
	h.Contains(t, y.Run("approvals", second.ApprovalID), "+two", "ws.changes_undo")
	y.Run("approve", second.ApprovalID)
	y.Await(second.ID, succeeded)
}

func TestALongExecBlocksNobodyAndEndsWithItsContract(t *testing.T) {
	t.Parallel()
	y := openYard(t, ", concurrency: 1")
	marker := "sleeper-" + rand.Text()
	y.Write("signal", "wait")
	y.Write("nap", "echo x >made; (exec -a "+marker+" sleep 300) & until grep -q go signal; do sleep 0.02; done; echo saw it >seen; wait")
	var said strings.Builder
	cmd := y.Command(t.Context(), "exec", "bash", "nap")
	cmd.Stderr = &said
	h.Must(t, cmd.Start())
	h.Eventually(t, "it runs", func() bool { return h.Processes(marker) == 1 })
	h.Must(t, os.Rename(y.Write("replacement", "go"), filepath.Join(y.Dir, "signal")))
	h.Eventually(t, "it has seen the host's edit", func() bool { return y.Pipe("", "exec", "cat", "seen").Stdout == "saw it\n" })
	h.Contains(t, y.Exits(1, "changes", "commit", "--yes"), "`actionplane exec` runs one there", "actionplane cancel act_")

	y.Reload(yardConfig(", concurrency: 1") + "approvals: {ttl: 1h}\n")
	h.Equal(t, "processes after a reload that is not about it", h.Processes(marker), 1)
	y.Reload(yardConfig(", concurrency: 1") + "    - {id: more, match: '*', paths: [signal], decision: deny}\n")
	_ = cmd.Wait()
	h.Equal(t, "processes", h.Processes(marker), 0)
	h.Contains(t, said.String(), "a reload has changed")
}

func TestWorkIsFoundFromASubfolderAndAfterItsEnvironmentHasGone(t *testing.T) {
	t.Parallel()
	y := openYard(t, "")
	y.sh("echo left >file")
	id := y.JSON("sandboxes").Text("sandboxes.0.id")
	y.Reload("version: 1\n")
	h.Contains(t, y.Run("sandboxes"), y.Dir)
	h.Contains(t, y.Run("changes", "--sandbox", id), "+left")

	y.Write("sub/keep", "")
	y.Run("exec", "sh", "-c", "echo mine >new")
	below := y.Command(t.Context(), "exec", "--config", y.Config, "sh", "-c", "pwd; cat ../new")
	below.Dir = filepath.Join(y.Dir, "sub")
	said, err := below.Output()
	h.Must(t, err)
	h.Equal(t, "what it saw", string(said), below.Dir+"\nmine\n")
}

func TestGitInsideHasTheUsersNameAndNoOtherSetting(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "git")
	y := newYard(t, strings.Replace(yardConfig(""), "decision: allow", `when: environment.name == "yard", decision: allow`, 1))
	y.Write("../home/.gitconfig", "[user]\nname = The \\\"Operator\\\" of it\nemail = operator@example.test\n[http]\nextraHeader = canary\n")
	said := y.open().sh("git init -q && git commit -q --allow-empty -m x && git log --format='%an <%ae>'; git config -l")
	h.Contains(t, said, `The "Operator" of it <operator@example.test>`)
	h.Lacks(t, said, "canary")
}
