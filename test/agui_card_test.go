package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	h "actionplane/test/harness"
)

const noButtons = `"can_approve":[],"can_deny":[]`

func cardPath(id string) string { return "/v1/approvals/" + id + "/a2ui" }

// clickOn is the action that a renderer reports.
func clickOn(id, name, context string) string {
	return fmt.Sprintf(`{"name":%q,"surfaceId":%q,"sourceComponentId":%[1]q,"timestamp":"2027-01-01T00:00:00Z","context":%[3]s}`, name, id, context)
}

func postClick(by *h.Client, version, id, name, context string) h.Response {
	return by.Post(cardPath(id), fmt.Sprintf(`{"version":%q,"action":%s}`, version, clickOn(id, name, context)))
}

// a2uiSchema compiles that of an agent's messages, which refers to the catalogue as its neighbour.
func a2uiSchema(t *testing.T, folder, root string) *jsonschema.Schema {
	base, compiler := "https://a2ui.org/specification/"+folder+"/", jsonschema.NewCompiler()
	// Go knows nothing of Unicode's classes for identifiers.
	classes := strings.NewReplacer(`\p{XID_Start}`, `\pL`, `\p{XID_Continue}`, `\pL\pN_`)
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) { return regexp.Compile(classes.Replace(pattern)) })
	for _, name := range []string{root, "catalog.json", "common_types.json"} {
		text, err := os.ReadFile(filepath.Join("../../shared/schemas/a2ui", folder, name))
		if err != nil {
			t.Skip("the A2UI schemas are not at hand: ", err)
		}
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(text)))
		h.Must(t, err)
		document.(map[string]any)["$id"] = base + name
		h.Must(t, compiler.AddResource(base+name, document))
	}
	schema, err := compiler.Compile(base + root)
	h.Must(t, err)
	return schema
}

func TestA2UIMessagesFitTheirSchemas(t *testing.T) {
	t.Parallel()
	schemas := map[string]*jsonschema.Schema{"1.0": a2uiSchema(t, "v1_0", "agent_to_renderer.json"), "v0.9": a2uiSchema(t, "v0_9", "server_to_client.json")}
	_, p, bot := openBooks(t, h.REST, settings{capability: checkedRefund()})
	kim, viewer := p.Admin(), p.Client("vic", "viewer", "--tenant", "acme")
	for version, schema := range schemas {
		fit := func(messages []h.JSON, count int) {
			t.Helper()
			h.Equal(t, "messages", len(messages), count)
			for _, message := range messages {
				value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(message)))
				h.Must(t, err)
				h.Must(t, schema.Validate(value))
			}
		}
		short, thread := strings.TrimPrefix(version, "v"), newStory(bot.Client, `{}`).id
		id := bot.Call("shop.refund", refundOf(version, 100), h.Task(thread)).ApprovalID
		fit(kim.Get(cardPath(id)+"?version="+short).Body.List("messages"), 4)
		fit(viewer.Get(cardPath(id)+"?version="+short).Body.List("messages"), 4)
		stream := kim.Post("/ag-ui?a2ui="+short, `{"threadId":"`+thread+`","runId":"r"}`).Body
		_, activity, _ := strings.Cut(string(stream), `data: {"activityType":"a2ui-surface"`)
		activity, _, _ = strings.Cut(activity, "\n")
		fit(h.JSON(`{"a":0`+activity).List("content.a2ui_operations"), 4)

		// An edit to another order is a new request.
		replaced := postClick(kim, version, id, "approve", `{"arguments":`+h.Encode(refundOf("other"+version, 100))+`}`).Is(http.StatusOK)
		fit(replaced.List("messages"), 5)
		h.Contains(t, replaced.Get("messages.0"), id, "Void")
		fit(postClick(kim, version, replaced.Text("messages.1.createSurface.surfaceId"), "deny", `{"reason":"no"}`).Body.List("messages"), 1)
	}
}

