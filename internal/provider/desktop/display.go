package desktop

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"actionplane/internal/provider/builtin"
	"actionplane/internal/provider/desktop/x11"
	"actionplane/internal/sandbox"
	"actionplane/internal/sandbox/jail"
)

// startWait is how long the display or an application may take to appear.
const startWait = 30 * time.Second

// display is an X server in a sandbox, with the applications on it.
type display struct {
	// id tells this display from the one that a restart makes.
	id     string
	screen image.Rectangle
	server *program
	x      *x11.Conn
	// env lets a program in.
	env   []string
	done  chan struct{}
	close func()

	// busy is held through each call, and guards x and all below.
	busy         chan struct{}
	applications map[string]*application
	// known has the windows that have been placed.
	known map[x11.Window]bool
	// spare has the keys that can be given any symbol, the longest unused first.
	spare []x11.Key
	// inputs counts the calls that have sent input.
	inputs int
	shown  []shown
}

func (k desktop) display(ctx context.Context, lease *sandbox.Lease) (*display, error) {
	resident, err := lease.Resident(fmt.Sprint("desktop ", k.name, k.size), func() (sandbox.Resident, error) {
		ctx, cancel := context.WithTimeout(ctx, startWait)
		defer cancel()
		return startDisplay(ctx, lease, k.size)
	})
	if err != nil {
		return nil, err
	}
	return resident.(*display), nil
}

func startDisplay(ctx context.Context, lease *sandbox.Lease, size image.Point) (sandbox.Resident, error) {
	d := &display{
		id: rand.Text()[:10], screen: image.Rectangle{Max: size}, done: make(chan struct{}),
		busy: make(chan struct{}, 1), applications: map[string]*application{},
	}
	var cookie x11.Cookie
	_, _ = rand.Read(cookie[:]) // never fails
	authority := "/tmp/.desktop-" + d.id
	if err := writeNew(lease, authority, cookie.Authority()); err != nil {
		return nil, fmt.Errorf("it needs a /tmp of its own: %w", err)
	}
	number, err := d.startServer(ctx, lease, authority)
	if err != nil {
		return nil, err
	}
	d.env = []string{"DISPLAY=:" + number, "XAUTHORITY=" + authority}
	socket, err := lease.Dial(ctx, "unix", "/tmp/.X11-unix/X"+number)
	if err == nil {
		d.x, err = x11.Open(socket, cookie, size.X, size.Y)
	}
	if err != nil {
		d.server.end()
		return nil, fmt.Errorf("connecting to Xvfb: %w", err)
	}
	// GTK stops blinking after a while, and a preview with the caret off would never come back.
	d.x.Prefer("Net/CursorBlink", 0)
	for _, binding := range d.x.Keyboard() {
		if binding.Free && binding.Key > 8 { // toolkits take the lowest key for none
			d.spare = append(d.spare, binding.Key)
		}
	}
	d.close = sync.OnceFunc(func() {
		close(d.done)
		d.x.Close()
	})
	go d.watch()
	return d, nil
}

func writeNew(lease *sandbox.Lease, name string, content []byte) error {
	folder, err := lease.Folder(path.Dir(name))
	if err != nil {
		return err
	}
	file, err := folder.Root.OpenFile(strings.TrimPrefix(name, folder.At+"/"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// startServer returns the display's number once it takes connections.
func (d *display) startServer(ctx context.Context, lease *sandbox.Lease, authority string) (string, error) {
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer ready.Close()
	d.server, err = startProgram(lease, jail.Command{Args: []string{
		"Xvfb", "-displayfd", "3", "-auth", authority, "-nolisten", "tcp", "-screen", "0", fmt.Sprintf("%dx%dx24", d.screen.Dx(), d.screen.Dy()),
		"-dpi", "96", "-noreset", "-nocursor", "-s", "0", "-r", "-extension", "GLX",
	}}, readyEnd)
	_ = readyEnd.Close()
	if errors.Is(err, jail.ErrNotFound) {
		return "", errors.New("the environment has no Xvfb; on Debian, install xvfb")
	} else if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = ready.Close() })()
	var number uint16
	if _, err := fmt.Fscanln(io.LimitReader(ready, 8), &number); err != nil {
		d.server.end()
		return "", fmt.Errorf("no display came from Xvfb: %s", d.server.lastWords())
	}
	return strconv.Itoa(int(number)), nil
}

// watch ends the server and the applications once any part of the display has failed.
func (d *display) watch() {
	select {
	case <-d.server.Done():
		d.close()
	case <-d.done:
	}
	d.busy <- struct{}{}
	defer func() { <-d.busy }()
	for _, app := range d.applications {
		app.end()
	}
	d.server.end()
}

func (d *display) Done() <-chan struct{} { return d.done }

func (d *display) Close() error {
	d.close()
	return nil
}

// turn is one call's hold on a display.
type turn struct {
	*display
	ctx  context.Context
	call builtin.Call
	// frame is the screen as it was last read.
	frame []byte
}

// take waits until no other call has the display.
func (d *display) take(ctx context.Context, call builtin.Call) (t *turn, end func(), err error) {
	select {
	case d.busy <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
	// A call that is cut short ends between two requests. If the server holds it up, the display ends.
	ended := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-ended:
		case <-time.After(2 * time.Second):
			d.close()
		}
	})
	return &turn{d, ctx, call, nil}, func() {
		stop()
		close(ended)
		if d.x.Err() != nil {
			d.close()
		}
		<-d.busy
	}, nil
}

// failed says why a call cannot go on, or is nil.
func (t *turn) failed() error {
	if err := t.x.Err(); err != nil && t.ctx.Err() == nil {
		return fmt.Errorf("the display has failed, and its applications are closed (%w); desktop_open starts another", err)
	}
	return context.Cause(t.ctx)
}

// pause waits a moment, and reports whether the call can go on.
func (t *turn) pause() bool {
	select {
	case <-time.After(40 * time.Millisecond):
	case <-t.ctx.Done():
	}
	return t.failed() == nil
}
