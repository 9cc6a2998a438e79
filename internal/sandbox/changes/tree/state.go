package tree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strconv"
)

// Name is a path that may hold any bytes. As text it is quoted, so JSON can carry it.
type Name string

// MarshalText implements encoding.TextMarshaler.
func (n Name) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(n)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Name) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(string(text))
	*n = Name(name)
	return err
}

// State is what a name holds.
type State struct {
	Kind Kind   `json:"kind,omitzero"`
	Mode uint32 `json:"mode,omitzero"`
	UID  int    `json:"uid,omitzero"`
	GID  int    `json:"gid,omitzero"`
	// Size and Digest are a file's, and Target is a link's.
	Size   int64  `json:"size,omitzero"`
	Digest string `json:"digest,omitzero"`
	Target Name   `json:"target,omitzero"`
	// Essence, if set, stands for a file that is often rewritten to no effect.
	Essence string `json:"essence,omitzero"`
}

// Permissions is the part of a mode that a change can carry.
const Permissions = 0o777

// String is the same for two states that have the same essence, or else are the Same.
func (s State) String() string {
	if s.Essence != "" {
		return s.Essence
	}
	return fmt.Sprintf("%s %o %s%q", s.Kind, s.Mode&Permissions, s.Digest, s.Target)
}

// Same reports whether two states have the same kind, permissions and content.
func (s State) Same(other State) bool {
	return s.Kind == other.Kind && s.Mode&Permissions == other.Mode&Permissions && s.Digest == other.Digest && s.Target == other.Target
}

// Outline is a state less its content.
func (i Info) Outline() State {
	state := State{Kind: i.Kind, Mode: i.Mode, UID: i.UID, GID: i.GID}
	if i.Kind == File {
		state.Size = i.Size
	}
	return state
}

// Describe reads the state of an entry.
func (d *Dir) Describe(ctx context.Context, name string, info Info) (state State, err error) {
	switch state = info.Outline(); info.Kind {
	case Link:
		var target string
		target, err = d.Readlink(name)
		state.Target = Name(target)
	case File:
		var file *os.File
		if file, err = d.Read(name); err == nil {
			defer file.Close()
			state.Digest, err = Copy(ctx, nil, file, info.Size)
		}
	}
	return state, err
}

// Look is Stat and Describe for a relative path, as Find is.
func (d *Dir) Look(ctx context.Context, path string) (info Info, state State, err error) {
	if info, err = d.Find(path); err != nil || info.Kind == Absent {
		return info, State{}, err
	}
	err = d.In(path, func(parent *Dir, name string) error {
		state, err = parent.Describe(ctx, name, info)
		return err
	})
	return info, state, err
}

// ReadPath is Read for a relative path.
func (d *Dir) ReadPath(path string) (file *os.File, err error) {
	err = d.In(path, func(parent *Dir, name string) error {
		file, err = parent.Read(name)
		return err
	})
	return file, err
}

// Digest is the digest that a file with this content has.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Copy digests up to size bytes and, unless to is nil, writes them there. Runs of zeros become holes.
func Copy(ctx context.Context, to *os.File, from io.Reader, size int64) (digest string, err error) {
	hash, buffer, offset := sha256.New(), make([]byte, min(size, 64<<10)), int64(0)
	for offset < size {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		n, err := from.Read(buffer[:min(size-offset, int64(len(buffer)))])
		if err == io.EOF {
			break
		} else if err != nil {
			return "", err
		}
		hash.Write(buffer[:n])
		if to != nil && bytes.Count(buffer[:n], []byte{0}) < n {
			if _, err := to.WriteAt(buffer[:n], offset); err != nil {
				return "", err
			}
		}
		offset += int64(n)
	}
	if to != nil {
		err = to.Truncate(offset)
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}
