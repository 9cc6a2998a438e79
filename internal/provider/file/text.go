package file

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// sniffSize is how much of a file decides what it is.
const sniffSize = 8 << 10

// utf16Of returns the encoding of a file that starts with a UTF-16 byte order mark, or else nil.
func utf16Of(start []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(start, []byte("\xFF\xFE\x00\x00")): // UTF-32
	case bytes.HasPrefix(start, []byte("\xFF\xFE")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(start, []byte("\xFE\xFF")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

func isBinary(start []byte) bool {
	start = start[:min(len(start), sniffSize)]
	return utf16Of(start) == nil && (bytes.IndexByte(start, 0) >= 0 || bytes.HasPrefix(start, []byte("%PDF-")))
}

// ImageType is the media type of a picture that a model can be shown, or else "".
func ImageType(start []byte) string {
	kind := http.DetectContentType(start)
	if isBinary(start) && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return kind
	}
	return ""
}

// sniff reads the start of a file into a buffer, and returns all of the file as a
// stream that stops with ctx, and is UTF-8 if the file is UTF-16.
func sniff(ctx context.Context, file io.Reader, buffer []byte) (start []byte, all io.Reader, err error) {
	n, err := io.ReadFull(file, buffer[:sniffSize])
	start = buffer[:n]
	switch err {
	case nil:
		all = io.MultiReader(bytes.NewReader(start), heeding{ctx, file})
	case io.EOF, io.ErrUnexpectedEOF:
		all = bytes.NewReader(start)
	default:
		return nil, nil, err
	}
	if wide := utf16Of(start); wide != nil {
		all = wide.NewDecoder().Reader(all)
	}
	return start, all, nil
}

// heeding is a reader that fails once a context has ended.
type heeding struct {
	ctx context.Context
	io.Reader
}

func (h heeding) Read(buffer []byte) (int, error) {
	if err := context.Cause(h.ctx); err != nil {
		return 0, err
	}
	return h.Reader.Read(buffer)
}

// characterAt moves an offset back to the start of the character that it is in.
func characterAt[Text string | []byte](text Text, offset int) int {
	for back := 0; back < utf8.UTFMax && back <= offset && offset < len(text); back++ {
		if utf8.RuneStart(text[offset-back]) {
			return offset - back
		}
	}
	return offset
}
