package desktop

import (
	"fmt"
	"image"
	"math"
	"slices"

	"actionplane/internal/provider/desktop/x11"
)

// window is a top-level window that is drawn.
type window struct {
	id x11.Window
	// Title is the window's own word.
	Title       string `json:"title"`
	Application string `json:"application,omitzero"`
	X           int    `json:"x"`
	Y           int    `json:"y"`
	Width       int    `json:"width"`
	Height      int    `json:"height"`
	Focused     bool   `json:"focused"`
	// Popup is set for a menu or a tip.
	Popup bool `json:"popup,omitzero"`
}

func (w window) bounds() image.Rectangle { return image.Rect(w.X, w.Y, w.X+w.Width, w.Y+w.Height) }

func (w window) String() string {
	text := fmt.Sprintf("window %q", w.Title)
	if w.Popup {
		text = "a menu or tip"
	}
	if w.Application != "" {
		text += " of " + w.Application
	}
	return text
}

// Of the root's children, only so many are looked at and so many listed, from the top.
const (
	maxChildren = 1024
	maxWindows  = 64
)

// windows lists the windows, the highest first.
func (t *turn) windows() (list []window) {
	_, children := t.x.Family(t.x.Root)
	focused := t.focused()
	for _, id := range slices.Backward(children[max(0, len(children)-maxChildren):]) {
		shown, popup := t.x.Shown(id)
		if !shown || len(list) == maxWindows {
			continue
		}
		bounds := t.x.Bounds(id)
		if popup && !bounds.Overlaps(t.screen) { // toolkits keep helpers off the screen
			continue
		}
		w := window{id: id, Title: t.x.Title(id), X: bounds.Min.X, Y: bounds.Min.Y, Width: bounds.Dx(), Height: bounds.Dy(), Focused: id == focused, Popup: popup}
		for name, app := range t.applications {
			if app.client != 0 && app.client == t.x.Client(id) {
				w.Application = name
			}
		}
		list = append(list, w)
	}
	return list
}

// focused returns the top-level window to which keys go, or 0.
func (t *turn) focused() x11.Window {
	const maxDepth = 32
	for id, depth := t.x.Focused(), 0; id != 0 && depth < maxDepth; depth++ {
		parent, _ := t.x.Family(id)
		if parent == t.x.Root {
			return id
		}
		id = parent
	}
	return 0
}

// arrange does a window manager's work, and lists the windows. A new one is put where it
// can be seen, and gets the focus; if none has the focus, the highest does.
func (t *turn) arrange() []window {
	list := t.windows()
	known, changed := map[x11.Window]bool{}, false
	var placed []image.Rectangle
	for _, w := range list {
		if t.known[w.id] {
			known[w.id], placed = true, append(placed, w.bounds())
		}
	}
	for _, w := range slices.Backward(list) {
		if !w.Popup && !known[w.id] {
			known[w.id], placed, changed = true, append(placed, t.place(w, placed)), true
			t.front(w, list)
		}
	}
	t.known = known
	highest := slices.IndexFunc(list, func(w window) bool { return !w.Popup })
	if !changed && highest >= 0 && !slices.ContainsFunc(list, func(w window) bool { return w.Focused }) {
		t.x.Focus(list[highest].id)
		changed = true
	}
	if changed {
		return t.windows()
	}
	return list
}

// place keeps a window on the screen. One that has chosen no place goes where it covers least.
func (t *turn) place(w window, others []image.Rectangle) (best image.Rectangle) {
	size := image.Pt(min(w.Width, t.screen.Dx()), min(w.Height, t.screen.Dy()))
	if size != w.bounds().Size() {
		t.x.Resize(w.id, size)
	}
	corners := []image.Point{{w.X, w.Y}}
	if w.X == 0 && w.Y == 0 {
		const gap = 8
		for _, other := range others {
			corners = append(corners, image.Pt(other.Max.X+gap, other.Min.Y), image.Pt(other.Min.X, other.Max.Y+gap))
		}
	}
	least, last := math.MaxInt, t.screen.Max.Sub(size)
	for _, corner := range corners {
		bounds, covered := image.Rectangle{Max: size}.Add(image.Pt(max(0, min(corner.X, last.X)), max(0, min(corner.Y, last.Y)))), 0
		for _, other := range others {
			both := other.Intersect(bounds)
			covered += both.Dx() * both.Dy()
		}
		if covered < least {
			best, least = bounds, covered
		}
	}
	if best.Min != w.bounds().Min {
		t.x.Move(w.id, best.Min)
	}
	return best
}

// front raises a window, though not above those that it owns, and gives it the focus.
func (t *turn) front(w window, list []window) {
	t.x.Raise(w.id)
	for _, other := range slices.Backward(list) {
		if other.Popup || t.x.Owner(other.id) == w.id {
			t.x.Raise(other.id)
		}
	}
	if !w.Focused {
		t.x.Focus(w.id)
	}
}

// under returns the window that a click at a point reaches or, with no point, that keys reach.
func under(list []window, point *image.Point) (window, bool) {
	for _, w := range list {
		if point == nil && w.Focused || point != nil && point.In(w.bounds()) {
			return w, true
		}
	}
	return window{}, false
}
