package bash

import (
	"slices"
	"strings"
)

// wrapper is a program that runs the command among its words.
type wrapper struct {
	// valued has the letters of the options that take the next word.
	valued string
	// operands is how many words come between the options and the command.
	operands int
}

func wrapperOf(name string) (wrapper, bool) {
	switch name {
	case "builtin", "busybox", "command", "nohup", "setsid", "unbuffer", "caffeinate", "bunx":
		return wrapper{}, true
	case "chroot", "chrt", "taskset":
		return wrapper{operands: 1}, true
	case "doas", "sudo":
		return wrapper{valued: "CDRTUacghprtu"}, true
	case "env":
		return wrapper{valued: "CPSau"}, true
	case "exec":
		return wrapper{valued: "a"}, true
	case "flock":
		return wrapper{valued: "Ew", operands: 1}, true
	case "ionice", "nice":
		return wrapper{valued: "cn"}, true
	case "npx", "uvx":
		return wrapper{valued: "p"}, true
	case "stdbuf", "strace", "ltrace", "time":
		return wrapper{valued: "Eefiopsu"}, true
	case "timeout":
		return wrapper{valued: "ks", operands: 1}, true
	case "watch":
		return wrapper{valued: "nq"}, true
	case "xargs":
		return wrapper{valued: "EILPadns"}, true
	}
	return wrapper{}, false
}

// starts gives each index at which the wrapped command may start. There are several
// if a long option may or may not take the next word.
func (k wrapper) starts(run []word) (starts []int) {
	left, loose := k.operands, 0
	for i := 1; i < len(run); i++ {
		switch arg := run[i]; {
		case arg.is("--") || arg.is("-") || !arg.splits && isAssignment(arg.text):
		case strings.HasPrefix(arg.text, "--"):
			if !strings.Contains(arg.text, "=") && i+1 < len(run) && !run[i+1].isOption() {
				loose++
			}
		case arg.isOption():
			if strings.IndexAny(arg.text, k.valued) == len(arg.text)-1 {
				i++
			}
		case left > 0 && !arg.splits:
			left--
		default:
			if starts = append(starts, i); loose == 0 {
				return starts
			}
			loose--
		}
	}
	return starts
}

func isAssignment(text string) bool { return strings.Index(text, "=") > 0 && text[0] != '-' }

const findRuns = "-exec -execdir -ok -okdir"

// follow reads a simple command, and each that it may start. Input is its
// here-document, or nil.
func (w *walker) follow(p *Part, input *word) ends {
	end := stay(p.Dirs)
	type span struct{ from, to int }
	spans := []span{{0, len(p.words)}}
	for n := 0; n < len(spans) && !w.spent(); n++ {
		at, run := spans[n], p.words[spans[n].from:spans[n].to]
		p.runs = append(p.runs, run)
		name := program(run[0].text)
		wraps := func(from, to int) {
			if inner := (span{at.from + from, at.from + to}); from < to && !w.over && !slices.Contains(spans, inner) {
				spans = append(spans, inner)
				p.needs(inner.from, name+" runs another program")
				w.over = w.over || len(spans) > maxRuns
			}
		}
		own := run
		looksUp := name == "command" && len(run) > 1 && among(run[1].text, "-v -V")
		if kind, ok := wrapperOf(name); ok && !looksUp {
			starts := kind.starts(run)
			if len(starts) > 0 {
				own = run[:starts[0]]
			}
			to := len(run)
			if name == "xargs" {
				p.doubts("xargs adds words that cannot be seen")
				if replace(run[len(own):], replaced(own)); at.to == len(p.words) {
					p.words, to = append(p.words, anything), to+1
				}
			}
			for _, start := range starts {
				wraps(start, to)
			}
			w.wrapperOptions(p, name, own, run)
		}
		for i := 1; name == "find" && i < len(run) && !w.spent(); i++ {
			if among(run[i].text, findRuns) {
				length := slices.IndexFunc(run[i:], func(w word) bool { return w.is(";") || w.is("+") })
				if length < 0 {
					length = len(run) - i
				}
				replace(run[i:i+length], "{}")
				wraps(i+1, i+length)
			}
		}

		risk, why := risky(own)
		if risk > 0 {
			p.needs(at.from+risk, why)
		}
		p.Descent = max(p.Descent, descent(run))
		switch {
		case among(name, "cd pushd popd"):
			end.succeeded = changeDir(run, p.Dirs)
		case name == "eval":
			p.doubts("it runs text as a command")
			end = stay(w.inline(p, run[1:]))
			continue
		case w.shell(p, name, run, input):
			continue
		}
		w.nameFiles(p, own, risk > 0 || len(own) == len(run) && !onlyReads(run))
	}
	return end
}

