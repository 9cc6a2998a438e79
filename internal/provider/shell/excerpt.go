package shell

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// excerpt keeps the two ends of any amount of text.
type excerpt struct {
	headSize, tailSize int
	// tail grows to twice its size before it is trimmed.
	head, tail []byte
	total      int64
}

func (e *excerpt) add(data []byte) {
	e.total += int64(len(data))
	n := min(e.headSize-len(e.head), len(data))
	e.head, data = append(e.head, data[:n]...), data[n:]
	data = last(data, e.tailSize)
	if len(e.tail)+len(data) > 2*e.tailSize {
		e.tail = append(e.tail[:0], last(e.tail, e.tailSize-len(data))...)
	}
	e.tail = append(e.tail, data...)
}

func last(data []byte, n int) []byte { return data[max(len(data)-n, 0):] }

// near is how far a cut moves to fall between lines.
const near = 512

// text marks the place where it has cut bytes. It never cuts through a character.
func (e *excerpt) text() (text string, cut int64) {
	head, tail := e.head, last(e.tail, e.tailSize)
	if int64(len(head)+len(tail)) == e.total {
		return string(head) + string(tail), 0
	}
	gap := ""
	if i := bytes.LastIndexByte(head, '\n'); i >= 0 && i >= len(head)-near {
		head = head[:i+1]
	} else if head = head[:wholeEnd(head)]; len(head) > 0 {
		gap = "\n"
	}
	if i := bytes.IndexByte(tail, '\n'); i >= 0 && i < min(near, len(tail)-1) {
		tail = tail[i+1:]
	}
	for i := 1; i < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	cut = e.total - int64(len(head)+len(tail))
	return fmt.Sprintf("%s%s[... %d of %d bytes left out ...]\n%s", head, gap, cut, e.total, tail), cut
}

// wholeEnd returns the length of data without an unfinished character at its end.
func wholeEnd(data []byte) int {
	for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				return i
			}
			break
		}
	}
	return len(data)
}
