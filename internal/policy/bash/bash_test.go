package bash_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"actionplane/internal/policy/bash"
)

func parse(t testing.TB, command string) []*bash.Part {
	t.Helper()
	parts, err := bash.Parse(command)
	if err != nil {
		t.Fatalf("%.80q: %v", command, err)
	}
	return parts
}

func pattern(t testing.TB, text string) bash.Pattern {
	t.Helper()
	compiled, err := bash.Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

// allowed reports whether each part is allowed by one of the patterns, which commas part.
func allowed(t testing.TB, patterns, command string) bool {
	return !slices.ContainsFunc(parse(t, command), func(p *bash.Part) bool {
		return !slices.ContainsFunc(strings.Split(patterns, ","), func(text string) bool { return pattern(t, text).Allows(p) })
	})
}

func finds(t testing.TB, text, command string) (answer bash.Answer) {
	for _, p := range parse(t, command) {
		answer = max(answer, pattern(t, text).Finds(p))
	}
	return answer
}

const readers = "cd,git diff,git grep,git status,head,ls,echo,cat,find,sed,sort,uniq,awk,printf,test,rg,env,sudo,xargs,bash,eval,read,set,./run.sh"

var plain = []string{
	"cd a && git diff | head -5", "git diff -- 'a;b'", `"git" 'diff'`, `g\it di""ff`, "git diff # ; rm x", "ls; ls &\nls || ! ls",
	"ls 2>/dev/null >&2 2>&1 &>/dev/null", "cat < a", "cat <<'EOF'\n$(rm x)\nEOF", "cat <<EOF\nrm x\nEOF", "cat <<< text",
	"(cd a; ls)", "{ ls; } 2>&1", "if test -d a; then ls a; else ls; fi", "for i in 1 2; do ls; done", "case a in a) ls;; esac", "time ls",
	`echo "$(git status)" $? $HOME`, "echo `ls`", "cat <(ls)", "ls *.go {a,b} ~/x $HOME/x \"$PWD/x\"", "LC_ALL=C ls", "env", "./run.sh a",
	"find . -name '*.go' -type f", "sed -n '10,20p;/a[0-9]\\/b/,+3p' a", "sed -e s/a/b/g a", "sort -rn a", "uniq -c a", "awk -F: '{print $1}' a",
	"git diff --output-indicator-new=x --stat src/*.go", "set -euo pipefail", "bash build.sh", "ls \\\n -l",
}

var doubtful = []string{
	"", "# nothing", "git", "git log", "git -C a diff", "./git diff", "/usr/bin/git diff", "GIT diff", "gi? diff", "git $X", "$G diff", "git diff $X",
	"git diff $(echo --output=x)", "cat \"$F\"", "echo $TOKEN", "cat <<EOF\n$TOKEN\nEOF", "cat <<< $TOKEN", "ls ~+", "ls ${HOME}x", "echo {$,}TOKEN",
	"ls; rm x", "ls $(rm x)", "echo `rm x`", "cat <(rm x)", "cat <<EOF\n$(rm x)\nEOF", "ls > >(rm x)", "case $(rm x) in a) ls;; esac", "for i in $(rm x); do ls; done",
	"PATH=. ls", "GIT_EXTERNAL_DIFF=x git diff", "LD_PRELOAD=x ls", "PATH=.; ls", "export PATH=.; ls", "for PATH in .; do ls; done", "ls {PATH}>/dev/null",
	"LANG=/tmp/x ls", "read PATH; ls", "printf -v PATH .; ls", "set -k; ls", "ls() { cat; }; ls", "eval ls", "bash -c ls", "echo ls | bash", "coproc ls",
	"echo $((x))", "echo $[x]", "echo ${x@P}", "echo ${a[x]}", "echo ${HOME:x}", "echo ${!HOME}", "((x))", "[[ x -eq 1 ]]", "let x", "test -v 'a[$(rm x)]'", "ls @($(rm x))",
	"ls > a", "ls >> a", "ls &> a", "ls >| a", "ls >& a", "ls <> a", "> a", "{ ls; } > a", "(ls) > a", "cat < /dev/tcp/localhost/1", "cat < $F", "ls 3<a >/dev/fd/3",
	"echo x 1<a >/dev/stdout", "echo x <a 1<&0 >/dev/stdout", "git diff --output=a", "git diff --outp a", "git diff --ext-diff", "git diff {--output=a,}", "git diff *",
	"git grep -Orm x", "find . -exec rm {} +", "find . -delete", "find . -fprint a", "sed -i s/a/b/ a", "sed -n 1p -i a", "sed 'w a'", "sed s/a/b/e", "sed -ne 1p -e '1e rm x'",
	"sed -f a", "sed --expression=wa", "sort -uo a", "sort --compress-program=rm", "uniq a b", "awk 'BEGIN{system(\"rm x\")}'", "rg --pre rm x",
	"env rm x", "sudo ls", "ls | xargs cat", "cd a && ./run.sh", "cd - && ls", "for i in 1 2; do cd ..; done; ls",
	"ls; (", "ls \r# ; rm x", "ls \x00", "ls \xff", "ls # \\\nrm x", "cat <<EOF\nEO\\\nF\nrm x\nEOF", "cat <<$'E'\nE\nrm x\n$E", "echo `echo '`; rm x; `'`",
}

func TestAllowIsNarrow(t *testing.T) {
	for _, command := range plain {
		if !allowed(t, readers, command) {
			t.Errorf("%q is not allowed", command)
		}
	}
	for _, command := range doubtful {
		if allowed(t, readers, command) {
			t.Errorf("%q is allowed", command)
		}
	}
}

func TestAPatternCanSpellOutWhatIsRisky(t *testing.T) {
	for _, c := range []struct {
		pattern, command string
		want             bool
	}{
		{"sudo systemctl restart", "sudo systemctl restart web", true},
		{"timeout 60 go test", "timeout 60 go test ./...", true},
		{"timeout 60 go test", "timeout 60 go test -exec rm ./...", false},
		{"sed -i", "sed -i s/a/b/ a", true},
		{"sed -i", "sed -i 's/a/b/w c' a", false},
		{"git", "git -c core.pager=rm log", false},
		{"~/bin/x", "$HOME/bin/x", true},
		{"~/bin/x", "'~/bin/x'", false},
	} {
		if got := allowed(t, c.pattern, c.command); got != c.want {
			t.Errorf("%q allows %q: %t", c.pattern, c.command, got)
		}
	}
}

var pushes = []string{
	"git push", "ls && git push origin main", `"git" 'pu'sh`, `g\it pu\sh`, `$'\x67it' $'pus\150'`, "git $'push\\0x'", "{git,push}", "git {push,}", "{,} git push",
	"/usr/bin/git push", "$BIN/git push", "GIT push", "git -C x push", "git -c a=b --no-pager push", "git --git-dir x push", "A=b git push", "gi\\\nt push",
	"env -i A=b git push", "env -u A git push", "sudo -u root git push", "sudo --user root -- git push", "command git push", "exec git push", "nohup git push &",
	"time git push", "/usr/bin/time -f %e git push", "timeout -k 1 5 git push", "timeout --signal KILL 5 git push", "nice -n 5 git push", "nice -5 sudo env git push",
	"ls | xargs -n1 -I {} git push {}", `find . -exec git push \;`, "find . -exec ls {} + -execdir git push {} +", "env -S 'git push'", "watch 'git push'",
	"bash -c 'git push'", `sh -ec "ls; git push"`, `bash -o pipefail -c 'bash -c "git push"'`, "su root -c 'git push'", "eval git push", `eval "git push $X"`,
	"bash <<EOF\ngit push\nEOF", "sh <<'EOF'\ngit push\nEOF", "bash <<< 'git push'", "trap 'git push' EXIT", "alias p='git push'",
	"echo $(git push)", "echo `git push`", "cat <(git push)", "cat <<EOF\n$(git push)\nEOF", "x=$(git push)", "export x=$(git push)", "echo ${x:-$(git push)}",
	"echo $(( $(git push) ))", "[[ $(git push) ]]", "ls > $(git push)", "{ ls; } > $(git push)", "f() { git push; }", "while true; do git push; done",
	"for i in $(git push); do ls; done", "case a in $(git push)) ;; esac", "if ls; then ls; elif ls; then ls; else git push; fi", "coproc git push", "git push\n(",
	"cat <<EOF; git push\ntext\nEOF", "ls \r# ; git push", "ls # \\\ngit push",
}

func TestDenyIsWide(t *testing.T) {
	for want, commands := range map[bash.Answer][]string{
		bash.Yes: pushes,
		bash.Perhaps: {
			"$X", "git $X", `git "$X"`, `"$G" push`, "git${IFS}push", "git pus?", "/usr/bin/gi* push", "$(echo git) push", `eval "$X"`, `bash -c "$X"`, "echo x | sh",
			"bash -s x", "source <(ls)", "echo push | xargs git", "git -c alias.p=push p", "sudo $X", "sudo -i", "echo ${x@P}", "ls (",
			"ls | xargs -I{} {} push", "ls | xargs -I % git %", "ls | xargs sh -c", `find . -exec {} push \;`, "ls | xargs env", "cat <<EOF\nEO\\\nF\ngit push\nEOF",
		},
		bash.No: {
			"git status", "git stash push", "git commit -m push", "echo git push", "echo 'git push'", "git pushy", "legit push", "git log $X", "cat <<'EOF'\ngit push\nEOF",
			"cat <<EOF\ngit push\nEOF", "# git push", "sudo -n echo git push", "timeout 5 echo git push", "command -v git push", `"$PYTHON" a.py`, "$VENV/bin/python a.py",
			"bash build.sh", "echo $((i + 1))", "ls | xargs grep push", "[ -d a ]",
		},
	} {
		for _, command := range commands {
			if got := finds(t, "git push", command); got != want {
				t.Errorf("%q: got %d, want %d", command, got, want)
			}
		}
	}
}

func TestOptionsOfADenyMayBeAnywhere(t *testing.T) {
	for _, c := range []struct {
		pattern, command string
		want             bash.Answer
	}{
		{"rm -rf", "rm -fr a", bash.Yes},
		{"rm -rf", "rm a -r -vf", bash.Yes},
		{"rm -rf", "rm -r a", bash.No},
		{"git push --force", "git push origin main --forc", bash.Yes},
		{"git push --force", "git push --force-with-lease", bash.No},
		{"git push --force", "git push origin $B", bash.Perhaps},
		{"git push --force", "git push origin a$B", bash.Perhaps},
		{"find -delete", "find . -delete", bash.Yes},
		{"cargo publish", "cargo +nightly publish", bash.Yes},
	} {
		if got := finds(t, c.pattern, c.command); got != c.want {
			t.Errorf("%q in %q: got %d, want %d", c.pattern, c.command, got, c.want)
		}
	}
}

func TestClassIsNeverAnInterpreterOrAWrapper(t *testing.T) {
	for command, want := range map[string]string{
		"git diff HEAD": "git diff", "go test ./...": "go test", "npm run lint -- -q": "npm run lint", "make 'a b'": "make 'a b'", "python -m pytest a": "python -m pytest",
		"ls -l": "ls", "python a.py": "", "bash a.sh": "", "sudo ls": "", "rm a": "", "git push": "", "git reset --hard": "", "make": "", "make -j4": "",
		"git diff > a": "", "git diff --output=a": "", "deploy staging": "",
	} {
		if got := parse(t, command)[0].Class(); got != want {
			t.Errorf("%q: got %q, want %q", command, got, want)
		}
	}
}

func TestBadPatternsAreRefused(t *testing.T) {
	for _, text := range []string{"", " ", "git *", "git diff:*", "git {a,b}", "git $X", "a && b", "a | b", "ls > a", "'a", "A=b ls", "git push, rm"} {
		if _, err := bash.Compile(text); err == nil {
			t.Errorf("%q compiles", text)
		}
	}
}

func TestLimits(t *testing.T) {
	if _, err := bash.Parse(strings.Repeat("x", bash.MaxSize+1)); !errors.Is(err, bash.ErrSize) {
		t.Errorf("a long command: %v", err)
	}
	for _, command := range []string{
		strings.Repeat("a;", 10_001), strings.Repeat("a&&", 50_000) + "a", strings.Repeat("$(", 2000) + strings.Repeat(")", 2000), strings.Repeat("eval ", 20) + "a",
		strings.Repeat("sudo ", 100) + "a", "env " + strings.Repeat("-S ", 80_000), "a " + strings.Repeat("{1..200} ", 1000), "echo $((" + strings.Repeat("1+", 100_000) + "1))",
		"{ " + strings.Repeat("a;", 5000) + "} " + strings.Repeat("<a ", 5000),
	} {
		if _, err := bash.Parse(command); !errors.Is(err, bash.ErrComplex) {
			t.Errorf("%.30q: %v", command, err)
		}
	}
	parse(t, "for i in {1..99999999}; do ls; done")
	parse(t, "cat <<'EOF' > a\n"+strings.Repeat("a line of text\n", 15_000)+"EOF")
}

// Whatever the text, parsing ends, and what one pattern allows another does not find.
func FuzzParse(f *testing.F) {
	for _, command := range slices.Concat(plain, doubtful, pushes) {
		f.Add(command)
	}
	ls, push := pattern(f, "ls"), pattern(f, "git push")
	f.Fuzz(func(t *testing.T, command string) {
		parts, err := bash.Parse(command)
		if err == nil && len(parts) == 0 {
			t.Fatal("no parts")
		}
		for _, p := range parts {
			if ls.Allows(p) && (ls.Finds(p) != bash.Yes || push.Finds(p) != bash.No) {
				t.Errorf("%q is allowed as ls, and is not only ls", p.Text)
			}
			if class := p.Class(); class != "" && !strings.ContainsFunc(class, func(r rune) bool { return r < ' ' }) && !pattern(t, class).Allows(p) {
				t.Errorf("%q is not in its class %q", p.Text, class)
			}
		}
		if quoted, err := bash.Parse("git push " + bash.Join([]string{command})); err == nil && push.Finds(quoted[0]) != bash.Yes {
			t.Errorf("a quoted word hides its command")
		}
	})
}
