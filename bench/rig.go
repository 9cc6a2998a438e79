package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const config = `version: 1
providers:
  shop: {mcp: {url: %q}}
capabilities:
  shop.read: {effect: read, returns: [untrusted, sensitive]}
  shop.verified:
    resource: {id: args.order_id}
    preview: {call: shop.read, args: &order {order_id: args.order_id, amount: args.amount, note: args.note}}
    verify: {call: shop.read, args: *order, expect: observed.amount == args.amount}
policy:
  rules:
    - {id: reads, match: "*", when: 'capability.effect == "read"', decision: allow}
    - {id: small, match: [shop.write, shop.verified], when: args.amount > 0 && args.amount <= 50, decision: allow, waive: [irreversible]}
    - {id: large, match: shop.write, when: args.amount > 50, decision: ask}
`

// rig is what every round shares: the binary, and the echo server behind both gateways.
type rig struct {
	peers       string
	dir, binary string
	echo        gateway
}

// gateway is a running process that answers calls.
type gateway struct {
	cmd *exec.Cmd
	// base is its address, and mcp the path of the echo server's tools.
	base, mcp, token string
	// data is its data folder, and bridges the processes that join it for stdio clients.
	data    string
	bridges []*exec.Cmd
}

func newRig(binary string) (*rig, error) {
	// Not the temporary folder, which is often in memory, where a sync costs nothing.
	cache, err := os.UserCacheDir()
	if err == nil {
		err = os.MkdirAll(cache, 0o700)
	}
	if err != nil {
		return nil, err
	}
	r := &rig{binary: binary}
	if r.dir, err = os.MkdirTemp(cache, "actionplane-bench-"); err != nil {
		return nil, err
	}
	r.peers = filepath.Join(r.dir, "peers")
	if err = build(r.peers, "actionplane/bench/peers"); err == nil && binary == "" {
		r.binary = filepath.Join(r.dir, "actionplane")
		err = build(r.binary, "actionplane/cmd/actionplane")
	}
	if err == nil {
		r.echo, err = start(r.peers, "echo")
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.dir))
	}
	return r, nil
}

func build(file, pkg string) error {
	cmd := exec.Command("go", "build", "-o", file, pkg)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
}

func (r *rig) close() {
	_, _ = r.echo.stop()
	_ = removeAll(r.dir)
}

// removeAll first opens the folders that an overlay leaves, which even their owner cannot list.
func removeAll(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

func (r *rig) baseline() (gateway, error) { return start(r.peers, r.echo.base) }

func (r *rig) plane() (gateway, error) { return r.serve(fmt.Sprintf(config, r.echo.base)) }

// serve starts actionplane on an empty store.
func (r *rig) serve(config string) (gateway, error) {
	data, file := filepath.Join(r.dir, "data"), filepath.Join(r.dir, "actionplane.yaml")
	if err := errors.Join(removeAll(data), os.WriteFile(file, []byte(config), 0o600)); err != nil {
		return gateway{}, err
	}
	token, err := exec.Command(r.binary, "token", "create", "--data", data, "--name", "bench", "--role", "agent").Output()
	if err != nil {
		return gateway{}, fmt.Errorf("making a token: %w", err)
	}
	g, err := start(r.binary, "serve", "--json", "--config", file, "--data", data, "--listen", "127.0.0.1:0")
	g.data, g.mcp, g.token = data, "/mcp/shop", strings.TrimSpace(string(token))
	return g, err
}

// start runs a program that prints its URL as JSON.
func start(program string, args ...string) (gateway, error) {
	cmd := exec.Command(program, args...)
	// With a desktop session, the plane would follow its log for notices too.
	cmd.Env = append(os.Environ(), "DISPLAY=", "WAYLAND_DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=", "XDG_RUNTIME_DIR=")
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return gateway{}, err
	}
	var said struct{ URL string }
	if err := json.NewDecoder(out).Decode(&said); err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		return gateway{}, fmt.Errorf("%s did not start: %w: %s", program, err, log.String())
	}
	return gateway{cmd: cmd, base: said.URL}, nil
}

// stop returns the CPU time that the gateway's processes have used.
func (g gateway) stop() (used time.Duration, err error) {
	for _, cmd := range append(g.bridges, g.cmd) {
		err = errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait())
		used += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return used, err
}
