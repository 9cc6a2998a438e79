package egress

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/audit"
)

const (
	// maxRecorded is how many different refusals are recorded from one action's start to the next.
	maxRecorded = 32
	// maxTold is how many of them an action's result tells of.
	maxTold = 5
	maxText = 256
)

const errUnrecorded refusal = "the audit log cannot be written, and nothing goes out unrecorded"

// target is what a sandbox asks for. The protocol is a rule's, or dns or ingress.
type target struct {
	protocol, host string
	port           int
	method, path   string
}

// shown returns the target with what the sandbox chose made fit for a log and for a model.
func (g *Gate) shown(to target) target {
	for _, text := range []*string{&to.host, &to.method, &to.path} {
		quoted := strconv.QuoteToASCII(action.Shorten(g.rules.vault.MaskText(*text), maxText))
		*text = quoted[1 : len(quoted)-1]
	}
	return to
}

// authority is the host, with the port unless that goes without saying.
func (t target) authority() string {
	if t.port == 0 || t.port == 443 && t.protocol == "https" || t.port == 80 && t.protocol == "http" {
		return t.host
	}
	return net.JoinHostPort(t.host, strconv.Itoa(t.port))
}

func (t target) String() string {
	if t.protocol == "dns" {
		return "looking up " + t.host
	}
	return strings.TrimSpace(t.method + " " + t.protocol + "://" + t.authority() + t.path)
}

// write records an event under the newest of passes, and names the others.
func (g *Gate) write(passes []*Pass, to target, detail map[string]string) error {
	event := audit.Event{Kind: audit.KindConnection, Tenant: g.tenant, Detail: detail}
	detail["sandbox"], detail["protocol"], detail["host"], detail["method"], detail["path"] = g.sandbox, to.protocol, to.host, to.method, to.path
	if to.port != 0 {
		detail["port"] = strconv.Itoa(to.port)
	}
	if last := len(passes) - 1; last >= 0 {
		a := passes[last].action
		if detail["action_id"], detail["task_id"] = a.ID, a.TaskID; a.Actor.Name != "" {
			event.By = &a.Actor
		}
		detail["also_running"] = strings.Join(actionIDs(passes[:last]), ",")
	}
	maps.DeleteFunc(detail, func(_, value string) bool { return value == "" })
	if g.rules.record(event) != nil {
		return errUnrecorded
	}
	return nil
}

func actionIDs(passes []*Pass) []string {
	ids := make([]string, len(passes))
	for i, p := range passes {
		ids[i] = p.action.ID
	}
	return ids
}

// record must succeed before anything is sent to a target.
func (f *flow) record(to target, address netip.Addr) error {
	detail := map[string]string{"outcome": "allowed", "rule": f.rule.Pos.String()}
	if address.IsValid() {
		added := slices.Sorted(maps.Keys(f.rule.Headers))
		if f.rule.Identity != nil {
			added = append(added, f.rule.Identity.Header)
		}
		detail["address"], detail["added"] = address.String(), strings.Join(added, ",")
	}
	return f.gate.write(f.passes, f.gate.shown(to), detail)
}

// refuse tells the running actions and the log of a refusal, and returns its text.
func (g *Gate) refuse(to target, why error) string {
	to = g.shown(to)
	text := to.String() + ": " + why.Error()
	g.mu.Lock()
	passes := g.passes
	for _, p := range passes {
		if len(p.refused) < maxTold && !slices.Contains(p.refused, text) {
			p.refused = append(p.refused, text)
		}
	}
	fresh := !g.closed && len(g.refusals) < maxRecorded && !slices.Contains(g.refusals, text)
	if fresh {
		g.refusals = append(g.refusals, text)
	} else if !g.closed && (to.protocol != "dns" || len(g.refusals) == maxRecorded) { // resolvers ask several times
		g.unrecorded++
	}
	g.mu.Unlock()
	if fresh {
		_ = g.write(passes, to, map[string]string{"outcome": "refused", "reason": why.Error()}) // it is refused either way
	}
	return text
}

// recordExcess sums up the refusals that had no record of their own.
func (g *Gate) recordExcess(passes []*Pass, count int) {
	if count > 0 {
		_ = g.write(passes, target{}, map[string]string{"outcome": "refused", "reason": strconv.Itoa(count) + " more, repeated or past the limit"})
	}
}
