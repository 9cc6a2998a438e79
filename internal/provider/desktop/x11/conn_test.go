package x11

import (
	"bytes"
	"image/color"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// recording is a server that has said all that it will.
type recording struct {
	net.Conn
	said *bytes.Reader
}

func (r recording) Read(p []byte) (int, error)  { return r.said.Read(p) }
func (r recording) Write(p []byte) (int, error) { return len(p), nil }
func (r recording) SetDeadline(time.Time) error { return nil }
func (r recording) Close() error                { return nil }

func open(said ...[]byte) (*Conn, error) {
	return Open(recording{said: bytes.NewReader(slices.Concat(said...))}, Cookie{}, 4, 4)
}

func reply(sequence uint16, words uint32, fields ...any) []byte {
	data := encode([]byte{1, 8}, append([]any{sequence, words}, fields...)...)
	return append(data, make([]byte, max(0, header-len(data)))...)
}

// welcome is that of a server with XTEST and a screen of 4 by 4.
func welcome() []byte {
	setup := make([]byte, 72)
	setup[26], setup[27], setup[52], setup[54], setup[70] = 8, 255, 4, 4, 24
	return slices.Concat([]byte{1, 0, 11, 0, 0, 0, 18, 0}, setup, reply(1, 0, []byte{1, 132}))
}

func TestBadServerFailsTheConnectionAtNoCost(t *testing.T) {
	event := append([]byte{34}, make([]byte, header-1)...)
	for name, c := range map[string]struct {
		said []byte
		want string
	}{
		"dead":              {nil, "EOF"},
		"half a reply":      {reply(2, 16), "EOF"},
		"enormous reply":    {reply(2, 1<<32-1), "not asked for"},
		"somebody else's":   {reply(9, 0), "not asked for"},
		"too small a reply": {reply(2, 0), "no picture"},
		"only events":       {bytes.Repeat(event, maxEvents+1), "without end"},
	} {
		conn, err := open(welcome(), c.said)
		if err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		conn.Capture(nil)
		runtime.ReadMemStats(&after)
		if err := conn.Err(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		if spent := after.TotalAlloc - before.TotalAlloc; spent > maxReply {
			t.Errorf("%s: allocated %d bytes", name, spent)
		}
	}
}

func TestWindowThatHasGoneIsNoFailure(t *testing.T) {
	refusal := encode([]byte{0, 3}, uint16(2), [28]byte{})
	conn, _ := open(welcome(), refusal, reply(3, 0, uint32(77)))
	if bounds, focused := conn.Bounds(5), conn.Focused(); !bounds.Empty() || focused != 77 || conn.Err() != nil {
		t.Errorf("got %v, %v, %v", bounds, focused, conn.Err())
	}
}

func TestPictureHasTheScreensColours(t *testing.T) {
	conn, _ := open(welcome(), reply(2, 16), bytes.Repeat([]byte{3, 2, 1, 0}, 16))
	if got := conn.Develop(conn.Capture(nil)).RGBAAt(3, 3); got != (color.RGBA{1, 2, 3, 0xff}) {
		t.Errorf("got %v, %v", got, conn.Err())
	}
}

func FuzzServer(f *testing.F) {
	f.Add(welcome())
	f.Add(slices.Concat(welcome(), reply(2, 0, uint32(300)), reply(3, 1, [6]uint32{31, 0, 1<<32 - 1}, []byte("a\xffc")), reply(4, 0, uint32(31))))
	f.Fuzz(func(t *testing.T, said []byte) {
		conn, _ := open(said)
		if title := conn.Title(1); len(title) > 1024 || title != strings.ToValidUTF8(title, "") {
			t.Errorf("title %q", title)
		}
		conn.Family(1)
		conn.Shown(1)
		conn.Bounds(1)
		conn.Owner(1)
		conn.Keyboard()
		conn.Prefer("a", 1)
		conn.Capture(nil)
	})
}
