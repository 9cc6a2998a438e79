package bash

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"actionplane/internal/policy/paths"
)

// File is a word that may name a file.
type File struct {
	// Its Dirs are absolute, under ~, or relative to where the command starts. A guess at
	// a path within a word is no Operand.
	paths.Word
	// Writes is set unless the part is known only to read it.
	Writes bool
}

// Descent is whether a program reads what is in a folder.
type Descent int

// The descents.
const (
	Never Descent = iota
	// Compares reads its operands, if two of them are there.
	Compares
	// Operands reads each operand that is a folder.
	Operands
	// Here may read its own folder too.
	Here
)

func (w *walker) name(p *Part, name word, operand, writes bool) {
	if name.text == "" || len(name.text) > maxPath || isStream(name.text) || w.spent() {
		return
	}
	file := File{paths.Word{Path: name.path(), Dirs: p.Dirs, Operand: operand}, writes}
	if !name.open && !name.literal() {
		file.Glob = file.Path[:len(file.Path)-len(name.text)] + name.shape
	}
	p.Files = append(p.Files, file)
	w.words += len(p.Dirs)
}

// isStream reports whether a path is the null device or one of the part's own descriptors.
func isStream(path string) bool {
	number, ok := strings.CutPrefix(path, "/dev/fd/")
	return ok && isNumber(number) || among(path, "/dev/null /dev/stdin /dev/stdout /dev/stderr")
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// redirect reads the redirections of a part. It gives the text that they feed it, if any.
func (w *walker) redirect(p *Part, redirs []*syntax.Redirect) (input *word) {
	for _, r := range redirs {
		if r.N != nil && !isNumber(r.N.Value) {
			p.doubts("it sets a variable")
		}
		if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc {
			text := w.document(p, r)
			input = &text
			continue
		}
		for _, target := range w.fields(p, []*syntax.Word{r.Word}) {
			duplicates := r.Op == syntax.DplIn || r.Op == syntax.DplOut
			if duplicates && target.literal() && (target.text == "-" || isNumber(strings.TrimSuffix(target.text, "-"))) {
				continue
			}
			writes := r.Op != syntax.RdrIn
			switch {
			case !target.literal():
				p.doubts("the target of a redirection is not known")
			case strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/"):
				p.doubts("it opens a connection")
			case writes && (r.Op == syntax.RdrInOut || !among(target.text, "/dev/null /dev/stdout /dev/stderr")):
				p.doubts("it writes to a file")
			case !writes && r.N != nil && r.N.Value != "0": // after 1<file, >/dev/stdout would empty the file
				p.doubts("it opens a file on another descriptor")
			}
			w.name(p, target, true, writes)
		}
		if r.Op == syntax.DplIn || r.Op == syntax.DplOut {
			if target := r.Word.Lit(); !among(target, "1 2 -") || r.Op == syntax.DplIn && target != "-" {
				p.doubts("it moves a descriptor")
			}
		}
	}
	return input
}

// document reads a here-document or a here-string.
func (w *walker) document(p *Part, r *syntax.Redirect) word {
	body := r.Hdoc
	if r.Op == syntax.WordHdoc {
		body = r.Word
	} else if !plainDelimiter(w.text(r.Word.Pos(), r.Word.End())) {
		p.doubts("its here-document has an unusual delimiter")
	}
	if r.N != nil {
		p.doubts("it opens a file on another descriptor")
	}
	if body == nil {
		return word{}
	}
	w.substitutions(p, body)
	var text word
	switch delimiter := r.Word.Lit(); {
	case r.Op == syntax.WordHdoc:
		text = w.read(body)
	case delimiter == "" || strings.Contains(delimiter, `\`): // it is quoted
		text = word{text: body.Lit()}
	default:
		text = w.read(&syntax.Word{Parts: []syntax.WordPart{&syntax.DblQuoted{Parts: body.Parts}}})
		// Unlike the parser, bash joins lines first, and then takes the first that is the
		// delimiter, even within a substitution.
		source := w.text(body.Pos(), body.End())
		if r.ClosePos.IsValid() {
			source = w.text(body.Pos(), r.ClosePos)
		}
		if strings.Contains(source, "\\\n") {
			p.doubts("its here-document joins lines")
		}
		for line := range strings.Lines(strings.ReplaceAll(source, "\\\n", "")) {
			if strings.Trim(line, "\t\n") == delimiter {
				p.mayRunAnything("the end of its here-document is not clear")
				break
			}
		}
	}
	if text.open && !text.harmless {
		p.doubts(doubtOpen)
	}
	return text
}

// plainDelimiter reports whether a delimiter is a name, bare or in one pair of quotes.
func plainDelimiter(text string) bool {
	if len(text) > 2 && (text[0] == '\'' || text[0] == '"') && text[len(text)-1] == text[0] {
		text = text[1 : len(text)-1]
	}
	return !strings.ContainsFunc(text, needsQuotes)
}

// nameFiles adds the files that the words of one program may name.
func (w *walker) nameFiles(p *Part, run []word, writes bool) {
	if strings.Contains(run[0].text, "/") {
		w.name(p, run[0], false, false)
	}
	prose, options := proseOf(run), true
	for i := 1; i < len(run); i++ {
		arg := run[i]
		if options && arg.is("--") {
			options = false
			continue
		}
		if prose(i) && (arg.literal() || arg.open) { // a wildcard may become many words
			continue
		}
		option := options && arg.isOption()
		w.name(p, arg, !option, writes)
		// As in --file=x, if=x, @x, HEAD:x and -fx.
		for _, mark := range "=@:" {
			if _, rest, ok := strings.Cut(arg.text, string(mark)); ok {
				w.name(p, word{text: rest, home: true}, option && mark == '=' && looksLikePath(rest), writes)
			}
		}
		for n := 2; option && n < min(len(arg.text), 8) && isLetter(rune(arg.text[n-1])); n++ {
			rest := arg.text[n:]
			w.name(p, word{text: rest, home: true}, looksLikePath(rest), writes)
		}
	}
}

func looksLikePath(text string) bool {
	return strings.Contains(text, "/") || text == ".." || text == "~"
}

// proseOf tells which words of a program are text to it, and no file's name.
func proseOf(run []word) func(index int) bool {
	valueOf := func(options string) func(int) bool {
		return func(i int) bool {
			name, _, attached := strings.Cut(run[i].text, "=")
			return attached && strings.HasPrefix(name, "--") && among(name, options) ||
				among(run[i-1].text, options) && !slices.ContainsFunc(run[max(i-64, 0):i], func(w word) bool { return w.is("--") }) && i <= 64
		}
	}
	switch name := program(run[0].text); name {
	case "echo", "printf":
		return func(int) bool { return true }
	case "git":
		if sub := subcommand(run); sub < len(run) && among(run[sub].text, "commit tag stash merge notes") {
			return valueOf("-m -am --message")
		}
	case "gh":
		return valueOf("--title --body --notes")
	case "find":
		if !slices.ContainsFunc(run, func(w word) bool { return among(w.text, findRuns) }) {
			return valueOf("-name -iname -path -ipath -regex")
		}
	case "grep", "egrep", "fgrep", "rg", "sed":
		// The first operand is the pattern, unless an option gives that.
		pattern, excluded := slices.IndexFunc(run[1:], func(w word) bool { return !w.isOption() })+1, valueOf("--exclude --exclude-dir")
		if slices.ContainsFunc(run[1:], func(w word) bool {
			return hasOption(w, "-e -f --regexp --expression --file --files") || w.mayBeOption()
		}) ||
			slices.ContainsFunc(run[:pattern], func(w word) bool { return w.is("--") || hasOption(w, "--exclude-from --ignore-file") }) {
			pattern = 0
		}
		return func(i int) bool {
			return i == pattern || strings.Contains(run[i].text, "=") && !among(run[i-1].text, "--exclude --exclude-dir") && excluded(i)
		}
	}
	return func(int) bool { return false }
}
