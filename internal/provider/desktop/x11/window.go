package x11

import (
	"errors"
	"image"
	"math/bits"
	"strings"
)

// Window is a window's id; 0 is none.
type Window uint32

// Client is the same for all the windows of one connection.
type Client uint32

// Client says who made a window.
func (c *Conn) Client(w Window) Client { return Client(uint32(w) &^ c.idMask) }

// Family returns a window's parent, and its children from the lowest to the highest.
func (c *Conn) Family(w Window) (parent Window, children []Window) {
	reply := c.ask(15, w) // QueryTree
	for at := header; at < len(reply); at += 4 {
		children = append(children, Window(reply.uint32(at)))
	}
	return Window(reply.uint32(12)), children
}

// Shown reports whether a window is drawn, and whether it is a popup, such as a menu,
// which a window manager must leave alone.
func (c *Conn) Shown(w Window) (shown, popup bool) {
	const inputOutput, viewable = 1, 2
	reply := c.ask(3, w) // GetWindowAttributes
	return reply.uint16(12) == inputOutput && reply.byte(26) == viewable, reply.byte(27) != 0
}

// Bounds is a window's place in its parent, with its border.
func (c *Conn) Bounds(w Window) image.Rectangle {
	reply := c.ask(14, w) // GetGeometry
	x, y, borders := int(int16(reply.uint16(12))), int(int16(reply.uint16(14))), 2*int(reply.uint16(20))
	return image.Rect(x, y, x+int(reply.uint16(16))+borders, y+int(reply.uint16(18))+borders)
}

// Title returns the start of a window's title, as valid UTF-8.
func (c *Conn) Title(w Window) string {
	value, kind := c.property(w, "_NET_WM_NAME")
	if len(value) == 0 {
		value, kind = c.property(w, "WM_NAME")
	}
	if kind != c.atom("STRING") {
		return strings.ToValidUTF8(string(value), "\uFFFD")
	}
	latin := make([]rune, len(value))
	for i, b := range value {
		latin[i] = rune(b)
	}
	return string(latin)
}

// Owner returns the window of which this one is a dialog.
func (c *Conn) Owner(w Window) Window {
	value, _ := c.property(w, "WM_TRANSIENT_FOR")
	return Window(value.uint32(0))
}

func (c *Conn) property(w Window, name string) (value message, kind uint32) {
	const limit = 256
	reply := c.ask(20, w, c.atom(name), uint32(0), uint32(0), uint32(limit/4)) // GetProperty
	size := int(min(reply.uint32(16), limit)) * int(reply.byte(1)/8)
	return reply.slice(header, min(size, limit)), reply.uint32(8)
}

func (c *Conn) atom(name string) uint32 {
	if c.atoms[name] == 0 {
		c.atoms[name] = c.ask(16, uint32(len(name)), []byte(name)).uint32(8) // InternAtom
	}
	return c.atoms[name]
}

func (c *Conn) configure(w Window, mask uint32, values ...int32) { c.send(12, 0, w, mask, values) }

// Move puts a window's corner at a point.
func (c *Conn) Move(w Window, to image.Point) { c.configure(w, 0x03, int32(to.X), int32(to.Y)) }

// Resize gives a window a size, and takes its border away.
func (c *Conn) Resize(w Window, to image.Point) { c.configure(w, 0x1c, int32(to.X), int32(to.Y), 0) }

// Raise puts a window above all others.
func (c *Conn) Raise(w Window) { c.configure(w, 0x40, 0) }

// Focus has keys go to a window, and nowhere once that has gone.
func (c *Conn) Focus(w Window) { c.send(42, 0, w, uint32(0)) }

// Focused returns the window to which keys go, which may be inside another.
func (c *Conn) Focused() Window { return Window(c.ask(43).uint32(8)) }

// Capture reads the screen, less the pointer, as four bytes to a pixel. It reuses an earlier frame.
func (c *Conn) Capture(frame []byte) []byte {
	if frame == nil {
		frame = make([]byte, 4*c.width*c.height)
	}
	c.send(73, 2, c.Root, uint32(0), uint16(c.width), uint16(c.height), uint32(0xffffff)) // GetImage
	if _, size := c.await(len(frame)); size != len(frame) {
		c.fail(errors.New("it gave no picture of the screen"))
	}
	c.read(frame)
	return frame
}

// Develop makes a picture of a frame, which is of no more use afterwards.
func (c *Conn) Develop(frame []byte) *image.RGBA {
	for at := 0; at < len(frame); at += 4 {
		order.PutUint32(frame[at:], bits.ReverseBytes32(order.Uint32(frame[at:])<<8|0xff))
	}
	return &image.RGBA{Pix: frame, Stride: 4 * c.width, Rect: image.Rect(0, 0, c.width, c.height)}
}

// Prefer sets a whole number among the XSETTINGS, by which toolkits learn of the
// user's preferences. It can be called once.
func (c *Conn) Prefer(name string, value uint32) {
	const inputOnly = 2
	w, kind := c.idBase|c.idMask&-c.idMask, c.atom("_XSETTINGS_SETTINGS")
	settings := encode(nil, [3]uint32{0, 0, 1}, [2]uint16{0, uint16(len(name))}, []byte(name), uint32(0), value)
	c.send(1, 0, w, c.Root, [6]uint16{0, 0, 1, 1, 0, inputOnly}, [2]uint32{}) // CreateWindow
	c.send(18, 0, w, kind, kind, uint32(8), uint32(len(settings)), settings)  // ChangeProperty
	c.send(22, 0, w, c.atom("_XSETTINGS_S0"), uint32(0))                      // SetSelectionOwner
	c.Focused()
}
