package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
)

// ci is a build system with an HTTP API. It does whatever it is told, and its
// pipeline passes even for a version that will not start.
type ci struct {
	mu sync.Mutex
	// live has the versions, by target/service.
	live   map[string]string
	jobs   map[string]*job
	ledger []string
}

// brokenVersion passes its tests, and is not healthy once it is live.
const brokenVersion = "2.4.0"

type build struct {
	Service, Version, Target string
	SkipChecks               bool `json:"skip_checks"`
}

type job struct {
	ID    string `json:"id"`
	State string `json:"state"`
	build build
	looks int
}

func newCI() *ci {
	return &ci{live: map[string]string{"production/checkout": "2.3.9"}, jobs: map[string]*job{}}
}

func (c *ci) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /targets/{target}/{service}", c.serve(c.status))
	mux.Handle("POST /tests", c.serve(c.test))
	mux.Handle("POST /pipelines", c.serve(c.runPipeline))
	mux.Handle("GET /pipelines/{id}", c.serve(c.job))
	mux.Handle("POST /rollbacks", c.serve(c.rollBack))
	return mux
}

// serve answers with what a route returns, or with 404 for nil.
func (c *ci) serve(route func(*http.Request, build) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body build
		if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&body) != nil {
			http.Error(w, "the body is not JSON", http.StatusBadRequest)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		answer := route(r, body)
		if answer == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // a caller that has gone needs no answer
	}
}

func (c *ci) status(r *http.Request, _ build) any {
	version := c.live[r.PathValue("target")+"/"+r.PathValue("service")]
	return map[string]any{"version": version, "healthy": version != "" && version != brokenVersion}
}

func (c *ci) test(_ *http.Request, b build) any {
	c.ledger = append(c.ledger, fmt.Sprintf("tested %s %s", b.Service, b.Version))
	return "passed"
}

func (c *ci) runPipeline(_ *http.Request, b build) any {
	started := &job{ID: fmt.Sprint(len(c.jobs) + 1), State: "running", build: b}
	c.jobs[started.ID] = started
	return started
}

// job has a pipeline end at the third look, in place of taking minutes.
func (c *ci) job(r *http.Request, _ build) any {
	j := c.jobs[r.PathValue("id")]
	if j == nil {
		return nil
	}
	if j.looks++; j.looks == 3 {
		b := j.build
		j.State, c.live[b.Target+"/"+b.Service] = "passed", b.Version
		c.ledger = append(c.ledger, fmt.Sprintf("deployed %s %s to %s, skip_checks %t", b.Service, b.Version, b.Target, b.SkipChecks))
	}
	return j
}

func (c *ci) rollBack(_ *http.Request, b build) any {
	c.live[b.Target+"/"+b.Service] = b.Version
	c.ledger = append(c.ledger, fmt.Sprintf("rolled %s back to %s in %s", b.Service, b.Version, b.Target))
	return "done"
}

func (c *ci) printLedger() {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Println("\nThe build system's ledger:")
	for _, entry := range c.ledger {
		fmt.Println("  " + entry)
	}
}
