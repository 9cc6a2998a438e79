package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"actionplane/internal/rawjson"
)

// maxBits bounds a result, so that repeated multiplication cannot fill memory.
// It holds the product of any two numbers that rawjson accepts.
const maxBits = 1 << 14

var decimalType = types.NewOpaqueType("decimal")

// decimal is an exact number that is no int64. Every number that is one is a
// types.Int instead, so each value has one form, and CEL's own functions take
// a whole number however it was written.
type decimal struct{ *big.Rat }

func (d decimal) Type() ref.Type { return decimalType }
func (d decimal) Value() any     { return d }

func (d decimal) Equal(other ref.Val) ref.Val {
	o, ok := other.(decimal)
	return types.Bool(ok && d.Cmp(o.Rat) == 0)
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	return failure("a decimal cannot become %s", to.TypeName())
}

func (d decimal) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a decimal cannot become %s", to)
}

// number gives r its one form. It keeps r.
func number(r *big.Rat) ref.Val {
	switch {
	case r.IsInt() && r.Num().IsInt64():
		return types.Int(r.Num().Int64())
	case r.Num().BitLen() > maxBits || r.Denom().BitLen() > maxBits:
		return failure("a number has too many digits")
	}
	return decimal{r}
}

// fromJSON converts a number that rawjson has accepted.
func fromJSON(text rawjson.Number) ref.Val {
	// Counts and prices fit an int64, which is several times faster to read.
	whole, fraction, _ := strings.Cut(string(text), ".")
	if n, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil && len(fraction) <= 18 {
		if fraction == "" {
			return types.Int(n)
		}
		scale := int64(1)
		for range len(fraction) {
			scale *= 10
		}
		return number(big.NewRat(n, scale))
	}
	r, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return types.NewErr("%.40q is not a number", text)
	}
	return number(r)
}

// toDecimal is decimal() and double(). Text must be a JSON number.
func toDecimal(v ref.Val) ref.Val {
	if isNumber(v) {
		return v
	}
	text, ok := v.(types.String)
	if !ok {
		return failure("%s is not a number", kindOf(v))
	}
	parsed, err := rawjson.Parse([]byte(text))
	n, ok := parsed.(rawjson.Number)
	if err != nil || !ok {
		return types.NewErr("%.40q is not a number, or has too many digits", string(text))
	}
	return fromJSON(n)
}

func isNumber(v ref.Val) bool {
	switch v.(type) {
	case types.Int, decimal:
		return true
	}
	return false
}

// rat returns the value of a number, which the caller must not change.
func rat(v ref.Val) *big.Rat {
	if d, ok := v.(decimal); ok {
		return d.Rat
	}
	return new(big.Rat).SetInt64(int64(v.(types.Int)))
}

func compareNumbers(a, b ref.Val) int {
	aNum, aDenom, aSmall := small(a)
	bNum, bDenom, bSmall := small(b)
	if aSmall && bSmall {
		return cmp.Compare(aNum*bDenom, bNum*aDenom)
	}
	return rat(a).Cmp(rat(b))
}

// small gives a number as a fraction if both parts fit 32 bits, so that their
// products cannot overflow.
func small(v ref.Val) (num, denom int64, ok bool) {
	if d, isDecimal := v.(decimal); isDecimal {
		return d.Num().Int64(), d.Denom().Int64(), d.Num().BitLen() < 32 && d.Denom().BitLen() < 32
	}
	num = int64(v.(types.Int))
	return num, 1, num == int64(int32(num))
}

// truncate drops the fraction, rounding toward zero.
func truncate(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
}

// remainder sets z to what is left of x after whole multiples of y. Like CEL's
// own, it has the sign of x.
func remainder(z, x, y *big.Rat) *big.Rat {
	return z.Sub(x, z.Mul(truncate(z.Quo(x, y)), y))
}

// numberText is the plain decimal form, with no exponent and no spare zero.
func numberText(v ref.Val) (string, error) {
	r := rat(v)
	digits, exact := r.FloatPrec()
	if !exact {
		return "", errors.New("a quotient has no exact decimal form; round it with int()")
	}
	return r.FloatString(digits), nil
}

// adapter turns the parts of a rawjson tree into CEL values as they are read.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case ref.Val:
		return value
	case string:
		return types.String(value)
	case Lazy:
		return a.NativeToValue(value.Load())
	case rawjson.Number:
		return fromJSON(value)
	case map[string]any:
		return types.NewStringInterfaceMap(a, value)
	case []any:
		return types.NewDynamicList(a, value)
	case float32, float64:
		return failure("a floating-point value cannot be compared exactly")
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}
