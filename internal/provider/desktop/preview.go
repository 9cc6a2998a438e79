package desktop

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"strings"
	"time"

	"actionplane/internal/provider"
	"actionplane/internal/provider/builtin"
)

// A version covers every pixel, so no change is too small to count. A caret is allowed
// for by waiting: within one blink, the screen is again exactly as it was previewed.
const blink = 1500 * time.Millisecond

// shown is what the latest preview for an action saw.
type shown struct{ action, version string }

// maxShown is how many of them a display remembers.
const maxShown = 256

// target is the structured result of the preview.
type target struct {
	Version string `json:"version"`
	Layout  string `json:"layout"`
	Pixels  string `json:"pixels"`
	Display string `json:"display"`
	Inputs  int    `json:"inputs"`
	// Window is the one that the input reaches.
	Window window `json:"window"`
}

func preview(t *turn, in struct {
	X    *int   `json:"x"`
	Y    *int   `json:"y"`
	Keys string `json:"keys"`
}) (provider.Answer, error) {
	var point *image.Point
	if in.X != nil && in.Y != nil {
		point = &image.Point{*in.X, *in.Y}
	} else if in.X != nil || in.Y != nil {
		return provider.Answer{}, errors.New("a point needs both x and y")
	}
	// Nobody should be asked about keys that cannot be pressed.
	if _, err := parseKeys(in.Keys); err != nil {
		return provider.Answer{}, err
	}
	v := t.lookFor(t.call.Action.ParentID)
	w, err := t.aim(v, point)
	if err != nil {
		return provider.Answer{}, err
	}
	picture := t.x.Develop(t.frame)
	text := fmt.Sprintf("The keys go to %s, which is framed in the picture.", w)
	if point != nil {
		text = fmt.Sprintf("The pointer goes to the dot in the ring in the picture (%d, %d), in %s.", point.X, point.Y, w)
		ring(picture, *point)
	} else {
		frame(picture, w.bounds())
	}
	return t.answer(target{v.version, v.layout, v.pixels, t.id, t.inputs, w}, text, picture)
}

// lookFor previews for an action: as before, if the screen comes back to that.
func (t *turn) lookFor(action string) (v view) {
	at := slices.IndexFunc(t.shown, func(s shown) bool { return s.action == action })
	if at >= 0 {
		earlier := t.shown[at].version
		if v = t.await(blink, func(v view) bool { return v.version == earlier }); v.version == earlier {
			return v
		}
		t.shown = slices.Delete(t.shown, at, at+1)
	}
	if v = t.settle(glance); action != "" {
		t.shown = append(t.shown[max(0, len(t.shown)+1-maxShown):], shown{action, v.version})
	}
	return v
}

// aim returns the window that an input would reach.
func (t *turn) aim(v view, point *image.Point) (window, error) {
	w, found := under(v.windows, point)
	switch err := t.failed(); {
	case err != nil:
		return w, builtin.Refuse("%w", err)
	case len(v.windows) == 0:
		return w, builtin.Refuse("no window is open; use desktop_open")
	case !found && point != nil:
		return w, builtin.Refuse("there is no window at %d, %d", point.X, point.Y)
	case !found:
		return w, builtin.Refuse("no window has the focus; click in one")
	}
	return w, nil
}

// ready lets an input go only to the screen that was decided on. What a person approved is
// the whole picture. Rules cannot see pixels, so for them the windows must be the same.
func (t *turn) ready(point *image.Point) (view, window, error) {
	a := t.call.Action
	same := func(v view) bool {
		return a.Preview == nil || a.Preview.Version == v.version || a.Preview.Version == v.layout ||
			a.Approval == nil && strings.HasPrefix(a.Preview.Version, v.layout)
	}
	v := t.await(blink, same)
	w, err := t.aim(v, point)
	if err == nil && !same(v) {
		err = builtin.Refuse("the screen has changed since this input was decided on, so it was not sent; take a screenshot")
	}
	if err == nil {
		t.inputs++
	}
	return v, w, err
}

// A mark is in two colours, so that it shows on any ground.
var (
	markColour = color.RGBA{0xff, 0x00, 0xff, 0xff}
	edgeColour = color.RGBA{0xff, 0xff, 0xff, 0xff}
)

// ring marks a point with a dot, a ring and four rays. What is round the point stays in sight.
func ring(picture *image.RGBA, centre image.Point) {
	const radius, reach = 24, 48
	for y := -reach; y <= reach; y++ {
		for x := -reach; x <= reach; x++ {
			distance := math.Hypot(float64(x), float64(y))
			off := min(math.Abs(distance-radius), distance)
			if distance > radius {
				off = min(off, math.Abs(float64(x)), math.Abs(float64(y)))
			}
			if off < 2 {
				picture.SetRGBA(centre.X+x, centre.Y+y, markColour)
			} else if off < 3 {
				picture.SetRGBA(centre.X+x, centre.Y+y, edgeColour)
			}
		}
	}
}

// frame marks a window from outside, or along the screen's edge where it touches that.
func frame(picture *image.RGBA, bounds image.Rectangle) {
	const width = 4
	outer := bounds.Inset(-width).Intersect(picture.Rect)
	inner := outer.Inset(width - 2).Intersect(bounds)
	for y := outer.Min.Y; y < outer.Max.Y; y++ {
		for x := outer.Min.X; x < outer.Max.X; x++ {
			if !image.Pt(x, y).In(inner) {
				picture.SetRGBA(x, y, markColour)
			}
		}
	}
}
