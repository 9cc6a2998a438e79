package secret

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

const (
	// A line longer than streamWindow is passed on in parts. The last streamOverlap
	// bytes wait for what follows, so that is the longest spelling found in one.
	streamWindow  = 256 << 10
	streamOverlap = 64 << 10
	streamRead    = 32 << 10
)

// MaskStream is MaskText for what is read from source. Each line is passed on as soon
// as it is whole, so a secret that itself has several lines may be missed. If source
// fails, the part of a line that was held back is dropped.
func (v *Vault) MaskStream(source io.Reader) io.Reader { return &stream{vault: v, source: source} }

type stream struct {
	vault  *Vault
	source io.Reader
	// text[:done] has been passed on, and is kept to recognise wrapped base64.
	text   []byte
	done   int
	masked bytes.Buffer
	err    error
}

func (s *stream) Read(p []byte) (int, error) {
	for s.masked.Len() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.fill()
	}
	return s.masked.Read(p)
}

func (s *stream) fill() {
	old := len(s.text)
	s.text = slices.Grow(s.text, streamRead)
	n, err := s.source.Read(s.text[old : old+streamRead])
	s.text, s.err = s.text[:old+n], err
	if errors.Is(err, io.EOF) {
		s.release(len(s.text), len(s.text))
	} else if end := lastLineEnd(s.text, old); end > 0 {
		s.release(end, end)
	} else if len(s.text) >= streamWindow {
		s.release(len(s.text)-streamOverlap, len(s.text))
	}
}

// release passes on text[:end], and the rest of a secret that starts in it. It
// searches text[:searched].
func (s *stream) release(end, searched int) {
	var spans []span
	if m := s.vault.secrets.Load(); m != nil {
		for _, found := range m.find(s.text[:searched], layers, maxLayers) {
			if found.end > s.done && found.start < end {
				spans = append(spans, span{max(found.start-s.done, 0), found.end - s.done, found.mask})
				end = max(end, found.end)
			}
		}
	}
	s.masked.Write(appendMasked(s.masked.AvailableBuffer(), s.text[s.done:end], spans))
	s.done = min(end, wrapWidth+len("\r"))
	s.text = s.text[:copy(s.text, s.text[end-s.done:])]
}

// lastLineEnd returns the position after the last line end in text[from:] that does not
// wrap base64, or 0.
func lastLineEnd(text []byte, from int) int {
	for end := len(text); ; end-- {
		if end = from + bytes.LastIndexByte(text[from:end], '\n') + 1; end == from {
			return 0
		}
		if line := text[max(end-wrapWidth-len("\r\n"), 0):end]; base64Break(line, 0).end != len(line) {
			return end
		}
	}
}
