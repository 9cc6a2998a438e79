package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/config"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
	"actionplane/internal/trial"
)

type toolsView struct {
	Providers []provider
	Problems  config.Problems
	Accepts   bool
	// Open is the one tool whose definition is shown.
	Open string
}

type provider struct {
	registry.Status
	Offers []tool
}

type tool struct {
	*registry.Capability
	Description string
}

func (c *Console) tools(v *visit) error {
	catalog := c.chain.Registry.Catalog()
	offers := map[string][]tool{}
	for _, capability := range catalog.All() {
		definition, _ := rawjson.Split(capability.Definition)
		offers[capability.Provider] = append(offers[capability.Provider], tool{capability, definition.Text("description")})
	}
	view := toolsView{Problems: catalog.Problems, Accepts: chain.MayAccept(v.by), Open: v.r.URL.Query().Get("tool")}
	for _, status := range catalog.Status() {
		view.Providers = append(view.Providers, provider{status, offers[status.Name]})
		delete(offers, status.Name)
	}
	// What is left was cut from broader tools, under names of their own.
	for _, name := range slices.Sorted(maps.Keys(offers)) {
		view.Providers = append(view.Providers, provider{registry.Status{Name: name}, offers[name]})
	}
	return v.show(http.StatusOK, "tools", "Tools", view)
}

// accept binds to the definition whose diff was shown.
func (c *Console) accept(v *visit) error {
	query := v.r.URL.Query()
	if query.Get("hash") == "" {
		return invalid("a tool is accepted by the hash of its diff")
	}
	if _, err := c.chain.AcceptTools(v.by, query.Get("tool"), query.Get("hash")); err != nil {
		return err
	}
	return v.done(Root+"tools", "Accepted. Agents can call it.")
}

// seesRules is as narrow as the right to export the log, since one policy speaks of every tenant.
func seesRules(by action.Actor) bool {
	return by.Operator && by.Has(action.RoleAdmin, action.RoleAuditor)
}

type rulesView struct {
	config.Policy
	Version string
	Tools   []*registry.Capability
	Typed   url.Values
	// Verdict or Problem is what came of the call that was tried.
	Verdict *trial.Verdict
	Problem string
}

func (c *Console) rules(v *visit) error {
	if !seesRules(v.by) {
		return c.chain.Forbid(v.by, "reading the rules", errors.New("the rules concern every tenant: reading them needs the role admin or auditor, and a token made with --all-tenants"))
	}
	catalog := c.chain.Registry.Catalog()
	view := rulesView{Policy: catalog.Config.Policy, Version: catalog.Policy.Version(), Tools: catalog.All(), Typed: v.r.URL.Query()}
	status := http.StatusOK
	if v.r.Method == http.MethodPost {
		view.Typed = v.r.PostForm
		if verdict, err := v.try(catalog); err != nil {
			view.Problem, status = v.words(err), http.StatusUnprocessableEntity
		} else {
			view.Verdict = &verdict
		}
	}
	return v.show(status, "rules", "Rules", view)
}

// try decides a call that is never made. It touches no provider, and records nothing.
func (v *visit) try(catalog *registry.Catalog) (trial.Verdict, error) {
	call := trial.Case{
		Capability: v.field("tool"), Args: jsontext.Value(cmp.Or(v.field("arguments"), "{}")),
		Actor: trial.Actor{Name: v.field("agent"), User: v.field("user"), Tenant: v.field("tenant"), Roles: list(v.field("roles"))},
		Task:  trial.Task{Kind: v.field("kind"), Stage: v.field("stage")},
	}
	if typed := v.field("preview"); typed != "" {
		call.Preview = jsontext.Value(typed)
		if _, err := rawjson.Parse(call.Preview); err != nil {
			return trial.Verdict{}, invalid("the preview must be JSON: %v", err)
		}
	}
	for _, label := range []action.Label{action.Untrusted, action.Sensitive} {
		if v.field(string(label)) != "" {
			call.Task.Labels = append(call.Task.Labels, label)
		}
	}
	return trial.Try(catalog, call)
}

// list reads names that were typed with commas or spaces between them.
func list(typed string) []string { return strings.Fields(strings.ReplaceAll(typed, ",", " ")) }
