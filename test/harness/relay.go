package harness

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
)

const (
	relayFlag     = "-relay-to-provider"
	headerProcess = "Harness-Process"
	// Stubborn follows a provider's Command, and has it outlive its input and ignore SIGTERM.
	Stubborn = "-stubborn"
)

// Process is one run of a provider on stdio.
type Process struct {
	Env   []string
	Alive bool
}

// Processes returns every run so far, oldest first.
func (p *Provider) Processes() []Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	processes := make([]Process, len(p.processes))
	for i, process := range p.processes {
		processes[i] = *process
	}
	return processes
}

// AwaitExit returns once no process of the provider is left.
func (p *Provider) AwaitExit() {
	p.t.Helper()
	Eventually(p.t, "every process of the provider has ended", func() bool {
		return !slices.ContainsFunc(p.Processes(), func(process Process) bool { return process.Alive })
	})
}

// holdProcess keeps a request open for as long as a process lives. Each side
// learns by it that the other has gone, on any system and however it went.
func (p *Provider) holdProcess(w http.ResponseWriter, r *http.Request) {
	process := &Process{Alive: true}
	if json.UnmarshalRead(r.Body, &process.Env) != nil {
		return
	}
	p.mu.Lock()
	p.processes = append(p.processes, process)
	p.mu.Unlock()
	_ = http.NewResponseController(w).Flush()
	select {
	case <-r.Context().Done():
	case <-p.over:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	process.Alive = false
}

// relay is the test binary as a stdio provider: it carries lines to the Provider
// in the test's process, and its answers back. $PROVIDER_SAYS goes to stderr.
func relay(base string, stubborn bool) {
	life, err := http.Post(base+"/process", "application/json", strings.NewReader(Encode(os.Environ())))
	if err != nil {
		os.Exit(1)
	}
	defer life.Body.Close()
	go func(body io.Reader) {
		_, _ = io.Copy(io.Discard, body)
		os.Exit(1)
	}(life.Body)
	if stubborn {
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	}
	fmt.Fprint(os.Stderr, os.ExpandEnv("${PROVIDER_SAYS}\n"))
	r := &relayer{url: base + "/mcp"}
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		go r.carry(line)
	}
	if stubborn {
		select {}
	}
}

type relayer struct {
	url     string
	mu      sync.Mutex // guards session and the standard output
	session string
}

// carry ends the process on any fault, as a crash of the provider would.
func (r *relayer) carry(line string) {
	request, _ := http.NewRequest(http.MethodPost, r.url, strings.NewReader(line))
	r.mu.Lock()
	request.Header = http.Header{"Mcp-Session-Id": {r.session}, headerProcess: {fmt.Sprint(os.Getpid())}}
	r.mu.Unlock()
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		os.Exit(1)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		os.Exit(1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if session := response.Header.Get("Mcp-Session-Id"); session != "" {
		r.session = session
	}
	if len(answer) > 0 {
		fmt.Println(strings.ReplaceAll(string(answer), "\n", " "))
	}
}
