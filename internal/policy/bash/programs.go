package bash

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// hasOption reports whether a word is one of some options: a letter in a cluster, a
// long option or its abbreviation, or a word with one dash.
func hasOption(w word, options string) bool {
	if !w.isOption() {
		return false
	}
	name, _, _ := strings.Cut(w.text, "=")
	long := strings.HasPrefix(name, "--")
	for option := range strings.FieldsSeq(options) {
		switch {
		case len(option) == 2 && !long && strings.Contains(name[1:], option[1:]),
			long && len(name) > 2 && strings.HasPrefix(option, name),
			name == option || name == "-"+option && len(option) > 2:
			return true
		}
	}
	return false
}

// riskyOptions has the options by which a program that mostly reads writes a file or runs another.
func riskyOptions(name string) string {
	switch name {
	case "git":
		return "--output --ext-diff --exec --extcmd --upload-pack --receive-pack --open-files-in-pager --config --config-env --exec-path --template"
	case "find":
		return findRuns + " -delete -fprint -fprint0 -fprintf -fls"
	case "fd":
		return "-x -X --exec --exec-batch"
	case "rg":
		return "-z --pre --hostname-bin --search-zip"
	case "sort":
		return "-o -T --output --compress-program --temporary-directory --files0-from"
	case "tree":
		return "-o -R"
	case "base64":
		return "-o --output"
	case "file":
		return "-C --compile"
	case "date":
		return "-s --set"
	case "less":
		return "-o -O -k --log-file --LOG-FILE --lesskey-file --lesskey-src --lesskey-content"
	case "man":
		return "-P -H -C --pager --html --config-file"
	case "tar":
		return "-I -F --to-command --checkpoint-action --use-compress-program --info-script --new-volume-script --rsh-command"
	case "yq":
		return "-i -s --inplace --in-place --split-exp"
	case "go":
		return "-exec -toolexec -vettool -ldflags -overlay"
	case "make":
		return "-E --eval"
	case "printf", "test", "[":
		return "-v"
	case "wait":
		return "-p"
	}
	return ""
}

// risky gives the index of the last word by which a program would write or run
// something, or 0. One past the end means that no pattern can spell it out.
func risky(run []word) (index int, why string) {
	name := program(run[0].text)
	last := func(risks func(i int, w word) bool) int {
		for i := len(run) - 1; i > 0; i-- {
			if run[i].mayBeOption() || risks(i, run[i]) {
				return i
			}
		}
		return 0
	}
	switch options := riskyOptions(name); {
	case among(name, "alias enable getopts hash mapfile read readarray unset declare typeset local export readonly let compgen fc"):
		return len(run), name + " can change what later commands mean"
	case among(name, "set shopt"):
		index = last(func(_ int, w word) bool { return !among(w.text, "-e -u -x -o -eu -ex -eux -eo -euo -euxo pipefail") })
	case among(name, "uniq xxd"): // the second operand is written
		if files := operands(run); len(files) > 1 || len(files) == 1 && !files[0].literal() {
			index = len(run) - 1
		}
	case name == "sed":
		script := slices.IndexFunc(run[1:], func(w word) bool { return !w.isOption() }) + 1
		index = last(func(i int, w word) bool {
			if i == script || hasOption(run[i-1], "-e") {
				return !w.literal() || !printingScript().MatchString(w.text)
			}
			return w.isOption() && !w.is("--quiet") && strings.Trim(strings.TrimSuffix(w.text[1:], "e"), "nErsuz") != ""
		})
	case among(name, "awk gawk mawk"):
		index = last(func(_ int, w word) bool {
			return w.isOption() && !strings.HasPrefix(w.text, "-F") && !w.is("-v") || strings.ContainsAny(w.text, "|>@\\") ||
				slices.ContainsFunc([]string{"system", "getline", "ENVIRON", "ARGV"}, func(name string) bool { return strings.Contains(w.text, name) })
		})
	case name == "git":
		sub := subcommand(run)
		if sub < len(run) {
			options += map[string]string{"grep": " -O", "rebase": " -x", "difftool": " -x", "clone": " -c -u", "archive": " -o"}[run[sub].text]
		}
		index = last(func(i int, w word) bool { return hasOption(w, options) || i < sub && w.is("-c") })
	case name == "make":
		index = last(func(_ int, w word) bool { return hasOption(w, options) || isAssignment(w.text) })
	case options != "":
		index = last(func(_ int, w word) bool { return hasOption(w, options) })
	}
	if index == 0 {
		return 0, ""
	}
	return index, "the word " + Join([]string{run[index].text}) + " may make " + name + " write or run something"
}

