package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"actionplane/internal/datadir"
	"actionplane/internal/identity"
	"actionplane/internal/plane"
)

// need is what a command takes when no server runs.
type need int

const (
	needStore need = iota // a store that exists
	needAnyStore
	needTools
)

// remote makes a command that is a client of the plane.
func (a *app) remote(use, short string, least, most int, needs need, run func(ctx context.Context, c *client, args []string) error) *cobra.Command {
	return command(use, short, least, most, func(ctx context.Context, args []string) error {
		return a.connect(ctx, needs, func(c *client) error { return run(ctx, c, args) })
	})
}

func (a *app) ownToken() string { return cmp.Or(a.token, os.Getenv(envToken)) }

// namedServer returns the server that the user named, or nil.
func (a *app) namedServer() (*client, error) {
	url := a.server
	if a.data == "" && a.config == "" {
		url = cmp.Or(url, os.Getenv(envServer))
	}
	switch {
	case url == "":
		return nil, nil
	case !strings.HasPrefix(url, "http://") && !strings.HasPrefix(url, "https://"):
		return nil, fmt.Errorf("the server %q must be an http:// or https:// address", url)
	case a.ownToken() == "":
		return nil, errors.New("a named server needs --token or $" + envToken)
	}
	return &client{url: strings.TrimSuffix(url, "/"), token: a.ownToken()}, nil
}

// connect runs f with a client of the folder's server or, if none runs, of a
// plane that lasts as long as f.
func (a *app) connect(ctx context.Context, needs need, f func(*client) error) error {
	named, err := a.namedServer()
	if err != nil {
		return err
	} else if named != nil {
		return f(named)
	}
	at, err := a.place()
	if err != nil {
		return err
	}
	if _, err := os.Stat(at.dir.Path("lock")); err != nil && needs == needStore {
		return fmt.Errorf("no plane has run in %s, the data folder of %s: use --config or --data to name another", at.dir, at.config)
	}
	p, server, err := acquire(ctx, at.dir, a.logger(slog.LevelError))
	if err != nil {
		return err
	}
	if p == nil {
		return f(&client{url: server.URL, token: cmp.Or(a.ownToken(), server.OperatorToken)})
	}
	if server, err = serveBriefly(ctx, p, at, needs); err == nil {
		err = f(&client{url: server.URL, token: cmp.Or(a.ownToken(), server.OperatorToken), offline: true})
	}
	return cmp.Or(p.Close(), err)
}

func serveBriefly(ctx context.Context, p *plane.Plane, at place, needs need) (datadir.Server, error) {
	if needs == needTools {
		file, err := plane.ReadConfig(at.config)
		if err == nil {
			_, err = p.Load(ctx, new(identity.Operator()), file)
		}
		if err != nil {
			return datadir.Server{}, err
		}
	}
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return datadir.Server{}, err
	}
	if needs == needTools {
		return p.Serve(listener) // so that a call made here can be approved elsewhere
	}
	return datadir.Server{OperatorToken: p.Issue(identity.Operator()), URL: p.Listen(listener)}, nil
}

const anyPort = "127.0.0.1:0"

// folderWait is how long a command waits for a folder whose owner is starting,
// stopping, or another command.
const folderWait = time.Minute

// acquire opens the folder's plane or, if a server has it, returns that server.
func acquire(ctx context.Context, dir datadir.Dir, log *slog.Logger) (p *plane.Plane, server datadir.Server, err error) {
	err = poll(ctx, func() (done bool, err error) {
		if p, err = plane.Open(dir, log); !errors.Is(err, datadir.ErrBusy) {
			return true, err
		}
		server, done = running(ctx, dir)
		return done, fmt.Errorf("%w (%s), and does not answer", err, dir)
	})
	if server.URL != "" {
		err = nil
	}
	return p, server, err
}

// poll calls try until it is done or folderWait has passed, and returns its last error.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, folderWait)
	defer cancel()
	for {
		done, err := try()
		if done {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// running returns the folder's server if it answers. No token is sent to a port
// until whoever has it has shown itself to be that server.
func running(ctx context.Context, dir datadir.Dir) (datadir.Server, bool) {
	server, err := dir.Server()
	if err != nil {
		return datadir.Server{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	response, err := (&client{url: server.URL}).send(ctx, http.MethodGet, "/healthz", nil, nil)
	if err != nil {
		return datadir.Server{}, false
	}
	defer response.Body.Close()
	if response.Header.Get(plane.HeaderInstance) != server.Instance {
		return datadir.Server{}, false
	}
	return server, true
}
