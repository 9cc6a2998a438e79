package policy_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"actionplane/internal/action"
)

const sample = `{"n": 50, "f": 50.0, "e": 5e1, "half": 0.5, "one": 1.0, "big": 9007199254740993, "huge": 1e30,
	"s": "50", "nothing": null, "yes": true, "list": [3, 0.10, 2.0], "words": ["a", "b"], "texts": ["50"],
	"deep": {"items": [{"price": 19.99}, {"price": 0.01}]}}`

func TestConditionsThatHold(t *testing.T) {
	f := facts(t, sample)
	f.Resource = action.Resource{ID: "o-1", Tenant: "acme"}
	f.Task.ID, f.Task.Purpose, f.Task.Labels = "task_1", "help", []action.Label{action.Untrusted}
	for _, when := range []string{
		// Literals.
		`0.1 + 0.2 == 0.3`, `50.0 == 50`, `9007199254740993 != 9007199254740992`, `9007199254740993.0 != 9007199254740992.0`,
		`50.000000000000000000001 > 50`, `.5 == 0.50`, `1e2 == 100`, `1E-2 == 0.01`, `0.0 == -0.0`, `0e0 == 0`, `007.5 == 7.5`,
		`1e400 > 1e399`, `100000000000000000000 == 1e20`, `5u == 5`, `0x1e == 30`, `-9223372036854775808 < 0`,
		`"1.5" == "1" + ".5"`, `r'\' + '1.5' == "\\1.5"`, `'''it's 1.5'''.size() == 8`, "1.5 > 1 // it's 2.5\n && 2.5 > 2",
		// Arithmetic.
		`9223372036854775807 + 1 == 9223372036854775808`, `7 / 2 == 3.5`, `1 / 3 * 3 == 1`, `1.1 * 1.1 == 1.21`,
		`7.5 % 2 == 1.5`, `-7 % 2 == -1`, `-args.half == 0 - 0.5`, `-(-args.n) == 50`, `args.huge + 1 > args.huge`,
		// Arguments.
		`args.n == args.f && args.f == args.e`, `args.big != 9007199254740992 && args.big == 9007199254740993`,
		`args.deep.items[0].price + args.deep.items[1].price == 20`, `args.deep.items.all(i, i.price > 0)`,
		`args.deep.items.map(i, i.price * 100) == [1999, 1]`, `args.list.filter(x, x < 2.5) == [0.1, 2]`,
		`args.list.exists_one(x, x == 0.1)`, `args.deep == {"items": [{"price": 19.990}, {"price": 1e-2}]}`,
		`dyn(0.5) == args.half`, `(args.yes ? 0.5 : 1) == args.half`,
		// Numbers among CEL's own functions.
		`size(args.list) > 2.5`, `size(args.list) * 0.5 == 1.5`, `args.words[args.one] == "b"`, `args.words[0.5 + 0.5] == "b"`,
		`args.f in [49.5, 50]`, `0.1 in args.list`, `!(0.2 in args.list)`, `args.f in {50: true}`, `"half" in args`,
		`now.getHours() + 0.5 == 14.5`, `now.getHours("Asia/Tokyo") == 23`, `now - duration("1h") < now`,
		`now > timestamp("2026-01-01T00:00:00Z")`, `"abc".substring(args.one) == "bc"`,
		`string(args.f) == "50"`, `string(args.list[1]) == "0.1"`, `string(1e21) == "1000000000000000000000"`, `string(-1 / 8) == "-0.125"`,
		`int(2.9) == 2 && int(-2.9) == -2`, `int(args.huge) == 1e30`, `int(args.s) == 50`, `double(args.big) == 9007199254740993`,
		`decimal("0.1") + double("0.2") == 0.3`, `decimal(args.s) == 50`,
		`type(args.n) == decimal && type(args.half) == decimal && type(args.s) == string && type(args.s) != decimal`,
		`args.list.sort() == [0.1, 2, 3]`, `args.deep.items.sortBy(i, i.price)[0].price == 0.01`, `[0.5, 0.50, 1].distinct().size() == 2`,
		// Extensions, null and absence.
		`args.list.hasAny([0.1]) && args.list.hasAll([2, 3.0]) && !args.texts.hasAny([50])`,
		`args.words.join("-").upperAscii() == "A-B"`, `"a,b".split(",") == args.words`, `args.words + ["c"] == ["a", "b", "c"]`,
		`args.s.matches("^[0-9]+$")`, `args.nothing == null && args.n != null && args.nothing != 50`,
		`!has(args.absent) && args.?absent.orValue(0.5) == 0.5`, `args.?half.orValue(0) == 0.5`, `args.absent > 1 || true`,
		// Variables.
		`[actor.name, actor.user, actor.agent, actor.version, actor.tenant] == ["support", "ana", "helpdesk", "1.2", "acme"]`,
		`"agent" in actor.roles && !("admin" in actor.roles)`,
		`[capability.id, capability.provider, capability.name] == ["shop.refund", "shop", "refund"]`,
		`capability.effect == "read" && capability.risk == "low" && !capability.outbound && capability.returns == []`,
		`resource.id == "o-1" && resource.tenant == actor.tenant`,
		`task.id == "task_1" && task.purpose == "help" && "untrusted" in task.labels`,
	} {
		t.Run(when, func(t *testing.T) {
			if got := evaluate(t, when, f); got != "true" {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestConditionsThatFail(t *testing.T) {
	f := facts(t, sample)
	for when, want := range map[string]string{
		`args.s > 49`:                       "cannot compare string with number",
		`args.s == 50`:                      "cannot compare string with number",
		`args.s != 50`:                      "cannot compare string with number",
		`args.half != "0.5"`:                "cannot compare number with string",
		`args.yes == "true"`:                "cannot compare bool with string",
		`!(args.s in [50, 60])`:             "cannot compare string with number",
		`args.s in {50: true}`:              "cannot compare string with number",
		`args.texts != [50]`:                "cannot compare string with number",
		`args.texts == "50"`:                "cannot compare list with string",
		`args.nothing < 50`:                 "cannot compare null with number",
		`args.s + 1 == 51`:                  "cannot apply + to string and number",
		`args.absent > 1`:                   "args.absent is missing",
		`args["deep"].items[0].cost > 1`:    "args.deep.items[].cost is missing",
		`args.n`:                            "it gives number, not true or false",
		`args.n / 0 > 1`:                    "division by zero",
		`args.n % 0.0 > 1`:                  "division by zero",
		`string(args.n / 3) == ""`:          "no exact decimal form",
		`string(args.nothing) == ""`:        "null has no text",
		`decimal(args.words[0]) > 1`:        `"a" is not a number`,
		`decimal(args.s + "e99999999") > 1`: "too many digits",
		`args.words[args.half] == "a"`:      "decimal",
		`args.n.startsWith("5")`:            "wrong type",
		`[args.n, args.s].sort() == []`:     "cannot compare",
		`1e999 * 1e999 * 1e999 * 1e999 * 1e999 * args.n > 1`:             "too many digits",
		`lists.range(2000).all(a, lists.range(2000).all(b, args.n > 0))`: "cost limit",
	} {
		t.Run(when, func(t *testing.T) {
			if got := evaluate(t, when, f); !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestCostCountsTheSizeOfWhatIsCompared(t *testing.T) {
	list := "[" + strings.Repeat("1,", 2999) + "1]"
	f := facts(t, `{"list": `+list+`, "box": [`+list+`]}`)
	for when, want := range map[string]string{
		`args.list.all(x, x == 1)`:               "true",
		`args.list.map(x, x + 1).size() == 3000`: "true",
		`args.list.all(x, !(2 in args.list))`:    "it went past the cost limit",
		`args.list.all(x, args.box == args.box)`: "it went past the cost limit",
	} {
		if got := evaluate(t, when, f); got != want {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}
}

func TestDecimalsAgreeWithRationals(t *testing.T) {
	number := rapid.OneOf(
		rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,2})?`),
		rapid.StringMatching(`-?[0-3](\.[05]0?)?`),
		rapid.StringMatching(`-?(0|21474836[45][0-9]|[1-9][0-9]{0,9})\.[0-9]{1,10}`),
		rapid.StringMatching(`-?922337203685477580[6-9](\.0)?`),
	)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		f := facts(t, fmt.Sprintf(`{"a": %s, "b": %s}`, a, b))
		// Each operand is an argument or a literal.
		left := rapid.SampledFrom([]string{"args.a", "(" + a + ")"}).Draw(t, "left")
		right := rapid.SampledFrom([]string{"args.b", "(" + b + ")"}).Draw(t, "right")

		c := x.Cmp(y)
		var claims []string
		for op, holds := range map[string]bool{"<": c < 0, "<=": c <= 0, "==": c == 0, "!=": c != 0, ">=": c >= 0, ">": c > 0} {
			claims = append(claims, fmt.Sprintf("(%s %s %s) == %t", left, op, right, holds))
		}
		results := map[string]*big.Rat{"+": new(big.Rat).Add(x, y), "-": new(big.Rat).Sub(x, y), "*": new(big.Rat).Mul(x, y)}
		for op, want := range results {
			text := strings.TrimSuffix(strings.TrimRight(want.FloatString(300), "0"), ".")
			claims = append(claims, fmt.Sprintf("string(%s %s %s) == %q", left, op, right, text))
		}
		if y.Sign() != 0 {
			q := new(big.Rat).Quo(x, y)
			whole := new(big.Int).Quo(q.Num(), q.Denom())
			claims = append(claims,
				fmt.Sprintf("%s / %s * %s == (%s)", left, right, q.Denom(), q.Num()),
				fmt.Sprintf("%[1]s %% %[2]s == %[1]s - (%[3]s) * %[2]s", left, right, whole))
		}
		when := strings.Join(claims, " && ")
		if got := evaluate(t, when, f); got != "true" {
			t.Fatalf("%s: got %s", when, got)
		}
	})
}
