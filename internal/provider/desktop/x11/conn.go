// Package x11 speaks the little of the X protocol that a desktop needs, to a server
// that it does not trust. Each answer is awaited for a bounded time and checked against
// the size that its request allows, and nothing runs in the background.
package x11

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

var order = binary.LittleEndian

const (
	// patience is how long the server may take over one answer.
	patience = 10 * time.Second
	// header is the size of an error, of an event and of the start of a reply.
	header = 32
	// maxReply bounds every reply but an image.
	maxReply = 256 << 10
	// maxEvents is how many unwanted events may come before an answer.
	maxEvents = 1 << 16
)

// Cookie is the secret by which a server knows its clients.
type Cookie [16]byte

const scheme = "MIT-MAGIC-COOKIE-1"

// Authority is an X authority file that has the cookie for every display.
func (c Cookie) Authority() []byte {
	file := []byte{0xff, 0xff} // any address family
	for _, field := range []string{"", "", scheme, string(c[:])} {
		file = append(binary.BigEndian.AppendUint16(file, uint16(len(field))), field...)
	}
	return file
}

// Conn is a connection to one screen. It is not safe for concurrent use, Close apart.
//
// Its first failure is kept for Err, and from then on each request gives zeros. So does
// one that the server refuses, which is no failure: a window can go at any time.
type Conn struct {
	Root          Window
	width, height int

	socket   net.Conn
	err      error
	sequence uint16
	// The ids of a client's resources differ only in the bits of idMask.
	idBase, idMask uint32
	minKey, maxKey Key
	xtest          byte
	atoms          map[string]uint32
}

// Open greets a server, whose screen must be of the given size and in true colour.
func Open(socket net.Conn, cookie Cookie, width, height int) (*Conn, error) {
	c := &Conn{socket: socket, width: width, height: height, atoms: map[string]uint32{}}
	c.greet(cookie)
	const name = "XTEST"
	extension := c.ask(98, uint32(len(name)), []byte(name))
	if c.xtest = extension.byte(9); extension.byte(8) == 0 {
		c.fail(errors.New("it has no XTEST extension"))
	}
	return c, c.err
}

func (c *Conn) greet(cookie Cookie) {
	c.write(encode([]byte{'l', 0}, uint16(11), uint16(0), uint16(len(scheme)), uint32(len(cookie)), []byte(scheme), cookie[:]))
	start := c.read(make([]byte, 8))
	setup := c.read(make([]byte, 4*int(start.uint16(6))))
	if start.byte(0) != 1 {
		c.fail(errors.New("it refused the connection"))
	}
	c.idBase, c.idMask = setup.uint32(4), setup.uint32(8)
	c.minKey, c.maxKey = Key(setup.byte(26)), Key(setup.byte(27))
	screen := 32 + padded(int(setup.uint16(16))) + 8*int(setup.byte(21))
	c.Root = Window(setup.uint32(screen))
	if int(setup.uint16(screen+20)) != c.width || int(setup.uint16(screen+22)) != c.height || setup.byte(screen+38) != 24 || setup.byte(22) != 0 {
		c.fail(errors.New("its screen is not the one asked for"))
	}
}

// Err says why the connection is of no more use, or is nil.
func (c *Conn) Err() error { return c.err }

// Close ends the connection, and any request that waits on it.
func (c *Conn) Close() { _ = c.socket.Close() }

func (c *Conn) fail(err error) {
	if c.err == nil && err != nil {
		c.err = err
		c.Close()
	}
}

func (c *Conn) write(data []byte) {
	if c.err == nil {
		c.fail(c.socket.SetDeadline(time.Now().Add(patience)))
		_, err := c.socket.Write(data)
		c.fail(err)
	}
}

func (c *Conn) read(into []byte) message {
	if c.err == nil {
		_, err := io.ReadFull(c.socket, into)
		c.fail(err)
	}
	if c.err != nil {
		return nil
	}
	return into
}

// send makes a request that has no reply.
func (c *Conn) send(opcode, detail byte, fields ...any) {
	request := encode([]byte{opcode, detail, 0, 0}, fields...)
	order.PutUint16(request[2:], uint16(len(request)/4))
	c.sequence++
	c.write(request)
}

// ask makes a request, and returns its reply.
func (c *Conn) ask(opcode byte, fields ...any) message {
	c.send(opcode, 0, fields...)
	start, size := c.await(maxReply)
	return append(start, c.read(make([]byte, size))...)
}

// await reads the start of the last request's reply, and says how much is to follow.
func (c *Conn) await(limit int) (start message, size int) {
	buffer := make([]byte, header)
	for range maxEvents {
		const isError, isReply = 0, 1
		start = c.read(buffer)
		kind, ours, words := start.byte(0), start.uint16(2) == c.sequence, start.uint32(4)
		switch {
		case c.err != nil, kind == isError && ours:
			return nil, 0
		case kind != isReply:
		case !ours || words > uint32(limit/4):
			c.fail(fmt.Errorf("it sent a reply of %d bytes that was not asked for", header+4*int64(words)))
		default:
			return start, 4 * int(words)
		}
	}
	c.fail(errors.New("it sends events without end"))
	return nil, 0
}

// encode appends numbers of fixed size, and slices of them, each slice padded to whole words.
func encode(data []byte, fields ...any) []byte {
	for _, field := range fields {
		var err error
		if data, err = binary.Append(data, order, field); err != nil {
			panic(err) // a field of no fixed size, whatever the server does
		}
		if _, text := field.([]byte); text {
			data = append(data, make([]byte, padded(len(data))-len(data))...)
		}
	}
	return data
}

func padded(size int) int { return (size + 3) &^ 3 }

// message is what the server sent. Past its end it reads as zeros.
type message []byte

func (m message) slice(at, size int) []byte { return m[min(at, len(m)):min(at+size, len(m))] }

func (m message) uint32(at int) uint32 {
	var word [4]byte
	copy(word[:], m.slice(at, len(word)))
	return order.Uint32(word[:])
}

func (m message) uint16(at int) uint16 { return uint16(m.uint32(at)) }
func (m message) byte(at int) byte     { return byte(m.uint32(at)) }
