package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"actionplane/internal/action"
	"actionplane/internal/datadir"
	"actionplane/internal/metrics"
	"actionplane/internal/plane"
	"actionplane/internal/version"
)

func (a *app) serveCommand() *cobra.Command {
	var listen, advertise string
	var auto bool
	var delay, timeout time.Duration
	var logs logFlags
	c := command("serve", "Run the plane: MCP, REST and the console, on one port", 0, 0, logs.around(a, func(ctx context.Context, log *slog.Logger) error {
		if delay < 0 || timeout < 0 {
			return errors.New("--drain-delay and --drain-timeout cannot be negative")
		}
		if _, _, err := net.SplitHostPort(listen); err != nil {
			return fmt.Errorf("--listen takes a host and a port, such as 127.0.0.1:8080, not %q", listen)
		}
		at, err := a.place()
		if err != nil {
			return err
		}
		file, by, err := startingConfig(at, auto)
		if err != nil {
			return err
		}
		if !auto {
			a.announce(at)
		}
		if err := at.missing(); err != nil && !auto {
			a.warn("actionplane: starting with no tools and no rules, since %v", err)
		}
		open := outlast
		if auto { // its client is waiting to hear why not
			open = acquire
		}
		p, server, err := open(ctx, at.dir, file, log)
		switch {
		case err != nil:
			return err
		case p == nil && auto:
			return nil // another window was quicker
		case p == nil:
			return fmt.Errorf("a server for %s is running already: process %d, at %s", at.dir, server.PID, server.URL)
		}
		allowHeap(serverSpare)
		p.Measure(metrics.Handler)
		if err = p.Advertise(cmp.Or(advertise, os.Getenv("ACTIONPLANE_ADVERTISE"))); err == nil {
			err = a.start(ctx, p, at.dir, file, by, listen)
		}
		if err == nil {
			var idle <-chan struct{}
			if auto {
				idle = p.Idle()
			}
			p.Log.Info("listening", "url", p.URL(), "version", version.String())
			notifySystemd("READY=1", p.Log)
			select {
			case <-ctx.Done():
			case <-idle:
			}
			p.Log.Info("stopping")
			notifySystemd("STOPPING=1", p.Log)
			return p.Drain(delay, timeout)
		}
		return cmp.Or(p.Close(), err)
	}))
	logs.add(c)
	c.Flags().DurationVar(&delay, "drain-delay", 0, "after a signal, serve for this `duration` while not ready, so that a load balancer notices")
	c.Flags().DurationVar(&timeout, "drain-timeout", plane.DefaultDrain, "then give the calls in flight this `duration` to finish")
	c.Flags().StringVar(&listen, "listen", "127.0.0.1:7727", "`address` to listen on; port 0 takes any free one")
	c.Flags().StringVar(&advertise, "advertise", "", "`URL` at which other replicas reach this one; or set ACTIONPLANE_ADVERTISE")
	c.Flags().BoolVar(&auto, "auto", false, "started by a client: use the config last loaded, and stop when unused")
	_ = c.Flags().MarkHidden("auto")
	return c
}

func (a *app) start(ctx context.Context, p *plane.Plane, dir datadir.Dir, file datadir.Config, by *action.Actor, listen string) error {
	warnings, err := p.Load(ctx, by, file)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		a.warn("%s", warning)
	}
	if err := dir.Remember(file); err != nil {
		return err
	}
	listener, err := bind(p, dir, listen, by == nil)
	if _, taken := errors.AsType[*net.OpError](err); taken {
		return fmt.Errorf("%w; choose another address with --listen", err)
	} else if err != nil {
		return err
	}
	if _, err := p.Serve(listener); err != nil {
		return err
	}
	return a.print(map[string]string{"url": p.URL(), "config": file.Path, "data": string(dir)}, func() {
		a.say("actionplane is listening on %s", p.URL())
		a.say("  MCP     %s/mcp", p.URL())
		a.say("  config  %s", file.Path)
		a.say("  data    %s", dir)
		a.say("Agents send a token from `actionplane token create`. People use `actionplane console`.")
	})
}

// bind takes the address of --listen. A server that starts by itself is for this machine alone, and has no TLS.
func bind(p *plane.Plane, dir datadir.Dir, address string, auto bool) (net.Listener, error) {
	if address == anyPort && (auto || p.Registry.Catalog().Config.TLS.Cert == "") {
		return dir.Listen()
	}
	return p.Bind(address)
}
