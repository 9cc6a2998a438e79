package x11

import "image"

// Key is a key of the keyboard: a keycode.
type Key byte

// Symbol is what a key stands for: a keysym.
type Symbol uint32

// SymbolOf returns the symbol of a printing character.
func SymbolOf(r rune) Symbol {
	if r < 0x100 {
		return Symbol(r)
	}
	return Symbol(r) | 0x01000000
}

// Binding is what a key gives by itself, and with Shift. A key that gives nothing is Free.
type Binding struct {
	Key            Key
	Plain, Shifted Symbol
	Free           bool
}

// Keyboard returns the binding of each key.
func (c *Conn) Keyboard() (bindings []Binding) {
	count := int(c.maxKey) - int(c.minKey) + 1
	reply := c.ask(101, c.minKey, byte(count), uint16(0)) // GetKeyboardMapping
	size := 4 * int(reply.byte(1))
	for i := range count {
		row := message(reply.slice(header+i*size, size))
		binding := Binding{Key: c.minKey + Key(i), Plain: Symbol(row.uint32(0)), Shifted: Symbol(row.uint32(4)), Free: len(row) > 0}
		for _, b := range row {
			binding.Free = binding.Free && b == 0
		}
		bindings = append(bindings, binding)
	}
	return bindings
}

// Bind has a key give a symbol, with Shift or without.
func (c *Conn) Bind(key Key, symbol Symbol) {
	c.send(100, 1, key, byte(2), uint16(0), symbol, symbol) // ChangeKeyboardMapping
}

// The kinds of input event. Each release follows its press.
const (
	keyPress    = 2
	buttonPress = 4
	motion      = 6
)

func (c *Conn) fake(kind, detail byte, at image.Point) {
	c.send(c.xtest, 2, kind, detail, [6]byte{}, c.Root, [8]byte{}, int16(at.X), int16(at.Y), [8]byte{})
}

// Strike presses keys in order, and lets go of them in the opposite order.
func (c *Conn) Strike(keys ...Key) {
	for _, key := range keys {
		c.fake(keyPress, byte(key), image.Point{})
	}
	for i := range keys {
		c.fake(keyPress+1, byte(keys[len(keys)-1-i]), image.Point{})
	}
}

// Point moves the pointer.
func (c *Conn) Point(at image.Point) { c.fake(motion, 0, at) }

// Click presses a button of the pointer, and lets go of it.
func (c *Conn) Click(button byte) {
	c.fake(buttonPress, button, image.Point{})
	c.fake(buttonPress+1, button, image.Point{})
}
