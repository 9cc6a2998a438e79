// Package gitindex tells a git index that has only been refreshed from one that has changed.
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

// Digest covers what an index stages, and leaves out the stat data and the caches that git
// keeps beside it. It is "" for what is no index, or is one that depends on more than its entries.
func Digest(file io.Reader, size int64) string {
	if size > MaxSize {
		return ""
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return ""
	}
	// The file does not say which hash its repository uses, but only one makes it end where it does.
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		if digest := digest(data, idSize); digest != "" {
			return digest
		}
	}
	return ""
}

// The layout, from gitformat-index(5).
const (
	headerSize = 12
	modeAt     = 24
	idAt       = 40
	extended   = 0x4000
)

func digest(data []byte, idSize int) string {
	if len(data) < headerSize+idSize || string(data[:4]) != "DIRC" {
		return ""
	}
	version, entries := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return ""
	}
	hash, rest := sha256.New(), data[headerSize:len(data)-idSize]
	hash.Write(data[:headerSize])
	for range entries {
		end := entryEnd(rest, idSize, version)
		if end < 0 {
			return ""
		}
		hash.Write(rest[modeAt : modeAt+4])
		hash.Write(rest[idAt:end])
		rest = rest[end:]
	}
	for len(rest) > 0 {
		// Only an extension that starts with a capital may be ignored.
		if len(rest) < 8 || rest[0] < 'A' || rest[0] > 'Z' || int64(binary.BigEndian.Uint32(rest[4:])) > int64(len(rest)-8) {
			return ""
		}
		rest = rest[8+binary.BigEndian.Uint32(rest[4:]):]
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// entryEnd is the length of the entry with which data starts, or -1.
func entryEnd(data []byte, idSize int, version uint32) int {
	name := idAt + idSize + 2
	if len(data) < name+2 {
		return -1
	}
	if binary.BigEndian.Uint16(data[name-2:])&extended != 0 {
		name += 2
	}
	if version == 4 { // a number, which may be zero, says how much of the last name to drop
		name += slices.IndexFunc(data[name:], func(b byte) bool { return b < 0x80 }) + 1
	}
	length := bytes.IndexByte(data[name:], 0)
	end := name + length + 1
	if version < 4 {
		end = (end + 7) &^ 7
	}
	if length < 0 || end > len(data) {
		return -1
	}
	return end
}
