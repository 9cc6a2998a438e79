package config_test

import (
	"strings"
	"testing"
)

func TestFaultsOfDesktops(t *testing.T) {
	for settings, want := range map[string]string{
		"{}":                                      "opens only what is listed",
		"{applications: {editor: []}}":            "needs a program",
		`{applications: {editor: [""]}}`:          "needs a program",
		`{applications: {editor: [a, "\0"]}}`:     "NUL",
		"{applications: {my editor: [xedit]}}":    "must start with a letter",
		"{applications: {a: [b]}, width: 100000}": "from 200 to 2560",
	} {
		found := problems(t, top("environments: {e: {}}\nproviders: {pc: {builtin: desktop, environment: e, desktop: "+settings+"}}"))
		if len(found) != 1 || !strings.Contains(found[0].Message, want) {
			t.Errorf("%s: got %v, want %q", settings, found, want)
		}
	}
}
