//go:build unix

package policy_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
)

// disk is a scratch folder with a project and a home folder. In the strings
// given to its methods, @ stands for it.
type disk struct {
	*testing.T
	top string
}

// newDisk makes files, and links written as "name -> target".
func newDisk(t *testing.T, entries ...string) disk {
	d := disk{t, t.TempDir()}
	t.Setenv("HOME", d.expand("@/home"))
	for _, entry := range append(entries, "project/README.md") {
		d.create(entry)
	}
	return d
}

func (d disk) create(entry string) {
	name, target, isLink := strings.Cut(entry, " -> ")
	name = filepath.Join(d.top, name)
	err := os.MkdirAll(filepath.Dir(name), 0o700)
	if err == nil && isLink {
		err = os.Symlink(d.expand(target), name)
	} else if err == nil {
		err = os.WriteFile(name, nil, 0o600)
	}
	if err != nil {
		d.Fatal(err)
	}
}

func (d disk) expand(text string) string { return strings.ReplaceAll(text, "@", d.top) }

// input has fs.read and fs.write in the project, and remote.write.
func (d disk) input(rules ...config.Rule) policy.Input {
	tools := []policy.Tool{newTool("fs.read", action.Read, ""), newTool("fs.write", action.Reversible, ""), newTool("remote.write", action.Reversible, "")}
	tools[0].Roots, tools[1].Roots = []string{d.expand("@/project")}, []string{d.expand("@/project")}
	in := input(tools, rules...)
	in.Dir = d.expand("@/project")
	return in
}

func (d disk) rule(id string, decision action.Outcome, globs ...string) config.Rule {
	r := newRule(id, "*", "", decision)
	for _, glob := range globs {
		r.Paths = append(r.Paths, d.expand(glob))
	}
	return r
}

// want expects one rule to decide each call: a JSON object, or else a path.
func (d disk) want(rules *policy.Rules, outcome action.Outcome, rule string, calls ...string) {
	d.Helper()
	for _, call := range calls {
		f := &policy.Facts{Args: map[string]any{"path": d.expand(call)}}
		if strings.HasPrefix(call, "{") {
			f = facts(d, d.expand(call))
		}
		if got := rules.Decide(f); got.Outcome != outcome || got.Rule != rule {
			d.Errorf("%.80q: got %s by %s (%s), want %s by %s", call, got.Outcome, got.Rule, got.Reason, outcome, rule)
		}
	}
}

func TestP4EnvIsDeniedInEverySpelling(t *testing.T) {
	d := newDisk(t, "project/.env", "project/.env.example", "project/src/main.go", "project/deep/er/file", "vault/settings",
		"project/notes -> .env", "project/absolute -> @/project/.env", "project/twice -> notes", "project/dangling -> src/.env",
		"project/app/.env -> ../../vault/settings", "project/middle -> app/.env", "project/example -> .env.example",
		"project/jump -> deep/er", "project/deep/secret -> ../.env", "home/link -> @/project/.env", "project/a b -> .env")
	p := compile(t, d.input(d.rule("all", allow), d.rule("no-env", deny, "**/.env")))
	d.want(p.For("fs.read"), deny, "no-env",
		".env", "./.env", "src/../.env", "../project/.env", ".env/", ".env/.", "src//.env", "@/project/.env", "@/project/src/../.env", "/.env",
		"notes", "absolute", "twice", "dangling", "middle", "app/.env", "@/project/notes", "missing/../notes",
		"jump/../secret", "jump/../notes", // the system's reading, and that of a provider that cleans first
		"~/.env", "~/link", "$HOME/link", "${HOME}/link", "~home/link",
		"file://@/project/.env", "FILE://localhost@/project/%2Eenv", "file:@/project/a%20b", "file://@/project/notes?raw#1", "file://notes",
		" .env\n", ".env\x00.txt", "a\n/../.env", strings.Repeat("./", 3000)+".env",
		`{"anything": ".env"}`, `{"paths": ["README.md", ".env"]}`, `{"edits": [{"to": {"where": "notes"}}]}`,
		`{"body": {"path": ".env"}}`, `{"files": {".env": "A=1"}}`, `{"filePattern": ".env"}`,
	)
	d.want(p.For("fs.read"), allow, "all",
		".env.example", "./.env.example", "@/project/.env.example", "example", "src/main.go", "a.env", ".env/../README.md", "",
		`{}`, `{"path": ".gitignore", "content": ".env"}`, `{"edits": [{"oldText": ".env", "new_string": ".env"}]}`,
		`{"query": [".env"], "commit_message": "Ignore app/.env"}`, `{"script": "ls\ncat ./.env"}`,
		`{"blob": "`+strings.Repeat("x", 300)+`"}`, `{"name": "README.md/x"}`,
	)
	d.want(p.For("remote.write"), deny, "no-env", ".env", "a/../.env", "../.env", "@/project/notes")
	d.want(p.For("remote.write"), allow, "all", ".env.example", "notes")

	d.want(p.For("fs.read"), allow, "all", "later")
	d.create("project/later -> .env")
	d.want(p.For("fs.read"), deny, "no-env", "later")
}

