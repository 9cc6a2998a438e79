package action

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"

	"github.com/google/uuid"
)

// idEncoding keeps byte order, and has no letters that people misread.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns a unique id such as "act_06h5…". Later ids sort later.
func NewID(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return formatID(prefix, id[:])
}

// DerivedID returns the id that these parts always give.
func DerivedID(prefix string, parts ...string) string {
	return formatID(prefix, Digest(parts...))
}

func formatID(prefix string, id []byte) string {
	text := append(append(make([]byte, 0, 32), prefix...), '_')
	return string(idEncoding.AppendEncode(text, id))
}

// Digest returns 128 bits that differ for every different list of parts.
func Digest(parts ...string) []byte {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return sum[:16]
}

// Fingerprint is equal for actions with the same actor, capability and
// canonical arguments. It is nil if the arguments could not be read.
func (a *Action) Fingerprint() []byte {
	if a.Canonical == "" {
		return nil
	}
	return Digest(a.Actor.Key(), a.Capability, a.Canonical)
}