// printingScript matches the scripts of sed that only print, drop and replace. A
// bracket holds nothing on which two seds could disagree.
var printingScript = sync.OnceValue(func() *regexp.Regexp {
	const (
		text    = `(?:[^/\\\[\n]|\\[^\nc]|\[\^?[^\]/\\\[\n^][^\]/\\\[\n]*\])*`
		address = `(?:\+?\d+|\$|/` + text + `/)`
		command = ` *(?:` + address + `(?:,` + address + `)?)? *!?(?:[pdq=]|s/` + text + `/` + text + `/[gpI\d]*) *`
	)
	return regexp.MustCompile(`^` + command + `(?:;` + command + `)*;?$`)
})

// subcommand is the index of git's subcommand, or one past the end.
func subcommand(run []word) int {
	i := 1
	for ; i < len(run) && run[i].isOption(); i++ {
		if among(run[i].text, "-C -c --git-dir --work-tree --namespace --config-env") {
			i++
		}
	}
	return min(i, len(run))
}

// onlyReads reports whether a program leaves the files that it names as they are,
// given that none of its words is risky.
func onlyReads(run []word) bool {
	switch name := program(run[0].text); name {
	case "git":
		sub := subcommand(run)
		return sub < len(run) && among(run[sub].text, "add blame commit diff grep log ls-files show status")
	default:
		return among(name, `[ actionplane awk base64 basename cat cd cmp comm cut diff dirname du egrep fgrep file find grep head hexdump jq less ls
			md5sum more nl od readlink realpath rg sed sha1sum sha256sum sort stat strings tac tail test tree uniq wc xxd yamllint yq`)
	}
}

func descent(run []word) Descent {
	switch program(run[0].text) {
	case "rg", "ag":
		return searched(run)
	case "grep", "egrep", "fgrep":
		if slices.ContainsFunc(run, func(w word) bool { return hasOption(w, "-r -R -d --recursive --dereference-recursive --directories") }) {
			return searched(run)
		}
	case "diff":
		if slices.ContainsFunc(run, func(w word) bool { return hasOption(w, "--from-file --to-file") }) {
			return Here
		}
		return Operands
	case "git":
		switch sub := subcommand(run); {
		case sub == len(run):
		case run[sub].is("diff"): // outside a repository, it compares any two paths
			return Compares
		case run[sub].is("grep") && slices.ContainsFunc(run, func(w word) bool { return hasOption(w, "--no-index --untracked") }):
			return Here
		}
	}
	return Never
}

// searched tells whether a search surely names where to look: it has a pattern and one
// more word, neither of which can be an option's value.
func searched(run []word) Descent {
	valued, sure := "-A -B -C -D -d -e -f -m -X", 0
	if !strings.HasSuffix(program(run[0].text), "grep") {
		valued += " -E -G -g -j -M -r -t -T"
	}
	for i := 1; i < len(run); i++ {
		before := run[i-1]
		if !run[i].isOption() && !hasOption(before, valued) && (!strings.HasPrefix(before.text, "--") || strings.Contains(before.text, "=")) {
			sure++
		}
	}
	if sure < 2 {
		return Here
	}
	return Operands
}

// Class is a pattern for the part and others like it, or "" if its program's later
// words decide too much for one: as an interpreter's do, or those of rm or git push.
func (p *Part) Class() string {
	const (
		programs = `basename cat cd cmp cut df diff dirname du echo egrep eslint fgrep file find grep head jest ls mkdir mypy nl pwd pytest
			realpath rg sort stat tail tr tree tsc uniq vitest wc which`
		// A last * takes in one more word.
		families = `git:add git:blame git:commit git:diff git:fetch git:grep git:log git:ls-files git:rev-parse git:show git:status git:stash:list
			go:build go:doc go:list go:test go:vet cargo:build cargo:check cargo:clippy cargo:test make:* sed:-n ruff:check
			npm:ls npm:test npm:run:* pnpm:test pnpm:run:* yarn:test yarn:run:* pip:list pip:show
			python:-m:pytest python3:-m:pytest python:-m:unittest python3:-m:unittest
			docker:logs docker:ps kubectl:describe:* kubectl:get:* kubectl:logs gh:issue:list gh:issue:view gh:pr:diff gh:pr:list gh:pr:view`
	)
	for class := range strings.FieldsSeq(programs + " " + families) {
		names := strings.Split(class, ":")
		if len(names) > len(p.words) {
			continue
		}
		if last := len(names) - 1; names[last] == "*" && !p.words[last].isOption() {
			names[last] = p.words[last].text
		}
		if Words(names...).Allows(p) {
			return Join(names)
		}
	}
	return ""
}
