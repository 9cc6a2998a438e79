// Package plane wires a running plane together from a data folder and a config,
// for the command line, the demo and the public package alike.
package plane

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"actionplane/internal/certificate"
	"actionplane/internal/chain"
	"actionplane/internal/channel"
	"actionplane/internal/console"
	"actionplane/internal/datadir"
	"actionplane/internal/door"
	"actionplane/internal/door/hook"
	"actionplane/internal/erase"
	"actionplane/internal/event"
	"actionplane/internal/identity"
	"actionplane/internal/oauth"
	"actionplane/internal/provider/attached"
	"actionplane/internal/registry"
	"actionplane/internal/replay"
	"actionplane/internal/sandbox"
	"actionplane/internal/search"
	"actionplane/internal/secret"
	"actionplane/internal/telemetry"
)

// Plane owns a data folder. Opened, it can show and decide what is on record;
// once it has loaded a config and started, it runs tools.
type Plane struct {
	*chain.Chain
	// Events are those of its tasks.
	Events *event.Streams
	// Search finds and counts its actions.
	Search *search.Index
	// Logins are those to its providers.
	Logins   *oauth.Keeper
	dir      datadir.Dir
	unlock   func() error
	instance string
	handler  func() http.Handler
	mux      door.Mux
	server   *http.Server
	closing  func() error
	hub      *channel.Hub
	exporter *telemetry.Exporter
	receiver *telemetry.Receiver
	// address is the URL at which the plane listens, once it does.
	address atomic.Value
	// public is the same, unless the plane has TLS: address is then a plain port on loopback.
	public atomic.Value
	pair   atomic.Pointer[certificate.Pair]
	// windows counts the stdio clients that are attached.
	windows atomic.Int64
	idle    chan struct{}
	// mayIdle is set once somebody waits for idle.
	mayIdle atomic.Bool
	streams attached.Streams
	console *console.Console
	hooks   *hook.Door
	shadow  *replay.Shadow
	eraser  *erase.Eraser
	// storeSettings are store and store_key, as written when the plane was opened.
	storeSettings [2]string
	metrics       http.HandlerFunc
	// leaving is set once a shutdown has begun. drainFor is how long that waits for calls in flight.
	leaving  atomic.Bool
	drainFor atomic.Pointer[time.Duration]
	// aside is set if the config was loaded with LoadAside.
	aside atomic.Bool
	// standing is used only among replicas.
	standing standing
	// values has the secrets of the config in force.
	values atomic.Pointer[secret.Settings]

	// mu guards what the registry's providers are made from.
	mu sync.Mutex
	setup
}

// Open is OpenFor a config that leaves the store in the folder.
func Open(dir datadir.Dir, log *slog.Logger) (*Plane, error) {
	return OpenFor(context.Background(), dir, datadir.Config{}, log)
}

// OpenFor takes a data folder, or returns datadir.ErrBusy, and opens the store that a
// config names. It does not load that config.
func OpenFor(ctx context.Context, dir datadir.Dir, file datadir.Config, log *slog.Logger) (_ *Plane, err error) {
	p := &Plane{dir: dir, instance: rand.Text(), idle: make(chan struct{}), setup: newSetup()}
	if p.unlock, err = dir.Lock(); err != nil {
		return nil, err
	}
	parts := chain.Parts{Vault: secret.NewVault(), Secret: p.secret, Link: p.ApprovalLink}
	parts.Vault.AddOwnTokens()
	parts.Log = masked(log, parts.Vault)
	if parts.Store, err = p.openStore(ctx, file, parts); err != nil {
		return nil, errors.Join(err, p.unlock())
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, parts.Store.Close(), p.unlock())
		}
	}()
	p.keeper = sandbox.New(sandbox.Options{Dir: string(dir), Record: parts.Store.AppendEvidence, Vault: parts.Vault, Log: parts.Log})
	p.keeper.Share = func(tenant string) int { return p.Limits().Of(tenant).Sandboxes }
	if parts.Sandboxes, err = p.keeper, p.keeper.Recover(); err != nil {
		return nil, fmt.Errorf("a commit of changes was cut short, and cannot be put right: %w", err)
	}
	among := homes{p.keeper, p, parts.Store}
	if parts.Store.Shared() {
		p.keeper.Homes, parts.Sandboxes = among, among
	}
	if parts.Tokens, err = identity.Open(parts.Store); err != nil {
		return nil, err
	}
	pins, err := parts.Store.Pins()
	if err != nil {
		return nil, err
	}
	p.Logins = oauth.New(dir, parts.Store, parts.Vault, parts.Log)
	p.loginKeeper, p.inForce, p.tenants = p.Logins, &p.values, func() []string { return p.Tokens.Tenants(false) }
	parts.Registry = registry.New(registry.Options{Pins: pins, SavePins: parts.Store.SavePins, LoadPins: parts.Store.Pins, DataDir: string(dir), Vault: parts.Vault, Log: parts.Log})
	if p.Chain, err = chain.New(parts); err != nil {
		return nil, err
	}
	p.Search = search.New(string(dir), p.Chain)
	p.eraser = erase.New(erase.Parts{Chain: p.Chain, Dir: string(dir), DropIndex: p.Search.Drop, EraseFiles: p.keeper.Erase})
	p.shadow = replay.NewShadow(p.Chain)
	p.Events = event.New(string(dir), p.Chain)
	p.console = console.New(p.Chain, p.Events, p.Search)
	p.hooks = p.newHooks()
	p.hub, p.events = channel.New(p.Chain), p.Events
	p.exporter, p.receiver = telemetry.NewExporter(p.Chain), telemetry.NewReceiver(p.Chain, p.Events)
	if p.Store.Shared() {
		p.hearReplicas(among)
	}
	p.handler, p.closing = sync.OnceValue(p.routes), sync.OnceValue(p.close)
	return p, nil
}

func (p *Plane) secret(tenant, name string) (string, error) {
	if values := p.values.Load(); values != nil {
		value, err := values.For(tenant).Value(name)
		return value, noteMissing(err, p.Log)
	}
	return "", errors.New("no config is loaded")
}

// flushWait is how long a shutdown waits for the last answers to leave.
const flushWait = 2 * time.Second

// Close lets calls in flight finish, stops every provider and frees the folder.
func (p *Plane) Close() error { return p.closing() }

func (p *Plane) close() error {
	p.leaving.Store(true)
	errs := []error{p.dir.Withdraw()}
	drain, cancel := context.WithTimeout(context.Background(), *cmp.Or(p.drainFor.Load(), new(DefaultDrain)))
	defer cancel()
	p.Stop(drain)
	p.eraser.Close()
	p.receiver.Close()
	p.shadow.Close()
	p.Events.Close()
	p.Search.Close()
	if p.server != nil {
		flush, cancel := context.WithTimeout(context.Background(), flushWait)
		defer cancel()
		if p.server.Shutdown(flush) != nil {
			errs = append(errs, p.server.Close())
		}
	}
	p.mu.Lock() // no provider starts from here on
	p.closed = true
	p.mu.Unlock()
	p.hub.Close()
	p.exporter.Close()
	p.Registry.Close()
	p.Logins.Close()
	p.keeper.Close()
	return errors.Join(append(errs, p.Store.Close(), p.unlock())...)
}
