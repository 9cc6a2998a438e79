package identity

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strings"
	"unicode"

	"actionplane/internal/action"
)

// Spec describes the holder of a new token.
type Spec struct {
	Name string `json:"name"`
	// Roles has one or more of the plane's roles, and any others for rules to test.
	Roles        []string `json:"roles"`
	Tenant       string   `json:"tenant,omitempty"`
	User         string   `json:"user,omitempty"`
	AgentVersion string   `json:"agent_version,omitempty"`
	// AllTenants lets a person's token reach every tenant, and the plane itself.
	AllTenants bool `json:"all_tenants,omitempty"`
}

// InvalidError is a request that makes no sense.
type InvalidError struct{ Message string }

func (e *InvalidError) Error() string { return e.Message }

var (
	// staffRoles cannot go with the role agent. On an agent, developer and user are free roles.
	staffRoles = []string{action.RoleApprover, action.RoleViewer, action.RoleAuditor, action.RoleAdmin}
	planeRoles = slices.Concat([]string{action.RoleAgent}, staffRoles, []string{action.RoleDeveloper, action.RoleUser})
)

// Actor returns the actor that the spec describes, as yet with no credential.
func (s Spec) Actor() (action.Actor, error) {
	actor := action.Actor{
		Name: s.Name, User: s.User, Version: s.AgentVersion, Tenant: cmp.Or(s.Tenant, action.DefaultTenant),
		Roles: slices.Compact(slices.Sorted(slices.Values(s.Roles))), Operator: s.AllTenants,
	}
	invalid := func(format string, args ...any) (action.Actor, error) {
		return action.Actor{}, &InvalidError{fmt.Sprintf(format, args...)}
	}
	for _, text := range append([]string{s.Name, s.User, s.AgentVersion, s.Tenant}, s.Roles...) {
		if len(text) > 200 || text != strings.TrimSpace(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return invalid("%q cannot be a name: use up to 200 bytes of printable text, with no space at either end", action.Shorten(text, 40))
		}
	}
	agent := actor.Has(action.RoleAgent)
	switch {
	case s.Name == "":
		return invalid("a token needs a name")
	case s.Name == operatorName || s.Name == localAgentName:
		return invalid("the name %q is the plane's own: choose another", s.Name)
	case !actor.Has(planeRoles...):
		return invalid("a token needs one of the roles %s", strings.Join(planeRoles, ", "))
	case agent && (s.AllTenants || actor.Has(staffRoles...)):
		return invalid("an agent's token belongs to one tenant and cannot approve, view, audit or administer: make a second token for the person")
	case actor.EndUser() && s.AllTenants:
		return invalid("an end user's token belongs to one tenant")
	case actor.Has(action.RoleCompensation):
		return invalid("the role %s is the plane's own", action.RoleCompensation)
	case !agent && s.AgentVersion != "":
		return invalid("only an agent's token has an agent version")
	case agent:
		actor.Agent = s.Name
	default:
		actor.User = cmp.Or(s.User, s.Name)
	}
	return actor, nil
}

// local is the credential of whoever can read the data folder, or runs inside
// the plane's own process. It cannot expire or be revoked.
const local = "local"

const (
	operatorName   = "local-operator"
	localAgentName = "local-agent"
)

func osUser() string {
	current, err := user.Current()
	if err != nil {
		return ""
	}
	return current.Username
}

// Operator is the person who owns the data folder.
func Operator() action.Actor {
	return Local(action.Actor{
		Name: operatorName, User: osUser(), Tenant: action.DefaultTenant, Operator: true,
		Roles: []string{action.RoleAdmin, action.RoleApprover, action.RoleAuditor},
	})
}

// LocalAgent is any agent that the operator starts on stdio without a token.
func LocalAgent() action.Actor {
	return Local(action.Actor{
		Name: localAgentName, Agent: localAgentName, User: osUser(), Tenant: action.DefaultTenant,
		Roles: []string{action.RoleAgent},
	})
}

// Local vouches for an actor that has no token.
func Local(actor action.Actor) action.Actor {
	actor.Credential = local
	return actor
}

// Issue returns a token for a local actor that lasts as long as this process.
func (d *Directory) Issue(actor action.Actor) string {
	token := &Token{ID: local, Actor: actor}
	var value string
	value, token.digest = newValue()
	d.put(token)
	return value
}

// IsLocal reports whether an actor came by Local, not by a stored token.
func IsLocal(actor action.Actor) bool { return actor.Credential == local }
