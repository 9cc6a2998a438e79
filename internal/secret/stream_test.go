package secret_test

import (
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"actionplane/internal/secret"
)

const streamed = "s3cr3t/of the+stream=0123456789"

func streamVault() *secret.Vault {
	vault := secret.NewVault()
	vault.Add("key", streamed)
	return vault
}

// spellings has the secret as it is, escaped, and in base64 that wraps in the middle of it.
func spellings() []string {
	encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", 45) + streamed))
	return []string{streamed, url.QueryEscape(streamed), encoded[:76] + "\r\n" + encoded[76:]}
}

// pieces reads at most size bytes at a time.
type pieces struct {
	io.Reader
	size int
}

func (p pieces) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), p.size)]) }

func sameAsWhole(t *testing.T, vault *secret.Vault, text string, size int) {
	t.Helper()
	got, err := io.ReadAll(vault.MaskStream(pieces{strings.NewReader(text), size}))
	if want := vault.MaskText(text); err != nil || string(got) != want {
		t.Fatalf("in pieces of %d: got %.200q (%v), want %.200q", size, strings.Trim(string(got), " "), err, strings.Trim(want, " "))
	}
}

func FuzzMaskStream(f *testing.F) {
	f.Add("one\ntwo", "\nthree", uint8(0))
	f.Add(strings.Repeat("A", 70)+"\n%4", "\\u00\n", uint8(6))
	vault := streamVault()
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		if vault.MaskText(before) != before || vault.MaskText(after) != after {
			return
		}
		for _, spelling := range spellings() {
			sameAsWhole(t, vault, before+" "+spelling+" "+after, int(size)+1)
		}
	})
}

func TestASecretIsFoundWhereALongLineIsCut(t *testing.T) {
	vault := streamVault()
	for _, spelling := range spellings() {
		for before := 0; before < len(spelling); before += 7 {
			sameAsWhole(t, vault, strings.Repeat(" ", 192<<10-before)+spelling+strings.Repeat(" ", 100<<10), 1<<20)
		}
	}
}

func TestABrokenStreamKeepsItsLastPart(t *testing.T) {
	broken := errors.New("broken")
	got, err := io.ReadAll(streamVault().MaskStream(io.MultiReader(strings.NewReader("line\n"+streamed[:20]), iotest.ErrReader(broken))))
	if string(got) != "line\n" || !errors.Is(err, broken) {
		t.Errorf("got %q and %v", got, err)
	}
}
