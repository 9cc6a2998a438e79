package display

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
)

// Saver puts a picture in a file, since a terminal cannot show it, and returns the path.
type Saver func(approval.Image) (string, error)

// maxPictures is how many of a preview's pictures are saved.
const maxPictures = 16

func preview(w io.Writer, p *approval.Preview, save Saver) {
	switch {
	case p == nil:
		return
	case p.LeftOut > 0:
		field(w, "Preview", "NOT SHOWN: it has "+humanize.IBytes(uint64(p.LeftOut))+", too much for a list")
	case p.Text != "":
		fmt.Fprintln(w, "  Preview")
		passage(w, "    ", strings.TrimSuffix(p.Text, "\n"))
	default:
		Value(w, "  ", "The object now", p.Object)
	}
	for i, image := range p.Images {
		where := "GET " + image.Href
		if save != nil && i < maxPictures {
			if path, err := save(image); err != nil {
				where += ": NOT SAVED: " + err.Error()
			} else {
				where = path
			}
		}
		field(w, "Picture", where)
	}
	changes(w, "Will change", p.Changes, "will")
}

// changes writes fields before and after; of a text or a list, only the lines that
// differ and their neighbours. Those may be a diff's own, so each is marked before the bar.
func changes(w io.Writer, title string, list []action.Change, after string) {
	if len(list) > 0 {
		fmt.Fprintf(w, "  %s\n", title)
	}
	side := func(value jsontext.Value) string { return cmp.Or(Line(string(value)), "(not there)") }
	for _, change := range list {
		path := name(cmp.Or(strings.TrimPrefix(change.Path, "/"), "all"))
		diff := cmp.Or(change.Diff, change.Lines())
		if diff == "" {
			fmt.Fprintf(w, "    %s: %s → %s\n", path, side(change.Before), side(change.After))
			continue
		}
		fmt.Fprintf(w, "    %s:\n", path)
		for line := range strings.SplitSeq(strings.TrimSuffix(diff, "\n"), "\n") {
			switch first := line[:min(len(line), 1)]; first {
			case "-":
				block(w, "      was  ", line[1:], red)
			case "+":
				block(w, fmt.Sprintf("      %-5s", after), line[1:], green)
			case " ":
				block(w, "           ", line[1:], plain)
			default:
				fmt.Fprintf(w, "      %s\n", Line(line))
			}
		}
	}
}
