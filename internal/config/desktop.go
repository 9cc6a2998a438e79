package config

import (
	"cmp"
	"strings"
)

// Desktop has the settings of the built-in desktop.
type Desktop struct {
	Applications map[string][]string `yaml:"applications" doc:"The programs that can be opened, by name, each with its arguments."`
	Width        int                 `yaml:"width,positive" doc:"The screen's width in pixels; by default, 1280."`
	Height       int                 `yaml:"height,positive" doc:"The screen's height in pixels; by default, 800."`
}

// Screen returns the size of the screen.
func (s *Desktop) Screen() (width, height int) { return cmp.Or(s.Width, 1280), cmp.Or(s.Height, 800) }

func (s *Desktop) check(d *decoder, n *node) {
	const least, most = 200, 2560
	if width, height := s.Screen(); min(width, height) < least || max(width, height) > most {
		d.fail(n.line, "a desktop's width and height are each from %d to %d pixels", least, most)
	}
	for _, name := range n.get("applications").names() {
		switch command := s.Applications[name.text]; {
		case !providerName().MatchString(name.text):
			d.fail(name.line, "application name %q must start with a letter and hold only letters, digits, _ and -", name.text)
		case len(command) == 0 || command[0] == "":
			d.fail(name.line, "application %q needs a program and its arguments, such as [xedit, notes.txt]", name.text)
		case strings.Contains(strings.Join(command, ""), "\x00"):
			d.fail(name.line, "the command of application %q may not hold a NUL character", name.text)
		}
	}
}
