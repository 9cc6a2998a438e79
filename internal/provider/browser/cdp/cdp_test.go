package cdp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"testing"
)

func TestBrowserIsKilledBeforeItLosesItsPipes(t *testing.T) {
	from, answers, err1 := os.Pipe()
	commands, to, err2 := os.Pipe()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	defer commands.Close()
	defer answers.Close()
	open := errors.New("it was never killed")
	conn := New(from, to, func() { _, open = to.Write([]byte{0}) })
	go conn.Serve(func(Event) {})
	go func() {
		_, _ = bufio.NewReader(commands).ReadBytes(0)
		_, _ = io.WriteString(answers, "no JSON\x00")
	}()
	if err := conn.Call(t.Context(), "", "Browser.getVersion", nil, nil); !errors.Is(err, ErrClosed) {
		t.Errorf("a call to a browser that makes no sense gave %v", err)
	}
	if open != nil {
		t.Error(open)
	}
}

func FuzzNext(f *testing.F) {
	f.Add([]byte("short\x00\x00longer than the buffer\x00longer than the limit, and the buffer too\x00after\x00cut"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 32
		in, messages := bufio.NewReaderSize(bytes.NewReader(stream), 16), bytes.Split(stream, []byte{0})
		for _, want := range messages[:len(messages)-1] {
			if len(want) >= limit {
				want = nil
			}
			if got, err := next(in, limit); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
		if got, err := next(in, limit); err == nil {
			t.Errorf("got %q after the last message", got)
		}
	})
}
