package browser

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"actionplane/internal/provider/browser/cdp"
	"actionplane/internal/provider/builtin"
	"actionplane/internal/sandbox"
	"actionplane/internal/sandbox/jail"
)

// nowhere is a name that Chromium is told does not exist.
const nowhere = "nowhere.invalid"

// featuresOff make requests of their own, which the Fetch domain does not see, or
// get in the way in a sandbox.
var featuresOff = []string{
	"Reporting", "NetworkErrorLogging", "FedCm", "BackgroundFetch", "Prerender2", "AttributionReporting", "InterestGroupStorage",
	"BrowsingTopics", "DeviceBoundSessions", "WebPayments", "AutofillServerCommunication", "OptimizationHints", "Translate",
	"MediaRouter", "NetworkTimeServiceQuerying", "AimEnabled", "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable",
	"UseDnsHttpsSvcb", "LocalNetworkAccessChecks", "BackForwardCache", "IsolateSandboxedIframes", "SpareRendererForSitePerProcess",
}

func flags(profile string, domains, pins []string) []string {
	// The guard holds pages to the domains. This holds what it never sees: early connections and prefetching.
	resolver := "MAP " + nowhere + " ~NOTFOUND"
	if len(domains) > 0 {
		resolver += ",MAP * ~NOTFOUND,EXCLUDE " + strings.Join(domains, ",EXCLUDE ")
	}
	return []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profile, "--window-size=1280,800", "--hide-scrollbars",
		// Its own sandbox needs namespaces, which the jail denies. Without it a process for
		// each site protects little, and with one process a tab's frames share a session.
		"--no-sandbox", "--disable-site-isolation-trials",
		"--disable-gpu", "--disable-dev-shm-usage", "--disk-cache-size=67108864", "--mute-audio", "--deny-permission-prompts",
		"--no-first-run", "--no-default-browser-check", "--password-store=basic", "--disable-extensions", "--disable-default-apps",
		"--disable-background-networking", "--disable-component-update", "--disable-component-extensions-with-background-pages",
		"--disable-sync", "--disable-breakpad", "--disable-domain-reliability", "--disable-field-trial-config", "--no-pings", "--disable-auto-reload",
		"--gaia-url=https://" + nowhere, "--gcm-checkin-url=https://" + nowhere, "--component-updater=url-source=https://" + nowhere,
		"--disable-features=" + strings.Join(featuresOff, ","),
		// The Fetch domain does not see WebSockets. They alone prefer a SOCKS proxy, so they get one that is not there.
		"--proxy-server=http=direct://;https=direct://;socks=" + nowhere + ":1", "--proxy-bypass-list=<-loopback>",
		"--disable-quic", "--force-webrtc-ip-handling-policy", "--webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--host-resolver-rules=" + resolver, "--ignore-certificate-errors-spki-list=" + strings.Join(pins, ","),
		"about:blank",
	}
}

// start runs Chromium with the profile that belongs to a name.
func start(ctx context.Context, setting builtin.Setting, lease *sandbox.Lease, name string) (sandbox.Resident, error) {
	settings := setting.Provider.Browser
	program := cmp.Or(settings.Program, "chromium")
	profile := fmt.Sprintf(".browser/%.12x", sha256.Sum256([]byte(name)))
	// A lock that was left behind names a process id, which a new sandbox uses again.
	if home, err := lease.Folder(lease.Home); err == nil {
		_ = home.Root.Remove(profile + "/SingletonLock") // it is seldom there
	}
	var ends [6]*os.File // read and write ends: of commands, of answers, of complaints
	for i := 0; i < len(ends); i += 2 {
		var err error
		if ends[i], ends[i+1], err = os.Pipe(); err != nil {
			closeAll(ends[:i]...)
			return nil, err
		}
	}
	process, err := lease.Start(jail.Command{
		Args:  append([]string{program}, flags(path.Join(lease.Home, profile), settings.Domains, lease.Pins)...),
		Dir:   lease.Home,
		Files: []*os.File{nil, nil, ends[5], ends[0], ends[3]},
	})
	if closeAll(ends[0], ends[3], ends[5]); err != nil {
		closeAll(ends[1], ends[2], ends[4])
		return nil, fmt.Errorf("%s cannot be started in the sandbox (%w); install Chromium in its image, or name it under browser.program", program, err)
	}
	complaints := make(chan []byte, 1)
	go func() {
		first, _ := io.ReadAll(io.LimitReader(ends[4], 2000))
		complaints <- first
		_, _ = io.Copy(io.Discard, ends[4]) // or Chromium would block
	}()
	b := &browser{process: process, settings: settings, turn: make(chan struct{}, 1), traffic: traffic{loading: map[string]load{}}}
	b.conn = cdp.New(ends[2], ends[1], func() {
		process.Signal(os.Kill) // Kill would also end what the sandbox's shell has left running
		<-process.Done()
		time.AfterFunc(time.Second, func() { ends[4].Close() }) // its crash handler may hold the other end
	})
	b.idle = time.AfterFunc(setting.Contract.Idle, b.conn.Close)
	go b.conn.Serve(b.handle)
	if err := b.prepare(ctx); err != nil {
		b.Close()
		return nil, fmt.Errorf("%s did not start: %w; it said: %q", program, errors.Join(err, process.Wait().Stopped), <-complaints)
	}
	return b, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// prepare puts the guard in place, and waits for the first tab. Enabled for the browser
// as a whole, the Fetch domain pauses the requests of every tab, frame and worker.
func (b *browser) prepare(ctx context.Context) error {
	err := b.call(ctx, "", "Fetch.enable", cdp.Params{"handleAuthRequests": true}, nil)
	if err == nil {
		err = b.call(ctx, "", "Browser.setDownloadBehavior", cdp.Params{"behavior": "deny", "eventsEnabled": true}, nil)
	}
	if err == nil {
		err = b.call(ctx, "", "Target.setAutoAttach", cdp.Params{
			"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": []cdp.Params{{"type": "page"}},
		}, nil)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errHung)
	defer cancel()
	if err := b.until(ctx, func() bool { return len(b.tabs) > 0 }); err != nil {
		return err
	}
	// A tab that is sent anywhere before it has answered once can lose events, or crash.
	return b.ping(ctx, b.current())
}
