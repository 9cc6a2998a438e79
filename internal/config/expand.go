package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Ref is one ${...} in a provider's settings.
type Ref struct {
	Name string
	// Secret marks ${secret:NAME}. Any other names an environment variable.
	Secret bool
	// Default is the text after :-, or nil if there is none.
	Default *string
}

// Expand returns the provider's settings with each ${...} replaced by what
// resolve returns for it. Those values are not expanded again, and $${ stands
// for ${. The error is [Problems], each naming the provider by the given name.
func (p Provider) Expand(name string, resolve func(Ref) (string, error)) (MCP, error) {
	var problems Problems
	fail := func(setting string, err error) {
		problem := Problem{Pos: p.Pos, Message: fmt.Sprintf("provider %s: %v", name, err)}
		if line, ok := p.lines[setting]; ok {
			problem.Line = line
		}
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	one := func(setting string) string {
		value, errs := expand(setting, resolve)
		for _, err := range errs {
			fail(setting, err)
		}
		return value
	}
	m := *p.MCP
	m.URL, m.Command, m.Cwd = one(m.URL), one(m.Command), one(m.Cwd)
	m.Args, m.Headers, m.Env = slices.Clone(m.Args), maps.Clone(m.Headers), maps.Clone(m.Env)
	for i, arg := range m.Args {
		m.Args[i] = one(arg)
	}
	for _, values := range []map[string]string{m.Headers, m.Env} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			values[key] = one(values[key])
		}
	}
	switch {
	case problems != nil:
	case p.MCP.URL != "" && !isHTTP(m.URL):
		fail(p.MCP.URL, errors.New("url does not expand to an http:// or https:// address"))
	case p.MCP.URL == "" && m.Command == "":
		fail(p.MCP.Command, errors.New("command expands to nothing"))
	}
	if problems != nil {
		slices.SortStableFunc(problems, func(a, b Problem) int { return a.Line - b.Line })
		return MCP{}, problems
	}
	return m, nil
}

// Literal returns the setting that expands to exactly text, for providers that
// come from a command line and not from a file.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// errMalformed does not quote the setting, which may be a password.
var errMalformed = errors.New("malformed ${...}; write ${VAR}, ${VAR:-default} or ${secret:NAME}, or $${ for a literal ${")

func expand(text string, resolve func(Ref) (string, error)) (string, []error) {
	var out strings.Builder
	var errs []error
	for {
		before, after, found := strings.Cut(text, "${")
		out.WriteString(before)
		if !found {
			return out.String(), errs
		}
		if strings.HasSuffix(before, "$") {
			out.WriteByte('{')
			text = after
			continue
		}
		inside, rest, closed := strings.Cut(after, "}")
		ref, ok := parseRef(inside)
		if !closed || !ok {
			return "", append(errs, errMalformed)
		}
		value, err := resolve(ref)
		if err != nil {
			errs = append(errs, err)
		}
		out.WriteString(value)
		text = rest
	}
}

func parseRef(inside string) (Ref, bool) {
	if name, ok := strings.CutPrefix(inside, "secret:"); ok {
		return Ref{Name: name, Secret: true}, secretName().MatchString(name)
	}
	name, fallback, ok := strings.Cut(inside, ":-")
	ref := Ref{Name: name}
	if ok {
		ref.Default = &fallback
	}
	return ref, variableName().MatchString(name) && !strings.Contains(fallback, "${")
}
