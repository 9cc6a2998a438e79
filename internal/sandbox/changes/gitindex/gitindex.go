// Package gitindex tells a git index that has only been refreshed from one that has changed,
// and marks the entries whose files git is not to look for.
package gitindex

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
)

// MaxSize is the size of the largest index that is read.
const MaxSize = 64 << 20

// The layout, from gitformat-index(5).
const (
	headerSize = 12
	modeAt     = 24
	idAt       = 40
	// Of an entry's first flags, and of its second.
	extended, stage = 0x4000, 0x3000
	skipWorktree    = 0x4000
	// maxName bounds what a compressed name can grow to.
	maxName = 4096
)

var bigEndian = binary.BigEndian

// Index is one that depends on nothing but its entries.
type Index struct {
	idSize  int
	version uint32
	entries []entry
	// extensions has those that hold no offset into the file.
	extensions []byte
}

type entry struct {
	// head ends with the object's id. name is as it is stored, which in version 4 is after the last.
	head, name  []byte
	flags, more uint16
}

// Read gives nil for what is no index, or is a split or a sparse one.
func Read(file io.Reader, size int64) *Index {
	if size > MaxSize {
		return nil
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil
	}
	// The file does not say which hash its repository uses, but only one makes it end where it does.
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		if x := parse(data, idSize); x != nil {
			return x
		}
	}
	return nil
}

func parse(data []byte, idSize int) *Index {
	if len(data) < headerSize+idSize || string(data[:4]) != "DIRC" {
		return nil
	}
	x, rest := &Index{idSize: idSize, version: bigEndian.Uint32(data[4:])}, data[headerSize:len(data)-idSize]
	if x.version < 2 || x.version > 4 {
		return nil
	}
	for range bigEndian.Uint32(data[8:]) {
		e, end := x.entry(rest)
		if end < 0 {
			return nil
		}
		x.entries, rest = append(x.entries, e), rest[end:]
	}
	for len(rest) > 0 {
		// Only an extension that starts with a capital may be ignored.
		if len(rest) < 8 || rest[0] < 'A' || rest[0] > 'Z' || int64(bigEndian.Uint32(rest[4:])) > int64(len(rest)-8) {
			return nil
		}
		end := 8 + bigEndian.Uint32(rest[4:])
		if name := string(rest[:4]); name == "TREE" || name == "REUC" {
			x.extensions = append(x.extensions, rest[:end]...)
		}
		rest = rest[end:]
	}
	return x
}

// entry reads the one with which data starts. Its end is -1 if there is none.
func (x *Index) entry(data []byte) (e entry, end int) {
	name := idAt + x.idSize + 2
	if len(data) < name+2 {
		return e, -1
	}
	if e.head, e.flags = data[:name-2], bigEndian.Uint16(data[name-2:]); e.flags&extended != 0 {
		e.flags, e.more, name = e.flags&^extended, bigEndian.Uint16(data[name:]), name+2
	}
	text := name
	if x.version == 4 {
		_, size := dropped(data[name:])
		if text += size; size == 0 {
			return e, -1
		}
	}
	length := bytes.IndexByte(data[text:], 0)
	if end = text + length + 1; x.version < 4 {
		end = (end + 7) &^ 7
	}
	if length < 0 || end > len(data) {
		return e, -1
	}
	e.name = data[name : text+length]
	return e, end
}

// dropped reads the number that says how much of the last name to drop. Its size is 0 if there is none.
func dropped(data []byte) (n, size int) {
	for i, b := range data[:min(len(data), 4)] {
		if n = n<<7 | int(b&0x7f); b < 0x80 {
			return n, i + 1
		}
		n++
	}
	return 0, 0
}

// Digest covers what the index stages, and leaves out the stat data and the caches that git keeps beside it.
func (x *Index) Digest() string {
	hash := sha256.New()
	var line []byte
	x.each(func(e *entry, name []byte) {
		line = append(append(line[:0], e.head[modeAt:modeAt+4]...), e.head[idAt:]...)
		line = bigEndian.AppendUint16(bigEndian.AppendUint16(line, e.flags), e.more)
		hash.Write(append(append(line, name...), 0))
	})
	return hex.EncodeToString(hash.Sum(nil))
}

func (x *Index) each(f func(e *entry, name []byte)) {
	var name []byte
	for i := range x.entries {
		e := &x.entries[i]
		if x.version < 4 {
			name = e.name
		} else {
			drop, size := dropped(e.name)
			name = append(name[:min(max(0, len(name)-drop), maxName)], e.name[size:]...)
		}
		f(e, name)
	}
}

// Skip sets or clears skip-worktree on the entries that are picked, and gives the names of those that it changed.
func (x *Index) Skip(skip bool, pick func(name string) bool) (changed []string) {
	x.each(func(e *entry, name []byte) {
		if (e.more&skipWorktree != 0) != skip && e.flags&stage == 0 && pick(string(name)) {
			e.more, changed = e.more^skipWorktree, append(changed, string(name))
		}
	})
	return changed
}

// Bytes gives the index as git would store it.
func (x *Index) Bytes() []byte {
	version := x.version
	if version < 4 {
		if version = 2; slices.ContainsFunc(x.entries, func(e entry) bool { return e.more != 0 }) {
			version = 3
		}
	}
	data := bigEndian.AppendUint32(bigEndian.AppendUint32([]byte("DIRC"), version), uint32(len(x.entries)))
	for _, e := range x.entries {
		start := len(data)
		if data = append(data, e.head...); e.more == 0 {
			data = bigEndian.AppendUint16(data, e.flags)
		} else {
			data = bigEndian.AppendUint16(bigEndian.AppendUint16(data, e.flags|extended), e.more)
		}
		data = append(append(data, e.name...), 0)
		for version < 4 && (len(data)-start)%8 != 0 {
			data = append(data, 0)
		}
	}
	data = append(data, x.extensions...)
	hash := sha256.New()
	if x.idSize == sha1.Size {
		hash = sha1.New()
	}
	hash.Write(data)
	return hash.Sum(data)
}
