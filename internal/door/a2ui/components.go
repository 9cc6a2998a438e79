package a2ui

import (
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/door"
)

type props = map[string]any

// The names of the buttons, and of their actions.
const (
	approve = "approve"
	deny    = "deny"
)

// components are sent once. A renderer cannot be made to forget one, so each control
// is the template of a list that has one item, or none.
func (s Surface) components(v Version) (list []props) {
	bind := func(path string) props { return props{v.path: path} }
	add := func(id, component string, p props) string {
		p["id"], p["component"] = id, component
		list = append(list, p)
		return id
	}
	text := func(id string, value any) string { return add(id, "Text", props{"text": value}) }
	button := func(name, label, variant string, context props) string {
		return add(name, "Button", props{"child": text(name+"_label", label), "variant": variant, "action": props{"event": props{"name": name, "context": context}}})
	}
	column := func(id string, children ...string) string { return add(id, "Column", props{"children": children}) }
	each := func(path, child string) string {
		return add("each_"+child, "Column", props{"children": props{"componentId": child, "path": path}})
	}
	scopes := []props{{"label": "This call", "value": action.ScopeOnce}, {"label": "This tool, in this task", "value": action.ScopeTask}}
	if s.hasClass {
		scopes = append(scopes, props{"label": "The class of calls above", "value": action.ScopeClass})
	}

	add("root", "Card", props{"child": "body"})
	column("body",
		text("title", bind("/card/title")),
		text("status", bind("/card/status")),
		text("details", bind("/card/details")),
		each("/card/facts", text("fact", bind("text"))),
		each("/card/can_approve", column("terms",
			add("arguments", "TextField", props{"label": "Arguments to approve (JSON)", "variant": "longText", "value": bind("/form/arguments")}),
			add("scope", "ChoicePicker", props{"label": "Approve for", "variant": "mutuallyExclusive", "options": scopes, "value": bind("/form/scope")}),
		)),
		each("/card/can_deny", add("reason", "TextField", props{"label": "Reason", "value": bind("/form/reason")})),
		add("buttons", "Row", props{"children": []string{
			each("/card/can_approve", button(approve, "Approve", "primary", props{"reason": bind("/form/reason"), "scope": bind("/form/scope"), "arguments": bind("/form/arguments")})),
			each("/card/can_deny", button(deny, "Deny", "default", props{"reason": bind("/form/reason")})),
		}}),
	)
	return list
}

// Click is the action that a renderer reports. The rest of what it says is of no use here.
type Click struct {
	Name      string `json:"name"`
	SurfaceID string `json:"surfaceId"`
	Context   struct {
		Reason    string         `json:"reason"`
		Scope     []string       `json:"scope"`
		Arguments jsontext.Value `json:"arguments"`
	} `json:"context"`
}

// Answer returns what the click says of the approval whose id is SurfaceID.
func (c Click) Answer() (answer door.Answer, err error) {
	answer.Reason = c.Context.Reason
	switch {
	case c.Name == deny:
		return answer, nil
	case c.Name != approve:
		return answer, chain.Errorf(chain.ErrInvalid, "a card has the actions approve and deny, and not %q", action.Shorten(c.Name, 40))
	case len(c.Context.Scope) > 1:
		return answer, chain.Errorf(chain.ErrInvalid, "choose one scope")
	case len(c.Context.Scope) == 1:
		answer.Scope = c.Context.Scope[0]
	}
	answer.Approved = true
	answer.Arguments, err = door.ReadEdit(c.Context.Arguments)
	return answer, err
}
