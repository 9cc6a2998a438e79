package code

import (
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"strings"

	"actionplane/internal/provider/file"
	"actionplane/internal/sandbox/jail"
)

// scratch is one call's folder in the sandbox's /tmp, with the code and the output folder.
type scratch struct {
	jail *jail.Jail
	tmp  jail.Folder
	name string
	// output is opened before the code runs, so that no link can take its place.
	output *os.Root
	// kept is set if the folder has files that were not returned.
	kept bool
	// err is that of the first write that failed.
	err error
}

func newScratch(j *jail.Jail) (*scratch, error) {
	tmp := "/tmp"
	for _, variable := range j.Env() {
		if value, found := strings.CutPrefix(variable, "TMPDIR="); found {
			tmp = value
		}
	}
	folder, err := j.Folder(tmp)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tmp, file.Bare(err))
	}
	s := &scratch{jail: j, tmp: folder, name: path.Join(".", strings.TrimPrefix(tmp, folder.At), "code-"+strings.ToLower(rand.Text()[:10]))}
	if err = folder.Root.MkdirAll(s.name+"/output", 0o755); err == nil {
		s.output, err = file.OpenFolder(folder.Root, s.name+"/output")
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be written: %w", tmp, file.Bare(err))
	}
	return s, nil
}

func (s *scratch) outputPath() string { return path.Join(s.tmp.At, s.name, "output") }

// write makes a new file, and returns its path inside.
func (s *scratch) write(name, content string) string {
	name = path.Join(s.name, name)
	if s.err == nil {
		s.err = s.jail.Room(int64(len(content)))
	}
	if s.err == nil {
		f, err := s.tmp.Root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			defer f.Close()
			_, err = f.WriteString(content)
		}
		s.err = file.Bare(err)
	}
	return path.Join(s.tmp.At, name)
}

func (s *scratch) close() {
	s.output.Close()
	if !s.kept {
		_ = s.tmp.Root.RemoveAll(s.name) // what stays goes with the rest of /tmp
	}
}
