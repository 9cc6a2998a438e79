//go:build linux && (amd64 || arm64)

package helper

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxFDs is how many descriptors a message can carry.
const MaxFDs = 64

// Conn is one end of a link: a stream socket, on which a message is its length and its bytes.
type Conn struct {
	file *os.File
	raw  syscall.RawConn
	turn sync.Mutex
	oob  []byte
}

// NewConn takes over a socket.
func NewConn(fd int) *Conn {
	file := os.NewFile(uintptr(fd), "jail")
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &Conn{file: file, raw: raw, oob: make([]byte, unix.CmsgSpace(4*MaxFDs))}
}

// Close ends the link, even if a child that is being forked has a copy of the socket.
func (c *Conn) Close() {
	_ = c.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	c.file.Close()
}

// Call sends a request and waits for its answer. What the helper refuses is a *Failure.
func (c *Conn) Call(request *Message) (*Message, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if err := c.send(request); err != nil {
		return nil, err
	}
	answer, err := c.Receive()
	if err == nil && answer.Step != "" {
		return nil, &Failure{answer.Step, syscall.Errno(answer.Number)}
	}
	return answer, err
}

func (c *Conn) send(m *Message) error {
	out := coder{bytes: make([]byte, 4, 512)}
	m.code(&out)
	binary.LittleEndian.PutUint32(out.bytes, uint32(len(out.bytes)-4))
	var rights []byte
	if len(m.FDs) > 0 {
		rights = unix.UnixRights(m.FDs...)
	}
	var err error
	closed := c.raw.Write(func(fd uintptr) bool {
		for len(out.bytes) > 0 {
			var n int
			switch n, err = unix.SendmsgN(int(fd), out.bytes, rights, nil, unix.MSG_NOSIGNAL); {
			case err == nil:
				out.bytes, rights = out.bytes[n:], nil
			case !errors.Is(err, unix.EINTR):
				return !errors.Is(err, unix.EAGAIN)
			}
		}
		return true
	})
	return errors.Join(closed, err)
}

// Receive waits for a message. The caller closes its descriptors.
func (c *Conn) Receive() (*Message, error) {
	var (
		head       [4]byte
		n, control int
		err        error
	)
	closed := c.raw.Read(func(fd uintptr) bool {
		for {
			n, control, _, _, err = unix.Recvmsg(int(fd), head[:], c.oob, unix.MSG_CMSG_CLOEXEC)
			if !errors.Is(err, unix.EINTR) {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
	})
	if err := errors.Join(closed, err); err != nil {
		return nil, err
	}
	m := &Message{}
	if parts, _ := unix.ParseSocketControlMessage(c.oob[:control]); len(parts) > 0 {
		m.FDs, _ = unix.ParseUnixRights(&parts[0])
	}
	in := coder{reading: true}
	if _, err = io.ReadFull(c.file, head[n:]); err == nil {
		in.bytes = make([]byte, binary.LittleEndian.Uint32(head[:]))
		_, err = io.ReadFull(c.file, in.bytes)
	}
	if m.code(&in); err == nil && in.failed {
		err = errGarbled
	}
	if err != nil {
		CloseAll(m.FDs)
		return nil, err
	}
	return m, nil
}

// answer replies with descriptors, which it closes, or with an error.
func (c *Conn) answer(err error, fds ...int) {
	m := &Message{FDs: fds}
	if err != nil {
		failure := &Failure{Step: err.Error()}
		errors.As(err, &failure)
		m = &Message{Step: failure.Step, Number: int(failure.Errno)}
	}
	_ = c.send(m) // if the owner has gone, the next Receive says so
	CloseAll(m.FDs)
}

// CloseAll closes descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}

// Failure is a step that the helper could not take.
type Failure struct {
	Step  string
	Errno syscall.Errno
}

func (f *Failure) Error() string {
	if f.Errno == 0 {
		return f.Step
	}
	return f.Step + ": " + f.Errno.Error()
}

func (f *Failure) Unwrap() error { return f.Errno }

// The steps that the owner tells apart.
const (
	StepFind    = "finding the program"
	StepProc    = "mounting /proc"
	StepOverlay = "mounting an overlay"
)

// failed names the step that an error, if there is one, came from.
func failed(step string, err error) error {
	var (
		failure *Failure
		errno   syscall.Errno
	)
	switch {
	case err == nil || errors.As(err, &failure):
		return err
	case errors.As(err, &errno):
		return &Failure{step, errno}
	}
	return &Failure{Step: step + ": " + err.Error()}
}