// replaced is the text in whose place xargs puts its input.
func replaced(options []word) string {
	for i, option := range options {
		if mark, ok := strings.CutPrefix(option.text, "-I"); ok && mark != "" {
			return mark
		} else if ok && i+1 < len(options) {
			return options[i+1].text
		}
	}
	return "{}"
}

// replace opens the words in which a wrapper puts something in the place of a mark.
func replace(words []word, mark string) {
	for i := range words {
		if strings.Contains(words[i].text, mark) {
			words[i].open, words[i].shape = true, "*"
		}
	}
}

// wrapperOptions reads the words that are a wrapper's own.
func (w *walker) wrapperOptions(p *Part, name string, own, run []word) {
	if name == "watch" && len(own) < len(run) {
		p.doubts("it runs text as a command")
		w.inline(p, run[len(own):])
	}
	for i, arg := range own[1:] {
		switch {
		case isAssignment(arg.text):
			if !cosmetic(arg.text) {
				p.doubts("it sets a variable")
			}
		case name == "env" && hasOption(arg, "-S --split-string"):
			p.mayRunAnything("it runs text as a command")
			w.inline(p, run[i+2:])
			return
		case name == "env" && hasOption(arg, "-C --chdir") || name == "sudo" && hasOption(arg, "-D --chdir"):
			p.doubts("its folder is not known")
		case (name == "sudo" || name == "doas") && hasOption(arg, "-s -i --shell --login") && len(own) == len(run):
			p.mayRunAnything("it runs what it reads")
		}
	}
}

// shell walks the script that a shell is given as text, and reports whether the words
// of run are that script.
func (w *walker) shell(p *Part, name string, run []word, input *word) bool {
	args, text := operands(run), slices.IndexFunc(run[1:], func(w word) bool { return hasOption(w, "-c --command") })+1
	switch shell := among(name, "sh bash dash ash ksh zsh fish"); {
	case name == "trap" && len(args) > 1:
		p.doubts("it runs text as a command")
		w.inline(p, args[:1])
		return true
	case name == "alias":
		for _, arg := range args {
			_, arg.text, _ = strings.Cut(arg.text, "=")
			w.inline(p, []word{arg})
		}
	case text > 0 && (shell || among(name, "su runuser script flock")):
		p.doubts("it runs text as a command")
		// Which operand is the script depends on the options, so each is read as one.
		for _, arg := range operands(run[text:]) {
			w.inline(p, []word{arg})
		}
		return true
	case shell || name == "source" || name == ".":
		if len(args) > 0 && args[0].literal() && args[0].text != "-" && !isStream(args[0].text) && !slices.ContainsFunc(run[1:], readsInput) ||
			len(run) == 2 && run[1].is("--version") {
			break // a file's commands cannot be seen, but it is the file that a pattern names
		}
		if p.doubts("it runs what it reads"); input == nil {
			p.mayRunAnything("")
		} else {
			w.inline(p, []word{*input})
		}
	}
	return false
}

// readsInput reports whether a shell's option may leave it with no file to run.
func readsInput(w word) bool {
	return hasOption(w, "-s -o -O --rcfile --init-file") || strings.HasPrefix(w.text, "+")
}

// inline walks words as a script, and gives the folders in which that may end.
func (w *walker) inline(p *Part, words []word) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		if texts[i] = word.text; word.open {
			p.mayRunAnything(doubtOpen)
		}
	}
	return w.script(strings.TrimPrefix(strings.Join(texts, " "), "-- "), p.Dirs)
}
