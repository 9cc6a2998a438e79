package expr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
	"pgregory.net/rapid"

	"actionplane/internal/rawjson"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func withArgs(args any) Vars {
	vars, _ := interpreter.NewActivation(map[string]any{"args": args}) // a map always is one
	return vars
}

type loaded struct{ value any }

func (l loaded) Load() any { return l.value }

func condition(t *rapid.T, depth int) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "part") }
	field := pick("args.a", "args.b", `args["a"]`, "args.a.b", `args["a.b"]`, "args")
	value := pick("1", "2", "1.5", `"x"`, `"xy"`, `"b"`, "true", "null", `[1, "x"]`, `["x"]`, "[]", "[args.b]", "args.b")
	switch rapid.IntRange(0, 5+4*min(depth, 1)).Draw(t, "form") {
	case 0, 1:
		return field + pick(" == ", " != ", " < ", " <= ", " > ", " >= ", " in ") + value
	case 2:
		return value + pick(" == ", " < ", " >= ", " in ") + field
	case 3:
		return field + pick(".startsWith(", ".endsWith(", ".contains(") + value + ")"
	case 4:
		return "has(" + field + pick(".a)", ".b)")
	case 5:
		return pick(field, "size(args.a) > 1", "args.?a.hasValue()", `args[?"a"].hasValue()`)
	case 6:
		return "!(" + condition(t, depth-1) + ")"
	}
	return "(" + condition(t, depth-1) + pick(" && ", " || ") + condition(t, depth-1) + ")"
}

func argument(t *rapid.T, depth int) any {
	if depth > 0 && rapid.IntRange(0, 3).Draw(t, "object") < 2*depth-1 {
		object := map[string]any{}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a.b"}), 0, 5).Draw(t, "names") {
			object[name] = argument(t, depth-1)
		}
		return object
	}
	return rapid.SampledFrom([]any{
		rawjson.Number("1"), rawjson.Number("2.0"), rawjson.Number("1.50"), "x", "xy", "1", true, false, nil, []any{"x"}, []any{rawjson.Number("1"), "x"},
		[]string{"b"}, Unknown(), Missing{"a fact"}.Value(), Failure(errors.New("it is broken")), loaded{"x"}, loaded{map[string]any{"b": "x"}},
	}).Draw(t, "value")
}

func TestWhatIsRuledOutIsFalseInCEL(t *testing.T) {
	env, ruledOut := newEnv(t), 0
	rapid.Check(t, func(t *rapid.T) {
		var programs []*Program
		for range 60 {
			if program, err := env.Compile(condition(t, rapid.IntRange(0, 3).Draw(t, "depth")), Condition); err == nil {
				programs = append(programs, program)
			}
		}
		sieve := NewSieve(programs)
		for range 20 {
			vars := withArgs(argument(t, 2))
			for i, isFalse := range sieve.False(vars) {
				if !isFalse {
					continue
				}
				ruledOut++
				if value, err := programs[i].eval(vars); value != types.False {
					t.Fatalf("%s is ruled out, and CEL gives %v, %v", programs[i].text, value, err)
				}
			}
		}
	})
	if ruledOut < 1000 {
		t.Errorf("only %d conditions were ruled out", ruledOut)
	}
}

func TestUsualConditionsAreRuledOutWithoutCEL(t *testing.T) {
	args, _ := rawjson.Parse([]byte(`{"amount": 19.99, "to": {"host": "example.com"}, "roles": ["agent"], "force": false,
		"body": "` + strings.Repeat("x", 4000) + `", "tags": [` + strings.Repeat("1,", 50) + `1]}`))
	env, vars := newEnv(t), withArgs(args)
	for text, want := range map[string]bool{
		`args.amount > 19.99 || args.to.host == "example.org"`: true,
		`has(args.note) && args.note.matches("^a")`:            true,
		`size(args.roles) == 1 && "admin" in args.roles`:       true,
		`!(args.to["host"] in ["example.com", "localhost"])`:   true,
		`args.force || !args.to.host.endsWith(".com")`:         true,
		`args.body.startsWith("y")`:                            true,
		`args.body.contains("y")`:                              false,
		`2 in args.tags`:                                       false,
		`args.amount >= 19.99`:                                 false,
		`args.amount == "19.99"`:                               false,
		`args.amount > 20 || args.note == "x"`:                 false,
		`size(args.roles) > 1`:                                 false,
	} {
		program, err := env.Compile(text, Condition)
		if got := fmt.Sprint(err == nil && NewSieve([]*Program{program}).False(vars)[0], err); got != fmt.Sprint(want, nil) {
			t.Errorf("%s: got %s, want %t", text, got, want)
		}
	}
}

func TestEveryOrderingFindsItsSideOfAValue(t *testing.T) {
	env := newEnv(t)
	var programs []*Program
	for _, operator := range []string{"==", "!=", "<", "<=", ">", ">="} {
		for _, constant := range []string{"7", "-1", "2.5", "2", "2.0", "1e30", "3"} {
			for _, text := range []string{"args " + operator + " " + constant, constant + " " + operator + " args", fmt.Sprintf("args %s %q", operator, constant)} {
				program, err := env.Compile(text, Condition)
				if err != nil {
					t.Fatal(err)
				}
				programs = append(programs, program)
			}
		}
	}
	sieve := NewSieve(programs)
	for _, value := range []any{rawjson.Number("-2"), rawjson.Number("2"), rawjson.Number("2.50"), rawjson.Number("2.75"), rawjson.Number("1e31"), "", "2", "2.7", "8", nil, true} {
		for i, got := range sieve.False(withArgs(value)) {
			if want, _ := programs[i].eval(withArgs(value)); got != (want == types.False) {
				t.Errorf("%s with %#v: ruled out is %t, and CEL gives %v", programs[i].text, value, got, want)
			}
		}
	}
}
