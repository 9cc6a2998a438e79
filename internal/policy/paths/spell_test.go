package paths

import "testing"

func TestFoldPath(t *testing.T) {
	for _, c := range []struct{ goos, path, want string }{
		{"linux", `/A/.ENV. `, `/A/.ENV. `},
		{"linux", `a\.env`, `a\.env`},
		{"darwin", "/Users/Ana/.ENV", "/users/ana/.env"},
		{"darwin", "/.\u017fsh/Cafe\u0301", "/.ssh/caf\u00e9"},
		{"windows", `C:\Work\.ENV`, "c:/work/.env"},
		{"windows", `C:\Work.\.env. `, "c:/work/.env"},
		{"windows", `.env::$DATA`, ".env"},
		{"windows", `..\a\.env:stream`, "../a/.env"},
	} {
		if got := foldPath(c.goos, c.path); got != c.want {
			t.Errorf("%s: %q gave %q, want %q", c.goos, c.path, got, c.want)
		}
	}
}
