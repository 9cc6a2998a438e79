package bash

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) list(stmts []*syntax.Stmt, dirs []string) ends {
	end := stay(dirs)
	for _, stmt := range stmts {
		end = w.stmt(stmt, end.either())
	}
	return end
}

func (w *walker) stmt(s *syntax.Stmt, dirs []string) (end ends) {
	w.depth++
	defer func() { w.depth-- }()
	if s == nil || w.spent() {
		return stay(dirs)
	}
	switch cmd := s.Cmd.(type) {
	case nil:
		p := w.part(w.head(s), dirs)
		w.redirect(p, s.Redirs)
		end = stay(dirs)
	case *syntax.CallExpr:
		end = w.call(s, cmd, dirs)
	default:
		// The redirections of a compound command are those of each of its parts.
		around := &Part{Dirs: dirs}
		w.redirect(around, s.Redirs)
		first := len(w.parts)
		end = w.compound(s, dirs)
		if len(s.Redirs) > 0 && first == len(w.parts) {
			w.part(w.head(s), dirs)
		}
		for i := first; i < len(w.parts) && len(s.Redirs) > 0 && !w.spent(); i++ {
			w.parts[i].doubts(around.doubt)
			w.parts[i].opaque = w.parts[i].opaque || around.opaque
			w.parts[i].Files = append(w.parts[i].Files, around.Files...)
			w.words += len(around.Files) * len(dirs)
		}
	}
	switch {
	case s.Background:
		return stay(dirs)
	case s.Negated:
		return ends{end.failed, end.succeeded}
	}
	return end
}

// head is the text of a statement, less its here-documents.
func (w *walker) head(s *syntax.Stmt) string {
	from, to := s.Pos(), s.Pos()
	if s.Cmd != nil {
		to = s.Cmd.End()
	}
	for _, r := range s.Redirs {
		if r.Word != nil && r.Word.End().After(to) {
			to = r.Word.End()
		}
	}
	return w.text(from, to)
}

func (w *walker) compound(s *syntax.Stmt, dirs []string) ends {
	switch cmd := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		switch x := w.stmt(cmd.X, dirs); cmd.Op {
		case syntax.AndStmt:
			y := w.stmt(cmd.Y, x.succeeded)
			return ends{y.succeeded, union(x.failed, y.failed)}
		case syntax.OrStmt:
			y := w.stmt(cmd.Y, x.failed)
			return ends{union(x.succeeded, y.succeeded), y.failed}
		}
		w.stmt(cmd.Y, dirs)
	case *syntax.Subshell:
		w.list(cmd.Stmts, dirs)
	case *syntax.Block:
		return w.list(cmd.Stmts, dirs)
	case *syntax.TimeClause:
		return w.stmt(cmd.Stmt, dirs)
	case *syntax.IfClause:
		var after []string
		for ; cmd != nil; cmd = cmd.Else {
			tested := w.list(cmd.Cond, dirs)
			after, dirs = union(after, w.list(cmd.Then, tested.succeeded).either()), tested.failed
		}
		return stay(union(after, dirs))
	case *syntax.WhileClause:
		return w.loop(slices.Concat(cmd.Cond, cmd.Do), dirs)
	case *syntax.ForClause:
		return w.forLoop(cmd, dirs)
	case *syntax.CaseClause:
		words := []*syntax.Word{cmd.Word}
		for _, item := range cmd.Items {
			words = append(words, item.Patterns...)
		}
		w.header(w.text(cmd.Pos(), cmd.Word.End()), words, dirs, false)
		for _, item := range cmd.Items {
			dirs = union(dirs, w.list(item.Stmts, dirs).either())
		}
	case *syntax.FuncDecl:
		w.part(w.head(s), dirs).doubts("it defines a function")
		return w.loop([]*syntax.Stmt{cmd.Body}, dirs)
	case *syntax.CoprocClause:
		p := w.part(w.head(s), dirs)
		p.doubts("it starts a coprocess")
		if cmd.Name != nil {
			w.substitutions(p, cmd.Name)
		}
		w.stmt(cmd.Stmt, dirs)
	case *syntax.DeclClause:
		p := w.part(w.head(s), dirs)
		p.doubts("it sets a variable")
		p.runs = [][]word{{{text: cmd.Variant.Value}}}
		w.assign(p, cmd.Args)
	default: // (( )), let and [[ ]]
		p := w.part(w.head(s), dirs)
		p.doubts("arithmetic and [[ ]] can run what a variable holds")
		w.substitutions(p, cmd)
	}
	return stay(dirs)
}

