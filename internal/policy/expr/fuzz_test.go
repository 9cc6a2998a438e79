package expr

import (
	"bytes"
	"math/big"
	"strings"
	"testing"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/debug"
	"cel.dev/cel-go/interpreter"

	"actionplane/internal/config"
	"actionplane/internal/rawjson"
)

func newEnv(f testing.TB) *Env {
	env, err := NewEnv(map[string]*Shape{"args": nil})
	if err != nil {
		f.Fatal(err)
	}
	return env
}

func (e *Env) value(text string, args any) ([]byte, error) {
	program, err := e.Compile(text, Value)
	if err != nil {
		return nil, err
	}
	vars, _ := interpreter.NewActivation(map[string]any{"args": args}) // a map always is one
	return program.JSON(vars)
}

// An expression gives the same when it stands behind a defined name.
func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`args.n + 0.1 == 1.6`, `[1, 2.5e1, .5].sum() / 3 // why`, `"1.5" + r'\d' + '''a''' + string(007.50)`, `args.?s.orValue("x").size() % 2`,
		`args.l.map(x, x * 1e30).exists(x, x > 0x10)`, `{"a": -9223372036854775808 - 1}`, `1) || (true`, `decimal("1e-5") < 1u`,
	} {
		f.Add(seed)
	}
	env := newEnv(f)
	args, _ := rawjson.Parse([]byte(`{"n":1.5,"s":"é","l":[1,2]}`))
	f.Fuzz(func(t *testing.T, text string) {
		direct, err := env.value(text, args)
		if err != nil || len(text) > 200 { // the brackets must not take it past a limit
			return
		}
		expanded, err := env.Define(map[string]config.Expr{"the_name": {Text: text}}).Expand("the_name")
		if bytes.Contains([]byte(text), []byte("the_name")) || bytes.Contains([]byte(text), []byte("{")) { // maps are walked in no order
			return
		}
		var named []byte
		if err == nil {
			named, err = env.value(expanded, args)
		}
		if err != nil || !bytes.Equal(named, direct) {
			t.Fatalf("%s gives %s, and by a name %s, %v", text, direct, named, err)
		}
	})
}

// The parser in use reads what CEL's generated one does, as the same expression. Beyond that it
// only nests deeper, and takes 0X1 and rb"a".
func FuzzParsersAgree(f *testing.F) {
	for _, seed := range []string{
		`a || b && !c ? d.?e[?0] : -1 - -f in [?g, {?"h": 2}]`, `a.all(x, has(x.y) != x < 2 * 3 % 4) // why`, "a.`b-c`.d(r'\\', b'\\x00', '''\\u00e9''')",
		`!!a == --b`, `.a.optMap(x, x)`, `a ? b`, `[1,]`, `a.in`, `a b`,
	} {
		f.Add(seed)
	}
	env := newEnv(f)
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 200 || strings.Contains(text, "0X") || strings.Contains(strings.ToLower(text), "rb") {
			return
		}
		text = env.quoteNumbers(text)
		want, issues := env.cel.Parse(text)
		got, faults := env.parser.Parse(common.NewTextSource(text))
		if refused := len(faults.GetErrors()) > 0; refused != (issues.Err() != nil) {
			t.Fatalf("%q: %s, and by the generated parser: %v", text, faults.ToDisplayString(), issues.Err())
		} else if !refused && debug.ToDebugString(got.Expr()) != debug.ToDebugString(want.NativeRep().Expr()) {
			t.Fatalf("%q is %s, and by the generated parser %s", text, debug.ToDebugString(got.Expr()), debug.ToDebugString(want.NativeRep().Expr()))
		}
	})
}

// Sums and comparisons are those of math/big, for numbers in the source and in arguments alike.
func FuzzNumbersAreExact(f *testing.F) {
	for _, seed := range [][2]string{{"0.1", "0.2"}, {"9223372036854775807", "1"}, {"-0.50", "5E-1"}, {"1e30", "0.000000000000000000001"}, {"-0", "0e0"}, {"2147483648", "2147483647.5"}} {
		f.Add(seed[0], seed[1])
	}
	env := newEnv(f)
	f.Fuzz(func(t *testing.T, a, b string) {
		x, _ := rawjson.Parse([]byte(a))
		y, _ := rawjson.Parse([]byte(b))
		one, isOne := x.(rawjson.Number)
		other, isOther := y.(rawjson.Number)
		if !isOne || !isOther {
			return
		}
		p, _ := new(big.Rat).SetString(string(one))
		q, _ := new(big.Rat).SetString(string(other))
		truth := map[bool]*big.Rat{false: new(big.Rat), true: big.NewRat(1, 1)}
		for operation, want := range map[string]*big.Rat{
			" + args": new(big.Rat).Add(p, q), " - args": new(big.Rat).Sub(p, q), " * args": new(big.Rat).Mul(p, q),
			" < args ? 1 : 0": truth[p.Cmp(q) < 0], " == args ? 1 : 0": truth[p.Cmp(q) == 0],
		} {
			text, err := env.value(string(one)+operation, other)
			if got, ok := new(big.Rat).SetString(string(text)); err != nil || !ok || got.Cmp(want) != 0 {
				t.Fatalf("%s%s with %s gives %.100s, %v", one, operation, other, text, err)
			}
		}
	})
}

// A value that is written as source means that value, and nothing else.
func FuzzLiteral(f *testing.F) {
	for _, seed := range []string{`{"a":[1.50,null,true],"b\"":"\u0000\u202e'''"}`, `"r\"1.5\\"`, `-1e-3`, `[[],{}]`} {
		f.Add([]byte(seed))
	}
	env := newEnv(f)
	f.Fuzz(func(t *testing.T, raw []byte) {
		tree, err := rawjson.Parse(raw)
		if err != nil || bytes.Count(raw, []byte("["))+bytes.Count(raw, []byte("{")) > 10 || len(raw) > 1000 {
			return
		}
		want, _ := JSON(tree)
		if got, err := env.value(Literal(tree), nil); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s is written as %s, which gives %s, %v", raw, Literal(tree), got, err)
		}
	})
}

// A provider's schema, however odd, gives a shape that a rule can be checked against.
func FuzzShape(f *testing.F) {
	f.Add([]byte(`{"type":"object","properties":{"a":{"$ref":"#/$defs/a"},"l":{"type":"array","items":{"type":["number","null"]}}},"required":["a"],"$defs":{"a":{"anyOf":[{"$ref":"#"},{"enum":["x"]}]}}}`))
	f.Add([]byte(`{"allOf":[{"$ref":"#"}],"additionalProperties":false}`))
	env := newEnv(f)
	f.Fuzz(func(t *testing.T, schema []byte) {
		program, err := env.Compile(`args.a.a == "x" || args.l[0] > 1`, Condition)
		if err != nil {
			t.Fatal(err)
		}
		program.Fit("args", ParseShape(schema), interpreter.EmptyActivation())
	})
}