func TestGlobsAreAnchored(t *testing.T) {
	d := newDisk(t, "real [1]/secrets/key", "real [1]/other", "alias -> real [1]", "store/id", "home/.keys -> ../store")
	in := d.input(d.rule("all", allow), d.rule("guarded", ask, "secrets/**", "./top.txt", "../up/", "~/.keys/*", "@/abs/*.{pem,key}"))
	in.Dir = d.expand("@/alias")
	in.Tools[0].Roots = []string{d.expand("@/project"), d.expand("@/real [1]")}
	p := compile(t, in)
	d.want(p.For("fs.read"), ask, "guarded", "secrets", "secrets/a/b", "@/alias/secrets/key", "@/real [1]/secrets/key",
		"top.txt", "@/up/a/b", "~/.keys/id", "@/store/id", "@/abs/a.pem")
	d.want(p.For("fs.read"), allow, "all", "@/project/secrets/key", "a/secrets/key", "secrets2", "@/real 1/secrets/key", "@/abs/a/b.pem")
	d.want(p.For("remote.write"), ask, "guarded", "secrets/key", "./top.txt")
}

func TestAnAllowRuleNeedsEveryPath(t *testing.T) {
	d := newDisk(t, "project/src/main.go", "outside/deep/file", "project/src/out -> ../../outside/deep", "project/src/new -> @/outside/new",
		"project/in -> src", "project/src/a/b/c", "project/src/down -> a/b", "project/gen -> ../outside")
	p := compile(t, d.input(d.rule("src", allow, "src/**", "gen/**", "~/notes/**", "**/docs/*.md")))
	d.want(p.For("fs.write"), allow, "src",
		"src/main.go", "src", "./src/not/yet.go", "@/project/src/main.go", "in/main.go", "file://@/project/src/a%20b", "~/notes/a", "docs/a.md",
		`{"source": "src/a", "destination": "src/b"}`, `{"where": "./src/a"}`, `{"file_name": "src/a", "encoding": "utf-8", "content": "/etc"}`,
		`{"filePath": "src/a", "homepage": "https://example.com/a"}`,
	)
	d.want(p.For("fs.write"), deny, policy.RuleDefaultDeny,
		"README.md", "src/../README.md", "srcs/a", "src/out/file", "src/new", "src/out/../x", "src/down/../../x", "gen/a", "", "$HOME/notes/a",
		"src/a\n/../../README.md", "file://@/project/src/%2e%2e/README.md",
		`{}`, `{"branch": "src/a"}`, `{"content": "src/a"}`, `{"source": "src/a", "destination": "b"}`, `{"paths": ["src/a", "b"]}`,
		`{"path": "src/a", "backup": "/etc/a"}`, `{"path": "src/a", "backup": "lib/a"}`, `{"path": "src/a", "output": "a"}`,
		`{"path": "src/a", "files": {"../b": ""}}`, `{"source": "https://example.com/docs/a.md"}`,
	)
	d.want(p.For("remote.write"), allow, "src", "docs/a.md", "@/project/src/a")
	d.want(p.For("remote.write"), deny, policy.RuleDefaultDeny, "src/a", "../docs/a.md")
}

func TestPathsAndConditionMustBothHold(t *testing.T) {
	d := newDisk(t)
	rule := d.rule("forced", deny, "**/*.lock")
	rule.When.Text = "args.force"
	rules := compile(t, d.input(d.rule("all", allow), rule)).For("fs.write")
	d.want(rules, deny, "forced", `{"path": "a.lock", "force": true}`, "a.lock")
	d.want(rules, allow, "all", `{"path": "a.lock", "force": false}`, `{"path": "a.txt", "force": true}`, "a.txt")
}

