package test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// marker is a secret that each encoding spells differently.
const marker = "marker/9f3b+7c?1e>>~&a=55d0"

var markerForms = []string{
	marker, url.QueryEscape(marker), url.PathEscape(marker),
	base64.StdEncoding.EncodeToString([]byte(marker)), base64.RawURLEncoding.EncodeToString([]byte(marker)),
	base64.StdEncoding.EncodeToString([]byte("user:" + marker)),
}

// everythingKept is all that a plane has logged, exports and stores.
func everythingKept(t *testing.T, p *h.Plane) string {
	t.Helper()
	kept := p.Run("audit", "export") + p.Run("tools") + p.Run("approvals") + p.Run("tasks")
	p.Kill()
	h.Must(t, filepath.WalkDir(p.Data(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		kept += string(content)
		return err
	}))
	return kept + p.Log()
}

func TestPromise8SecretsInAProvidersOutputAppearNowhere(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		leak := "leak: " + strings.Join(markerForms, " ")
		shop, child := newShop(t), h.NewProvider(t, h.Tool("work", anything))
		shop.Define(`{"name":"get_order","description":` + h.Encode(leak) + `,"inputSchema":{"type":"object"}}`)
		locked := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, leak, http.StatusBadRequest) })
		p := h.New(t, shopConfig(shop.HTTP()+`, headers: {X-Shop: "${secret:shop}"}`, settings{
			secrets: "shop: {env: SHOP_SECRET}",
			provider: fmt.Sprintf(`child: {mcp: {%s, env: {PROVIDER_SAYS: "child says ${secret:shop}"}}}`+"\n  locked: {mcp: {url: %q}}",
				child.Stdio(), locked),
		}))
		p.Env = append(p.Env, "SHOP_SECRET="+marker)
		p.Start()
		bot := p.Agent(door, "bot")

		told := h.Encode(bot.Tools())
		h.Contains(t, told, "leak: [masked:shop]")
		for i, answer := range []h.Answer{
			h.Data(h.Encode(map[string]any{"text": leak, marker: true})),
			h.Data(h.Encode(map[string]any{"artifact": strings.Repeat("x", 1<<20) + leak})),
			h.Failure(leak),
			{Error: `{"code":-32000,"message":` + h.Encode(leak) + `}`},
			{Status: http.StatusBadRequest, Result: leak},
			{Status: http.StatusBadGateway, Result: leak},
			{Status: http.StatusOK, Result: leak},
			{Result: fmt.Sprintf(`{"content":[],%[1]q:1,%[1]q:2}`, marker)},
		} {
			shop.Reply("refund", answer)
			for range 2 { // the second is a replay
				o := bot.Call("shop.refund", refund(10), h.Key(fmt.Sprint(i)))
				if told += string(o.Body); i < 3 {
					h.Contains(t, o.Body, "[masked:shop]", `"masked":true`)
				}
			}
			h.Equal(t, "the secret reaches its provider", shop.Calls("refund")[i].Header.Get("X-Shop"), marker)
		}
		told += string(bot.Call("locked.anything", `{}`).Is(failed).Body)
		h.Eventually(t, "the child's stderr is logged", func() bool { return strings.Contains(p.Log(), "child says") })

		kept := everythingKept(t, p)
		h.Contains(t, kept, "leak: [masked:shop]", "child says [masked:shop]")
		h.Lacks(t, told+kept, markerForms...)
		h.Lacks(t, kept, bot.Token)
	})
}

func TestPromise8SecretFromACallerIsRefusedAndNotKept(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop := newShop(t)
		p := h.New(t, shopConfig(shop.HTTP(), settings{secrets: "shop: {file: secret.txt}"}))
		p.Write("secret.txt", marker+"\n")
		p.Start()
		bot := p.Agent(door, "bot")

		var told h.JSON
		for _, form := range append([]string{"[masked:shop]"}, markerForms...) {
			told += bot.Call("shop.send_email", h.Encode(map[string]string{"body": "see " + form})).Is(failed).Says("secret", "Nothing ran").Body
		}
		told += bot.Call("shop.send_email", strings.Replace(`{"body":"`+marker+`"}`, "m", `\u006d`, 1)).Is(failed).Says("secret").Body
		told += bot.Call("shop.send_email", fmt.Sprintf(`{%[1]q:1,%[1]q:2}`, marker)).Is(failed).Body
		told += bot.Call(marker, `{}`).Is(failed).Body
		told += bot.Call("shop.send_email", email, h.Task(marker)).Is(failed).Body
		told += bot.Call("shop.send_email", fmt.Sprintf(`{%q:`, marker)).Is(noAction).Body
		shop.Ran("", 0)

		// Other text that a caller or a person writes is kept, masked.
		asked := bot.Call("shop.deploy", `{}`, h.Key(marker)).Is(waiting)
		told += asked.Body + p.JSON("deny", asked.ApprovalID, "--reason", marker)
		told += bot.Post("/v1/actions", `{"capability":"shop.get_order","purpose":`+h.Encode(marker)+`}`).Is(http.StatusOK)
		told += bot.Post("/v1/tasks", `{"purpose":`+h.Encode(marker)+`}`).Is(http.StatusOK)
		h.Lacks(t, string(told)+everythingKept(t, p), markerForms...)
	})
}