// loop walks statements that may run any number of times.
func (w *walker) loop(body []*syntax.Stmt, dirs []string) ends {
	first := len(w.parts)
	after := union(dirs, w.list(body, dirs).either())
	if len(after) == len(dirs) {
		return stay(dirs)
	}
	for _, p := range w.parts[first:] {
		p.doubts("its folder is not known")
	}
	return stay(union(after, []string{unknown}))
}

func (w *walker) forLoop(cmd *syntax.ForClause, dirs []string) ends {
	text := w.text(cmd.Pos(), cmd.Loop.End())
	items, ok := cmd.Loop.(*syntax.WordIter)
	if !ok {
		p := w.part(text, dirs)
		p.doubts("arithmetic and [[ ]] can run what a variable holds")
		w.substitutions(p, cmd.Loop)
		return w.loop(cmd.Do, dirs)
	}
	// Programs read variables whose names have capitals, and a few with underscores.
	if name := items.Name.Value; cmd.Select || name != strings.ToLower(name) || strings.Contains(name, "_") {
		w.part(text, dirs).doubts("it sets a variable")
	}
	header := w.header(text, items.Items, dirs, true)
	first := len(w.parts)
	end := w.loop(cmd.Do, dirs)
	if header.Plain() && first < len(w.parts) {
		w.parts[first].Files = append(w.parts[first].Files, header.Files...)
	}
	return end
}

// header reads the words of a for or a case. They are a part only if they are in doubt.
func (w *walker) header(text string, words []*syntax.Word, dirs []string, files bool) *Part {
	p := &Part{Text: text, Dirs: dirs}
	for _, item := range w.fields(p, words) {
		if item.open {
			p.doubts(doubtOpen)
		}
		if files {
			w.name(p, item, false, false)
		}
	}
	if !p.Plain() {
		w.parts = append(w.parts, p)
	}
	return p
}

// call walks a simple command.
func (w *walker) call(s *syntax.Stmt, cmd *syntax.CallExpr, dirs []string) ends {
	p := w.part(w.head(s), dirs)
	w.assign(p, cmd.Assigns)
	p.words = w.fields(p, cmd.Args)
	input := w.redirect(p, s.Redirs)
	if len(p.words) == 0 {
		p.doubts("it sets a variable")
		return stay(dirs)
	}
	prints := p.words[0].is("echo")
	for _, word := range p.words {
		if word.open && (!prints || !word.harmless) {
			p.doubts(doubtOpen)
		}
	}
	if name := p.words[0]; strings.Contains(name.text, "/") && !name.anchored() && !slices.Equal(dirs, []string{"."}) {
		p.doubts("its program is found from another folder")
	}
	return w.follow(p, input)
}

func (w *walker) assign(p *Part, assigns []*syntax.Assign) {
	for _, a := range assigns {
		w.substitutions(p, a)
		var value word
		if a.Value != nil {
			value = w.read(a.Value)
			w.name(p, value, false, false)
		}
		if a.Name == nil || a.Index != nil || a.Array != nil || !value.literal() || !cosmetic(a.Name.Value+"="+value.text) {
			p.doubts("it sets a variable")
		}
	}
}

// cosmetic reports whether a NAME=value changes only how a program words its output.
func cosmetic(assignment string) bool {
	name, value, _ := strings.Cut(assignment, "=")
	return !strings.Contains(value, "/") && (among(name, "LANG TZ NO_COLOR FORCE_COLOR CI") || strings.HasPrefix(name, "LC_"))
}

func among(name, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == name {
			return true
		}
	}
	return false
}

// substitutions walks the commands that are run to expand a node.
func (w *walker) substitutions(p *Part, node syntax.Node) {
	depth := w.depth
	defer func() { w.depth = depth }()
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil: // the end of a node's children
			w.depth--
			return true
		case *syntax.CmdSubst:
			// Bash finds the end of backquotes before it reads what is in them.
			if node.Backquotes && strings.ContainsAny(w.text(node.Left, node.Right), `\#'"<`) {
				p.doubts("it has quotes or escapes between backquotes")
			}
			w.list(node.Stmts, p.Dirs)
			return false
		case *syntax.ProcSubst:
			w.list(node.Stmts, p.Dirs)
			return false
		case *syntax.ParamExp:
			if node.Exp != nil && node.Exp.Op == syntax.OtherParamOps && node.Exp.Word != nil && node.Exp.Word.Lit() == "P" {
				p.mayRunAnything("it runs what a variable holds")
			}
		case *syntax.ExtGlob:
			if strings.ContainsAny(node.Pattern.Value, "$`<>") {
				p.mayRunAnything("it has a substitution in a pattern")
			}
		}
		w.depth++
		return !w.spent()
	})
}
