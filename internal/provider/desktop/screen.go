package desktop

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"image"
	"image/png"
	"strings"
	"time"

	"actionplane/internal/provider"
	"actionplane/internal/provider/builtin"
)

// view is what is on a display at one moment. The turn has its frame.
type view struct {
	windows []window
	// layout stands for the display and its windows, and pixels for all that is drawn.
	layout, pixels string
	// version stands for both, and for the input so far, whose effect may not show.
	version string
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func (t *turn) look() view {
	v := view{windows: t.arrange()}
	t.frame = t.x.Capture(t.frame)
	layout := []byte(t.id)
	for _, w := range v.windows {
		layout = fmt.Appendf(layout, "%#v", w)
	}
	v.layout, v.pixels = digest(layout), digest(t.frame)
	v.version = fmt.Sprintf("%s.%s.%d", v.layout, v.pixels, t.inputs)
	return v
}

// await looks until a view will do or the time is up, and returns the last.
func (t *turn) await(limit time.Duration, done func(view) bool) view {
	for start := time.Now(); ; {
		// A look that began in time is not the last, however long it took.
		late := time.Since(start) > limit
		if v := t.look(); done(v) || late || !t.pause() {
			return v
		}
	}
}

// settle waits until the screen has been still for a while, or will not be.
func (t *turn) settle(still time.Duration) view {
	var last string
	var since time.Time
	return t.await(8*still, func(v view) bool {
		if v.version != last {
			last, since = v.version, time.Now()
		}
		return time.Since(since) >= still
	})
}

// screen is the structured result of each tool but the preview.
type screen struct {
	Width   int      `json:"width"`
	Height  int      `json:"height"`
	Windows []window `json:"windows"`
}

func screenshot(t *turn, _ struct{}) (provider.Answer, error) { return t.show(t.settle(glance)) }

// How long the screen must be still: for a look, and for an application to have answered an input.
const (
	glance   = 40 * time.Millisecond
	reaction = 250 * time.Millisecond
)

// result is the answer of a tool that has acted.
func (t *turn) result() (provider.Answer, error) { return t.show(t.settle(reaction)) }

func (t *turn) show(v view) (provider.Answer, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "The screen is %d by %d pixels.", t.screen.Dx(), t.screen.Dy())
	if len(v.windows) == 0 {
		text.WriteString(" No window is open.")
	} else {
		text.WriteString(" From the front:")
	}
	for _, w := range v.windows {
		if fmt.Fprintf(&text, "\n- %s, at %d, %d, size %d by %d", w, w.X, w.Y, w.Width, w.Height); w.Focused {
			text.WriteString(", has the focus")
		}
	}
	return t.answer(screen{t.screen.Dx(), t.screen.Dy(), v.windows}, text.String(), t.x.Develop(t.frame))
}

func (t *turn) answer(structured any, text string, picture image.Image) (provider.Answer, error) {
	if err := t.failed(); err != nil {
		return provider.Answer{}, err
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return provider.Answer{}, err
	}
	return builtin.Answer(structured, builtin.Text(text), builtin.Image("image/png", file.Bytes()))
}
