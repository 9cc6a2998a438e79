package search

import (
	"encoding/binary"
	"math"
	"math/bits"
	"time"
)

// Actions are numbered as the log first has them, and the numbers fall into blocks.
const blockSize = 1 << 16

// A bitmap is a set of one block's actions.
type bitmap [blockSize / 64]uint64

// fullSize is that of a stored bitmap. A smaller set is stored as a list of numbers.
const fullSize = blockSize / 8

// below returns the set of a block's first n actions.
func below(n int64) (b bitmap) {
	for i := range min(n/64, int64(len(b))) {
		b[i] = math.MaxUint64
	}
	if n < blockSize {
		b[n/64] = 1<<(n%64) - 1
	}
	return b
}

func (b *bitmap) set(n uint16)   { b[n/64] |= 1 << (n % 64) }
func (b *bitmap) unset(n uint16) { b[n/64] &^= 1 << (n % 64) }

// or adds a stored set.
func (b *bitmap) or(stored []byte) {
	if len(stored) == fullSize {
		for i := range b {
			b[i] |= binary.LittleEndian.Uint64(stored[8*i:])
		}
		return
	}
	for ; len(stored) >= 2; stored = stored[2:] {
		b.set(binary.LittleEndian.Uint16(stored))
	}
}

// and keeps what the other has too, and reports whether that is anything.
func (b *bitmap) and(other *bitmap) bool {
	var left uint64
	for i := range b {
		b[i] &= other[i]
		left |= b[i]
	}
	return left != 0
}

// descending yields the members, the highest first.
func (b *bitmap) descending(yield func(uint16) bool) {
	for i := len(b) - 1; i >= 0; i-- {
		for word := b[i]; word != 0; {
			top := bits.Len64(word) - 1
			if word &^= 1 << top; !yield(uint16(64*i + top)) {
				return
			}
		}
	}
}

// store appends the set's stored form.
func (b *bitmap) store(dst []byte) []byte {
	members := 0
	for _, word := range b {
		members += bits.OnesCount64(word)
	}
	if 2*members < fullSize {
		for n := range b.descending {
			dst = binary.LittleEndian.AppendUint16(dst, n)
		}
		return dst
	}
	for _, word := range b {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

// times has, for each word of a block's bitmaps, the first and the last second in which
// one of its actions was made. The log is only roughly in the order of time: a read is
// recorded when it ends, and a clock can be set back.
type times []byte

// second is never 0, which stands for no action.
func second(t time.Time) uint32 { return uint32(min(max(t.Unix(), 1), math.MaxUint32)) }

func (t times) of(word int) (first, last uint32) {
	if len(t) < 8*word+8 {
		return 0, 0
	}
	return binary.LittleEndian.Uint32(t[8*word:]), binary.LittleEndian.Uint32(t[8*word+4:])
}

func (t times) with(n uint16, at uint32) times {
	word := int(n / 64)
	first, last := t.of(word)
	if first == 0 {
		t, first = append(t, make([]byte, max(8*word+8-len(t), 0))...), at
	}
	binary.LittleEndian.PutUint32(t[8*word:], min(first, at))
	binary.LittleEndian.PutUint32(t[8*word+4:], max(last, at))
	return t
}

// narrow keeps the words that may have an action from one second to another.
func (t times) narrow(b *bitmap, from, to uint32) {
	for word := range b {
		if first, last := t.of(word); last < from || first > to {
			b[word] = 0
		}
	}
}
