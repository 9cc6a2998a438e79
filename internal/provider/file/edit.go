package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"actionplane/internal/provider"
	"actionplane/internal/provider/builtin"
)

// maxEdit bounds a file before and after an edit, which is made in memory.
const maxEdit = 32 << 20

var errTooLarge = fmt.Errorf("an edit takes and gives at most %d MiB; use a program such as sed", maxEdit>>20)

type editArguments struct {
	Path string `json:"path"`
	replacement
}

type editResult struct {
	Path     string `json:"path"`
	Size     int    `json:"size"`
	Replaced int    `json:"replaced"`
	// Line is that of the first replacement.
	Line int `json:"line"`
}

func (w writer) edit(ctx context.Context, call builtin.Call, a editArguments) (provider.Answer, error) {
	var done edited
	path, err := w.change(ctx, call, a.Path, func(at place) (string, fs.FileInfo, error) {
		content, old, err := load(at)
		if err == nil {
			done, err = a.applyToFile(content)
		}
		return done.content, old, err
	})
	if err != nil {
		return provider.Answer{}, err
	}
	said := fmt.Sprintf("Edited %s at line %d.", path, done.line)
	if done.count > 1 {
		said = fmt.Sprintf("Edited %s in %d places, from line %d on.", path, done.count, done.line)
	}
	return builtin.Answer(editResult{path, len(done.content), done.count, done.line}, builtin.Text(said))
}

func load(at place) (string, fs.FileInfo, error) {
	file, info, err := open(at.Root, at.name)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	if info.Size() > maxEdit {
		return "", nil, errTooLarge
	}
	var content strings.Builder
	content.Grow(int(info.Size()))
	if _, err = io.CopyN(&content, file, info.Size()); errors.Is(err, io.EOF) {
		err = errChanged
	}
	return content.String(), info, err
}

// applyToFile keeps a file's encoding and its byte order mark.
func (r replacement) applyToFile(content string) (done edited, err error) {
	const mark = "\uFEFF"
	start := []byte(content[:min(len(content), sniffSize)])
	switch wide := utf16Of(start); {
	case isBinary(start):
		return done, errBinary
	case wide != nil:
		text, _ := wide.NewDecoder().String(content)
		if again, _ := wide.NewEncoder().String(text); again != content {
			return done, errors.New("it starts as UTF-16 does, but is not valid UTF-16")
		}
		if done, err = r.apply(text); err == nil {
			done.content, err = wide.NewEncoder().String(done.content)
		}
	case strings.HasPrefix(content, mark):
		r.Old, r.New = strings.TrimPrefix(r.Old, mark), strings.TrimPrefix(r.New, mark)
		done, err = r.apply(content[len(mark):])
		done.content = mark + done.content
	default:
		done, err = r.apply(content)
	}
	return done, err
}
