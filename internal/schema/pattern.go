package schema

import (
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// patternLimit bounds one match, since ECMAScript patterns can backtrack for ever.
const patternLimit = 500 * time.Millisecond

type pattern struct{ *regexp2.Regexp }

func compilePattern(source string) (jsonschema.Regexp, error) {
	compiled, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = patternLimit
	return pattern{compiled}, nil
}

// MatchString panics with slowPattern when time runs out, and Validate recovers.
// The library takes only yes or no, and under "not" either would let a value by.
func (p pattern) MatchString(text string) bool {
	matched, err := p.Regexp.MatchString(text)
	if err != nil {
		panic(slowPattern(p.String()))
	}
	return matched
}

// slowPattern is the source of a pattern that ran out of time.
type slowPattern string

func (p slowPattern) Error() string {
	return fmt.Sprintf("arguments: a value took too long to check against the pattern %s; send a shorter one", slashed(string(p)))
}

// slashed writes a pattern as JavaScript would, on one line and with its
// backslashes as they are.
func slashed(source string) string {
	return "/" + strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(clip(source, maxPattern)) + "/"
}
