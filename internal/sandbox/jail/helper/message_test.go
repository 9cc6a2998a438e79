//go:build linux && (amd64 || arm64)

package helper

import (
	"reflect"
	"testing"
)

func encode(m *Message) []byte {
	var out coder
	m.code(&out)
	return out.bytes
}

var whole = Message{
	Op: OpStart, ID: 1, Family: 2, Number: -3, Path: "p", Args: []string{"a", ""}, Env: []string{"\x00\xff"}, Slots: []int{-1, 0},
	Terminal: true, Full: true, Step: "s", Killed: true, Idle: 4,
	Plan: Plan{
		Landlock: true, Stage: "s", Image: "i", Data: 1 << 40, FileSize: 2, Tasks: 3, Shared: 4, Cores: []int{5},
		Nodes: []Node{{Overlay, "a", "h", "u", "w", "m", "d"}}, Guards: []Guard{{"g", Conceal}},
	},
}

func TestEachFieldTravels(t *testing.T) {
	var got Message
	in := coder{bytes: encode(&whole), reading: true}
	if got.code(&in); in.failed || len(in.bytes) > 0 || !reflect.DeepEqual(got, whole) {
		t.Errorf("got %+v", got)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(encode(&whole))
	f.Add(encode(&Message{})[:7])
	f.Fuzz(func(t *testing.T, bytes []byte) {
		var first, second Message
		in := coder{bytes: bytes, reading: true}
		if first.code(&in); in.failed {
			return
		}
		if second.code(&coder{bytes: encode(&first), reading: true}); !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v", first, second)
		}
	})
}
