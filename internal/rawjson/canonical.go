package rawjson

import (
	"slices"
	"strconv"
	"strings"
)

// AppendCanonical writes the one spelling of a tree from Parse: keys sorted,
// strings minimally escaped, numbers by exact value. Two values have the same
// canonical form if and only if they mean the same. (RFC 8785 will not do: it
// rounds numbers to float64, which makes 9007199254740993 its neighbour.)
func AppendCanonical(dst []byte, value any) []byte { return appendTree(dst, value, true) }

// Encode writes a tree from Parse with its keys sorted, and its numbers as they
// were written.
func Encode(value any) []byte { return appendTree(nil, value, false) }

func appendTree(dst []byte, value any, canonical bool) []byte {
	switch value := value.(type) {
	case map[string]any:
		names := make([]string, 0, 16)
		for name := range value {
			names = append(names, name)
		}
		slices.Sort(names)
		dst = append(dst, '{')
		for i, name := range names {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendTree(append(AppendString(dst, name), ':'), value[name], canonical)
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for i, item := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendTree(dst, item, canonical)
		}
		return append(dst, ']')
	case string:
		return AppendString(dst, value)
	case Number:
		if !canonical {
			return append(dst, value...)
		}
		number, _ := split(value)
		return number.append(dst)
	case bool:
		return strconv.AppendBool(dst, value)
	default:
		return append(dst, "null"...)
	}
}

// decimal is digits × 10^exponent, with no zero at either end of digits.
type decimal struct {
	negative bool
	digits   string
	exponent int
}

// split takes a valid JSON number apart. It reports false past the limits.
func split(number Number) (decimal, bool) {
	text, negative := strings.CutPrefix(string(number), "-")
	exponent := 0
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.Atoi(text[at+1:]); err != nil || exponent > MaxExponent || exponent < -MaxExponent {
			return decimal{}, false
		}
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := whole + fraction
	digits := strings.TrimRight(all, "0")
	exponent += len(all) - len(digits) - len(fraction)
	return decimal{negative, strings.TrimLeft(digits, "0"), exponent}, len(all) <= MaxDigits
}

func (d decimal) append(dst []byte) []byte {
	if d.digits == "" {
		return append(dst, '0')
	}
	if d.negative {
		dst = append(dst, '-')
	}
	dst = append(dst, d.digits...)
	if d.exponent != 0 {
		dst = strconv.AppendInt(append(dst, 'e'), int64(d.exponent), 10)
	}
	return dst
}
