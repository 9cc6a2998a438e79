//go:build linux && (amd64 || arm64)

package helper

import (
	"encoding/binary"
	"errors"
)

// Op says what a message asks for.
type Op int

// The owner has three links to the helper. On Control and Work each request has one
// answer. On Events the helper only says what has ended.
const (
	OpBuild   Op = iota + 1 // Control: Plan, and the cgroups to join; the answer has the root
	OpSignal                // Control: ID, Number
	OpKill                  // Control: ID, or 0 for all
	OpRefresh               // Control
	OpStart                 // Work: ID, Args, Env, Path, Terminal, Full, and the files
	OpSocket                // Work: Family, Number (the type), and Path to connect to
)

// Message is a request, an answer or an event.
type Message struct {
	Op             Op
	ID             int
	Family, Number int
	Path           string
	Args, Env      []string
	// Slots has, for each descriptor of a command, its place in FDs, or -1 for /dev/null.
	Slots []int
	// Full says that the storage is used up, so that the command may write to no file.
	Terminal, Full bool
	Plan           Plan
	// An answer that reports a failure has Step, and Number is the errno, if any.
	Step string
	// In an event, Number is the exit code and Killed says that OpKill ended the command.
	// If nothing runs any more, Idle is the last ID that was started.
	Killed bool
	Idle   int
	// FDs travel beside the bytes.
	FDs []int
}

// Plan is a jail, in full.
type Plan struct {
	// Landlock leaves each node where it is on the host.
	Landlock bool
	// Stage is a folder of the host over which the root is put together.
	Stage, Image string
	// Nodes and Guards are sorted by At.
	Nodes  []Node
	Guards []Guard
	// These are rlimits, and the size of /dev/shm. Zero is none. Data is set only
	// where memory is watched, for want of a cgroup.
	Data, FileSize, Tasks, Shared int
	// Cores, if set, are the only ones that commands may use.
	Cores []int
}

// Kind is what a node puts in the tree.
type Kind int

// The kinds of node.
const (
	System   Kind = iota // a file or folder of the host, read-only
	ReadOnly             // a user's folder
	Writable             // a user's folder, written in place
	Overlay              // a user's folder, written to Upper
	Own                  // a folder of the jail's own, in which mount points may be made
	Device
	Link // Data is the target
	File // Data is the content
	Proc
	Terminals
	Shared
)

// Node is one part of a jail's tree. No path of the host has a link in it.
type Node struct {
	Kind              Kind
	At, Host          string
	Upper, Work, Mask string
	Data              string
}

// Hold is how a guard protects a path. Each does what those before it do.
type Hold int

// The holds.
const (
	Pin Hold = iota // it cannot be removed or renamed
	Freeze
	Conceal
)

// Guard protects a path inside, if it is there.
type Guard struct {
	At   string
	Hold Hold
}

func (m *Message) code(c *coder) {
	c.ints((*int)(&m.Op), &m.ID, &m.Family, &m.Number, &m.Idle)
	c.strings(&m.Path, &m.Step)
	c.bools(&m.Terminal, &m.Full, &m.Killed)
	list(c, &m.Args, func(s *string) { c.strings(s) })
	list(c, &m.Env, func(s *string) { c.strings(s) })
	list(c, &m.Slots, func(n *int) { c.ints(n) })

	p := &m.Plan
	c.bools(&p.Landlock)
	c.strings(&p.Stage, &p.Image)
	c.ints(&p.Data, &p.FileSize, &p.Tasks, &p.Shared)
	list(c, &p.Cores, func(n *int) { c.ints(n) })
	list(c, &p.Nodes, func(n *Node) {
		c.ints((*int)(&n.Kind))
		c.strings(&n.At, &n.Host, &n.Upper, &n.Work, &n.Mask, &n.Data)
	})
	list(c, &p.Guards, func(g *Guard) {
		c.ints((*int)(&g.Hold))
		c.strings(&g.At)
	})
}

var errGarbled = errors.New("a garbled message")

// coder writes or reads values, so that one function describes both directions.
// Encoders that use reflection take longer to warm up than a jail takes to build.
type coder struct {
	bytes           []byte
	reading, failed bool
}

func (c *coder) ints(values ...*int) {
	for _, v := range values {
		if !c.reading {
			c.bytes = binary.AppendVarint(c.bytes, int64(*v))
		} else if n, size := binary.Varint(c.bytes); size > 0 {
			*v, c.bytes = int(n), c.bytes[size:]
		} else {
			c.failed = true
		}
	}
}

// length codes a count of things that take at least a byte each.
func (c *coder) length(n int) int {
	c.ints(&n)
	if c.reading && (c.failed || n < 0 || n > len(c.bytes)) {
		c.failed = true
		return 0
	}
	return n
}

func (c *coder) bools(values ...*bool) {
	for _, v := range values {
		n := 0
		if *v {
			n = 1
		}
		if c.ints(&n); c.reading {
			*v = n != 0
		}
	}
}

func (c *coder) strings(values ...*string) {
	for _, v := range values {
		if n := c.length(len(*v)); c.reading {
			*v, c.bytes = string(c.bytes[:n]), c.bytes[n:]
		} else {
			c.bytes = append(c.bytes, *v...)
		}
	}
}

func list[T any](c *coder, values *[]T, each func(*T)) {
	if n := c.length(len(*values)); c.reading && n > 0 {
		*values = make([]T, n)
	}
	for i := range *values {
		each(&(*values)[i])
	}
}
