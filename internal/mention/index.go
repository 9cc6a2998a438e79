package mention

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Index has the hashes of the words of actions that no longer change, so that a search
// reads only those which may have its value. It is safe for concurrent use.
type Index struct {
	mu    sync.RWMutex
	words map[string][]uint32 // sorted, by action id
	bytes int
}

// An Index takes about maxBytes at most: perAction for each action, and four for each of its words.
const (
	maxBytes  = 16 << 20
	perAction = 100
)

// Sift returns the ids, in their order, but for those that are known to lack a value.
func (x *Index) Sift(ids []string, value string) (left []string) {
	if fraction.MatchString(value) {
		value = strings.Replace(strings.TrimRight(value, "0"), ".", " ", 1) // it may be written with more zeros
	}
	wanted := distinct(appendWords(nil, value))
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, id := range ids {
		words, known := x.words[id]
		lacks := func(word uint32) bool { _, has := slices.BinarySearch(words, word); return !has }
		if !known || !slices.ContainsFunc(wanted, lacks) {
			left = append(left, id)
		}
	}
	return left
}

// Note takes all the payloads of an action, unless it has them. It reports whether another had to go.
func (x *Index) Note(id string, payloads ...jsontext.Value) (displaced bool) {
	x.mu.RLock()
	_, known := x.words[id]
	x.mu.RUnlock()
	if known {
		return false
	}
	var words []uint32
	for _, raw := range payloads {
		anyText(raw, func(text string) bool { words = appendWords(words, text); return false })
	}
	return x.put(strings.Clone(id), slices.Clone(distinct(words)))
}

func (x *Index) put(id string, words []uint32) (displaced bool) {
	size := func(words []uint32) int { return perAction + 4*len(words) }
	x.mu.Lock()
	defer x.mu.Unlock()
	if _, known := x.words[id]; known {
		return false
	}
	// Room is made at random. Were the oldest dropped, a task that does not fit would miss every time.
	for x.bytes += size(words); x.bytes > maxBytes && len(x.words) > 0; displaced = true {
		for other, its := range x.words {
			x.bytes -= size(its)
			delete(x.words, other)
			break
		}
	}
	if x.words == nil {
		x.words = map[string][]uint32{}
	}
	x.words[id] = words
	return displaced
}

var seed = maphash.MakeSeed()

// appendWords gives a text every hash that it gives a value which is In it. So each letter beyond
// ASCII is a word, since a value may start at any, and what follows a point counts without its last zeros too.
// Two words that are joined, as in an address, also count together: each alone may be everywhere.
func appendWords(words []uint32, text string) []uint32 {
	add := func(word string) { words = append(words, uint32(maphash.String(seed, word))) }
	for start, lastStart, lastEnd := 0, 0, -2; start < len(text); {
		r, size := utf8.DecodeRuneInString(text[start:])
		end := start + size
		for inWord(r) && end < len(text) && inWord(rune(text[end])) {
			end++
		}
		if inWord(r) || r >= utf8.RuneSelf {
			add(text[start:end])
			if start == lastEnd || start == lastEnd+1 && text[lastEnd] != ' ' {
				add(text[lastStart:end])
			}
			if start > 0 && text[start-1] == '.' && text[end-1] == '0' {
				add(strings.TrimRight(text[start:end], "0"))
			}
			lastStart, lastEnd = start, end
		}
		start = end
	}
	return words
}

func distinct(words []uint32) []uint32 {
	slices.Sort(words)
	return slices.Compact(words)
}
