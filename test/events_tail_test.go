package test

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// tail starts the command, and returns what it has written so far, and a wait for its end.
func tail(t *testing.T, p *h.Plane, args ...string) (written func() string, wait func() error) {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	h.Must(t, err)
	defer out.Close()
	cmd := p.Command(t.Context(), append([]string{"tail"}, args...)...)
	cmd.Stdout = out
	h.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return func() string {
		text, _ := os.ReadFile(out.Name())
		return string(text)
	}, cmd.Wait
}

func TestTailShowsATaskAsTextThroughARestartAndEndsWithIt(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	s := newStory(bot.Client, `{"purpose":"Refund A-1"}`)
	s.say(bot.Client, "Let me ")
	asked := bot.Call("shop.refund", refund(100), h.Task(newStory(bot.Client, `{"purpose":"Another"}`).id))
	one, ended := tail(t, p, s.id)
	lines, _ := tail(t, p, s.id, "--json")
	all, _ := tail(t, p)
	shows := func(written func() string, text string) {
		h.Eventually(t, "tail shows "+text, func() bool { return strings.Contains(written(), text) })
	}
	shows(one, "│ Let me ")
	shows(lines, "Let me ")
	shows(all, "actionplane approve "+asked.ApprovalID)
	s.say(bot.Client, "look.\x1b[2J\n12:00:00  approval  approved")
	shows(one, "│ Let me look.⟨U+001B⟩[2J\n                    │ 12:00:00  approval")

	p.Restart()
	approve(p, bot.Call("shop.refund", refund(60), h.Task(s.id)))
	for range 2 {
		bot.Post(s.path, `{"kind":"usage","usage":{"model":"m1","input_tokens":1200,"output_tokens":30,"cost":0.1,"currency":"USD"}}`).Is(http.StatusOK)
	}
	p.Run("tasks", "cancel", s.id, "--reason", "enough")
	h.Must(t, ended())
	h.Contains(t, one(), `shop.refund {"order_id":"A-1","amount":60} WAITING_APPROVAL`, "approved by local-operator", "shop.refund SUCCEEDED",
		"30 out, 0.1 USD (so far 2,400 in, 60 out, 0.2 USD)", "cancel received from local-operator: enough", "stopped: CANCELLED")
	h.Equal(t, "times that it started", strings.Count(one(), "Refund A-1"), 1)
	shows(all, "stopped: CANCELLED")
	shows(lines, `"terminal":true`)
	for i, line := range strings.Split(strings.TrimSpace(lines()), "\n") {
		h.Equal(t, "seq", h.JSON(line).Text("seq"), strconv.Itoa(i+1))
	}

	p.Stop()
	h.Equal(t, "with no server", strings.Count(p.Run("tail", s.id, "--json"), "\n"), strings.Count(lines(), "\n"))
	h.Contains(t, p.Exits(2, "tail", "task_none"), "there is no task")
}
