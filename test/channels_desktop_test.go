package test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestDesktopNoticeIsMergedHoldsNoArgumentsAndCanBeTurnedOff(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-in is for notify-send")
	}
	t.Parallel()
	shop := newShop(t)
	config := shopConfig(shop.HTTP(), settings{})
	p := h.New(t, config)
	record := filepath.Join(p.Dir, "shown")
	standIn := p.Write("bin/notify-send", "#!/bin/sh\nIFS='|'; echo \"$*|$SHOP_TOKEN\" >> '"+record+"'\n")
	shown := func(n int) (lines []string) {
		h.Eventually(t, "a notification is shown", func() bool {
			text, _ := os.ReadFile(record)
			lines = strings.Split(string(text), "\n")
			return len(lines) > n
		})
		return lines[:len(lines)-1]
	}
	p.Env = append(p.Env, "PATH="+filepath.Dir(standIn)+":/usr/bin:/bin", "SHOP_TOKEN=not-for-the-notifier")
	h.Contains(t, p.Run("channels"), "no channels")

	p.Env = append(p.Env, "WAYLAND_DISPLAY="+filepath.Join(p.Dir, "no-such-socket"))
	p.Start()
	bot := p.Agent(h.REST, `<a href="x">bot</a>\n$(id)`)
	bot.Call("shop.refund", refund(5)).Is(succeeded)
	for amount := range 3 {
		bot.Call("shop.refund", refund(100+amount)).Is(waiting)
	}
	first := shown(1)[0]
	h.Contains(t, first, "--app-name=actionplane|--|actionplane|Approval needed: a href x bot a n id asks for shop refund, and ", "actionplane approvals")
	h.Lacks(t, first, "A-1", "100", "not-for-the-notifier")
	p.Run("channels", "test", "desktop")
	h.Contains(t, shown(2)[1], "This is a test")

	p.Reload(config + "channels: {desktop: {enabled: false}}\n")
	h.Contains(t, p.Run("channels"), "no channels")
}
