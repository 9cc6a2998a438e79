package policy

import (
	"fmt"
	"strconv"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/config"
)

// starterRule is a rule with the comment that StarterText puts above it.
type starterRule struct {
	comment string
	config.Rule
}

func starter(provider string) []starterRule {
	id, match := "starter/"+provider+"/", []string{provider + ".*"}
	return []starterRule{
		{"Reads, and work that can be undone, go ahead.", config.Rule{
			ID: id + "harmless", Match: match, Decision: action.Allow,
			When: config.Expr{Text: `capability.effect != "irreversible"`},
		}},
		{"Anything else waits for a person.", config.Rule{
			ID: id + "ask", Match: match, Decision: action.Ask,
			When:   config.Expr{Text: `capability.effect == "irreversible"`},
			Reason: "This tool may do something that cannot be undone, so a person must approve it.",
		}},
		{"Well-known credential files are out of reach. Templates such as .env.example are not.", config.Rule{
			ID: id + "credentials", Match: match, Decision: action.Deny,
			Reason: "The path is a well-known place for credentials. Ask the user for what you need from it.",
			Paths: []string{
				"**/.env", "**/.env.*.local",
				"**/.env.{local,dev,development,test,ci,qa,stage,staging,prod,production,secret,secrets,keys,bak,backup,old}",
				"**/.ssh/**", "**/id_{rsa,dsa,ecdsa,ed25519,ecdsa_sk,ed25519_sk}", "**/.gnupg/**",
				"**/.aws/**", "**/.azure/**", "**/.kube/config", "**/.docker/config.json",
				"**/.config/gcloud/**", "**/.config/gh/hosts.yml", "**/.config/git/credentials",
				"**/AppData/Roaming/{gcloud/**,GitHub CLI/hosts.yml}",
				"**/.git-credentials", "**/.netrc", "**/_netrc", "**/.npmrc", "**/.pypirc", "**/.pgpass", "**/.vault-token",
				"**/.cargo/credentials{,.toml}", "**/.gem/credentials", "**/.terraform.d/credentials.tfrc.json",
				"**/.claude/.credentials.json", "**/.codex/auth.json", "**/.gemini/oauth_creds.json",
			},
		}},
	}
}

// Starter is a first policy for one provider: it allows reads and reversible
// work, denies well-known credential files, and asks for the rest.
func Starter(provider string) []config.Rule {
	var rules []config.Rule
	for _, r := range starter(provider) {
		rules = append(rules, r.Rule)
	}
	return rules
}

// StarterText is Starter as a YAML list, not indented, to go under policy.rules.
func StarterText(provider string) string {
	var text strings.Builder
	for _, r := range starter(provider) {
		fmt.Fprintf(&text, "# %s\n- id: %q\n  match: %q\n", r.comment, r.ID, r.Match[0])
		if r.When.Text != "" {
			fmt.Fprintf(&text, "  when: '%s'\n", r.When.Text)
		}
		if r.Paths != nil {
			text.WriteString(wrappedList("  paths: [", r.Paths))
		}
		fmt.Fprintf(&text, "  decision: %s\n", strings.ToLower(string(r.Decision)))
		if r.Reason != "" {
			fmt.Fprintf(&text, "  reason: %s\n", r.Reason)
		}
	}
	return text.String()
}

// wrappedList writes a YAML flow list, several items to a line.
func wrappedList(opening string, items []string) string {
	const width = 110
	text, line := "", opening
	for i, item := range items {
		switch item = strconv.Quote(item); {
		case i == 0:
			line += item
		case len(line)+len(item) > width:
			text, line = text+line+",\n", "    "+item
		default:
			line += ", " + item
		}
	}
	return text + line + "]\n"
}