func TestA6A2UICardShowsAllAsTextAndItsButtonsDecide(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	kim, thread := p.Client("kim", "approver"), newStory(bot.Client, `{}`).id
	var lines []string
	for i := range 300 {
		lines = append(lines, fmt.Sprintf("line %d.", i))
	}
	arguments := `{"id":9007199254740993,"@path":{"@call":"openUrl"},"long":` + h.Encode(strings.Join(lines, "\n")) + `,"wide":"` + strings.Repeat(" ", 500) + `far",` +
		`"odd":` + h.Encode("退款\u202e\x1b[2J\n```\n# [a](http://example.com) <b> ${/form/reason}") + `}`
	odd, plain := bot.Call("shop.deploy", arguments, h.Task(thread)), bot.Call("shop.deploy", `{}`, h.Task(thread))
	surface := func(by *h.Client, id string) h.JSON { return by.Get(cardPath(id)).Is(http.StatusOK).Get("messages") }

	card := surface(kim, odd.ApprovalID)
	details := card.Text("2.updateDataModel.value.details")
	whole := strings.ReplaceAll(details, "\n↪", "")
	h.Contains(t, whole, append(lines, "9007199254740993", "退款⟨U+202E⟩⟨U+001B⟩[2J", "│ ```\n", "# [a](http://example.com) <b> ${/form/reason}", strings.Repeat(" ", 500)+"far")...)
	h.Lacks(t, details, strings.Repeat(" ", 50))
	h.Equal(t, "one block of code", strings.HasPrefix(details, "````\n") && strings.HasSuffix(details, "\n````") && strings.Count(details, "````") == 2, true)
	h.Lacks(t, card.Text("1.updateDataModel.value.arguments")+details, "\u202e", "\x1b")
	tree := card.Get("3.updateComponents.components")
	h.Lacks(t, tree, "@call", "退款", "shop.deploy")
	h.Contains(t, card, `"can_approve":[{}],"can_deny":[{}]`)
	h.Contains(t, surface(p.Client("vic", "viewer"), odd.ApprovalID), noButtons)

	// The field holds the arguments as they are, so a click that sends it back is no edit.
	form := `{"reason":"read it all","scope":["once"],"arguments":` + string(card.Get("1.updateDataModel.value.arguments")) + `}`
	postClick(bot.Client, "1.0", odd.ApprovalID, "approve", form).Is(http.StatusForbidden)
	postClick(kim, "1.0", odd.ApprovalID, "accept", form).Is(http.StatusUnprocessableEntity)
	postClick(kim, "1.0", odd.ApprovalID, "approve", `{"arguments":""}`).Is(http.StatusUnprocessableEntity)
	kim.Post(cardPath(plain.ApprovalID), `{"version":"1.0","action":`+clickOn(odd.ApprovalID, "approve", form)+`}`).Is(http.StatusUnprocessableEntity)
	shop.Ran("deploy", 0)
	decided := postClick(kim, "1.0", odd.ApprovalID, "approve", form).Is(http.StatusOK)
	h.Contains(t, decided, "**Approved.**", "read it all", noButtons)
	h.Lacks(t, decided, "/form\"", "createSurface")
	h.Lacks(t, p.Await(odd.ID, succeeded), "submitted_arguments")
	h.Equal(t, "what ran", shop.Calls("deploy")[0].Arguments, h.JSON(arguments))
	postClick(kim, "1.0", odd.ApprovalID, "deny", `{}`).Is(http.StatusConflict)
	h.Contains(t, kim.Get(cardPath(odd.ApprovalID)+"?update=true").Body, succeeded)

	click := `"forwardedProps":{"a2uiAction":{"userAction":` + clickOn(plain.ApprovalID, "deny", `{"reason":"too soon"}`) + `}}`
	run := runThread(t, kim, thread, resumes(plain.ApprovalID, ""), click).ends("success")
	h.Contains(t, run.result(), denied, "too soon")
	h.Contains(t, run.latest("ACTIVITY_SNAPSHOT"), plain.ApprovalID, "**Denied.**")

	huge := surface(kim, bot.Call("shop.deploy", `{"a":"`+strings.Repeat("a", 1<<20)+`"}`).ApprovalID)
	h.Contains(t, huge, "Too large to show", `"can_approve":[],"can_deny":[{}]`)
}
