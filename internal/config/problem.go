package config

import (
	"fmt"
	"slices"
	"strings"
)

// Pos is a place in a file. Line is 0 when the whole file is meant.
type Pos struct {
	File string `json:"file"`
	Line int    `json:"line,omitzero"`
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is one fault in a file. A warning does not stop a load.
type Problem struct {
	Pos
	Message string `json:"message"`
	Warning bool   `json:"warning,omitzero"`
}

func (p Problem) String() string {
	if p.Warning {
		return fmt.Sprintf("%s: warning: %s", p.Pos, p.Message)
	}
	return fmt.Sprintf("%s: %s", p.Pos, p.Message)
}

// Problems is everything found wrong, one a line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Err returns the problems that are not warnings, or nil if there are none.
func (ps Problems) Err() error {
	errs := slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Warning })
	if len(errs) == 0 {
		return nil
	}
	return errs
}
