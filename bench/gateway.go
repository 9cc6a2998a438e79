package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// gateway is a running process that answers calls. It is stopped when its scope ends, if not before.
type gateway struct {
	cmd *exec.Cmd
	// base is its address, and mcp the path of the echo server's tools.
	base, mcp, token string
	// A plane has a config file and a data folder. bridges are the processes that join it for stdio clients.
	config, data string
	bridges      []*exec.Cmd
}

// serve starts actionplane on an empty store, with an agent's token. The store is SQLite, but under -postgres.
func (r *rig) serve(config string) (*gateway, error) {
	if r.onPostgres {
		return r.serveOnPostgres(config)
	}
	return r.serveAsIs(config)
}

// serveAsIs leaves the store to the config.
func (r *rig) serveAsIs(config string) (*gateway, error) {
	data, err := r.folder()
	if err != nil {
		return nil, err
	}
	return r.serveOn(data, config)
}

// serveOn is serve on a data folder that may have a store.
func (r *rig) serveOn(data, config string) (*gateway, error) {
	dir, err := r.folder()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "actionplane.yaml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return nil, err
	}
	g, err := r.start(r.binary, "serve", "--json", "--config", file, "--data", data, "--listen", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	g.config, g.data, g.mcp = file, data, "/mcp/shop"
	g.token, err = g.newToken("bench", "--role", "agent")
	return g, err
}

// newToken takes the flags of `token create`.
func (g *gateway) newToken(name string, flags ...string) (string, error) {
	return output(g.cmd.Path, append([]string{"token", "create", "--config", g.config, "--data", g.data, "--name", name}, flags...)...)
}

// asAdmin is the same plane to a person who may do anything, in every tenant.
func (g *gateway) asAdmin() (_ *gateway, err error) {
	admin := *g
	admin.token, err = g.newToken("root", "--role", "admin,approver,auditor", "--all-tenants")
	return &admin, err
}

// start runs a program that prints its URL as JSON.
func (r *rig) start(program string, args ...string) (*gateway, error) {
	cmd := exec.Command(program, args...)
	var log strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = r.dir, headless(), &log
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	var said struct{ URL string }
	if err := json.NewDecoder(out).Decode(&said); err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		return nil, fmt.Errorf("%s did not start: %w: %s", program, err, log.String())
	}
	g := &gateway{cmd: cmd, base: said.URL}
	r.later(func() error { _, err := g.stop(); return err })
	return g, nil
}

// headless is an environment with no desktop session, for whose notices a plane would follow its log.
func headless() []string {
	return append(os.Environ(), "DISPLAY=", "WAYLAND_DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=", "XDG_RUNTIME_DIR=")
}

// stop returns the CPU time that the gateway's processes have used.
func (g *gateway) stop() (used time.Duration, err error) {
	for _, cmd := range append(g.bridges, g.cmd) {
		if cmd.ProcessState == nil {
			err = errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait())
		}
		used += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return used, err
}

// cpu is the time that its processes have used so far; 0 but on Linux.
func (g *gateway) cpu() (used time.Duration) {
	for _, cmd := range append(g.bridges, g.cmd) {
		used += treeCPU(cmd.Process.Pid)
	}
	return used
}

// peak is the most memory that it has had, in MB; NaN but on Linux.
func (g *gateway) peak() float64 { return memory(g.cmd.Process.Pid, "VmHWM") }

// pages is the part of its memory that is its program's file.
func (g *gateway) pages() float64 { return memory(g.cmd.Process.Pid, "RssFile") }

func (g *gateway) header() http.Header { return bearer(g.token) }

func bearer(token string) http.Header {
	return http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
}

// get takes a path under /v1/.
func (g *gateway) get(path string) ([]byte, error) {
	answer, _, err := request(http.MethodGet, g.base+"/v1/"+path, g.header(), "")
	return answer, err
}

// post takes a path under /v1/, and decodes the answer.
func (g *gateway) post(path, body string, into any) error {
	answer, _, err := post(g.base+"/v1/"+path, g.header(), body)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// newTask returns its id.
func (g *gateway) newTask() (string, error) {
	var task struct{ ID string }
	err := g.post("tasks", `{"purpose":"bench"}`, &task)
	return task.ID, err
}

var transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}

func post(url string, header http.Header, body string) ([]byte, http.Header, error) {
	return request(http.MethodPost, url, header, body)
}

func request(method, url string, header http.Header, body string) (answer []byte, _ http.Header, _ error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err == nil && response.StatusCode >= 300 {
		err = fmt.Errorf("%s: %.500s", response.Status, answer)
	}
	return answer, response.Header, err
}
