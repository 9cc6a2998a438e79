package browser

import "testing"

func TestKeys(t *testing.T) {
	for name, want := range map[string]stroke{
		"Enter":           {key: "Enter", code: "Enter", text: "\r", number: 13},
		"Shift+Tab":       {key: "Tab", code: "Tab", number: 9, modifiers: 8},
		"Shift+y":         {key: "Y", code: "KeyY", text: "Y", number: 'Y', modifiers: 8},
		"Control+Shift++": {key: "+", modifiers: 10},
		"é":               {key: "é", text: "é"},
		"":                {}, "Control+": {}, "Return": {}, "Ctrl+a": {}, "\n": {},
	} {
		if got, err := parseKey(name); (err != nil) != (want == stroke{}) || err == nil && got != want {
			t.Errorf("parseKey(%q) = %+v, %v; want %+v", name, got, err, want)
		}
	}
}