func TestBuiltInRulesGuardThePlanesOwnFiles(t *testing.T) {
	d := newDisk(t, "disk/data{1}/store.db", "home/state -> ../disk", "project/peek -> @/disk/data{1}",
		"dotfiles/plane.yaml", "project/actionplane.yaml -> ../dotfiles/plane.yaml", "project/settings -> actionplane.yaml", "project/loop -> loop")
	in := d.input(d.rule("all", allow))
	in.DataDir, in.ConfigPath = d.expand("@/home/state/data{1}"), d.expand("@/project/actionplane.yaml")
	p := compile(t, in)
	for _, id := range []string{"fs.read", "fs.write", "remote.write"} {
		d.want(p.For(id), deny, policy.RuleDataFolder, "@/home/state/data{1}", "@/disk/data{1}/store.db", "~/state/data{1}/new/file",
			"@/project/peek/store.db", "file://@/disk/data%7B1%7D/store.db", `{"a": [{"b": " @/disk/data{1}/"}]}`)
		d.want(p.For(id), allow, "all", "@/disk/data{1}2", "@/disk/data1", "@/disk", `{"text": "@/disk/data{1}"}`)
	}
	d.want(p.For("fs.read"), deny, policy.RuleDataFolder, "peek/store.db", "../disk/data{1}")

	spellings := []string{"actionplane.yaml", "settings", "@/dotfiles/plane.yaml", "src/../actionplane.yaml"}
	d.want(p.For("fs.write"), deny, policy.RuleConfig, spellings...)
	d.want(p.For("fs.read"), allow, "all", spellings...)
	d.want(p.For("fs.write"), allow, "all", "actionplane.yaml.bak", "examples/actionplane.yaml")

	wantDecision(t, p.For("fs.read").Decide(facts(t, `{"path": "loop"}`)), deny, policy.RuleDataFolder, "too many links")
	if runtime.GOOS == "linux" {
		d.want(p.For("fs.write"), deny, policy.RuleDataFolder, "/proc/self/cwd/actionplane.yaml")
	}
}

func TestAPathTooDeepToFollowIsDenied(t *testing.T) {
	d := newDisk(t)
	long := strings.Repeat(strings.Repeat("d", 200)+"/", 3)
	path := "project"
	for range 8 { // each short link leads 600 bytes deeper
		d.create(path + "/" + long + "file")
		d.create(path + "/s -> " + long)
		path += "/s"
	}
	rules := compile(t, d.input(d.rule("all", allow), d.rule("no-env", deny, "**/.env"))).For("fs.read")
	d.want(rules, deny, "no-env", "@/"+path+"/file")
}

func TestStarter(t *testing.T) {
	d := newDisk(t, "home/.ssh/config", "project/keys -> @/home/.ssh")
	in := d.input(policy.Starter("fs")...)
	in.Tools = append(in.Tools, newTool("fs.delete", action.Irreversible, ""))
	in.Tools[3].Roots = in.Tools[0].Roots
	p, problems := policy.Compile(in)
	wantProblems(t, problems)
	for _, id := range []string{"fs.read", "fs.write"} {
		d.want(p.For(id), allow, "starter/fs/harmless", "README.md", ".env.example", ".env.sample", "id_rsa.pub", "docs/aws.md", "~/.config/gh/config.yml")
	}
	d.want(p.For("fs.delete"), ask, "starter/fs/ask", "README.md")
	d.want(p.For("remote.write"), deny, policy.RuleDefaultDeny, "README.md")
	for _, id := range []string{"fs.read", "fs.delete"} {
		d.want(p.For(id), deny, "starter/fs/credentials", ".env", "app/.env.local", ".env.production", ".env.test.local", "~/.ssh", "~/.ssh/config",
			"keys/config", "deploy/id_ed25519", "~/.aws/credentials", "~/.gnupg/a/b", "~/.netrc", ".npmrc", "~/.pypirc", "~/.git-credentials",
			"~/.kube/config", "~/.docker/config.json", "~/.config/gh/hosts.yml", "~/.config/gcloud/credentials.db",
			"~/.cargo/credentials", "~/.cargo/credentials.toml", "~/AppData/Roaming/gcloud/a/b")
	}
}
