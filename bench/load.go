package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// sample is one run of one gateway.
type sample struct {
	// cpu is all that the process used from start to exit, for each call.
	cpu, p50 time.Duration
	// memory is its peak resident size in MB; NaN where the system does not say.
	memory float64
}

// caller is one client. It returns the body of the answer.
type caller func(tool, arguments string) ([]byte, error)

// measure starts a gateway, gives it the scenario's load, and stops it.
func measure(start func() (gateway, error), s scenario, connect func(gateway) (caller, error)) (sample, error) {
	g, err := start()
	if err != nil {
		return sample{}, err
	}
	each := s.calls / s.clients
	latencies := make([]time.Duration, each*s.clients)
	note := strings.Repeat("lorem ipsum ", s.bytes/12)[50:]
	var clients errgroup.Group
	for client := range s.clients {
		clients.Go(func() error {
			call, err := connect(g)
			for n := client * each; n < (client+1)*each && err == nil; n++ {
				order := fmt.Sprintf("order-%d", n)
				arguments, began := `{"order_id":"`+order+`","amount":19.99,"note":"`+note+`"}`, time.Now()
				var answer []byte
				answer, err = call(s.tool, arguments)
				latencies[n] = time.Since(began)
				// Only the echo server can have put the order into a text: a refusal or a replay is no measurement.
				if err == nil && (!bytes.Contains(answer, []byte(order+`\"`)) || bytes.Contains(answer, []byte(`"replayed":true`))) {
					err = fmt.Errorf("call %d was answered with %.500s", n, answer)
				}
			}
			return err
		})
	}
	err = clients.Wait()
	memory := peakMemory(g.cmd.Process.Pid)
	transport.CloseIdleConnections()
	if err := errors.Join(err, g.stop()); err != nil {
		return sample{}, err
	}
	used := g.cmd.ProcessState.UserTime() + g.cmd.ProcessState.SystemTime()
	return sample{used / time.Duration(len(latencies)), median(latencies), memory}, nil
}

func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	if _, err := fmt.Sscan(peak, &kilobytes); err != nil {
		return math.NaN()
	}
	return kilobytes * 1024 / 1e6
}

var transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}

func post(url string, header http.Header, body string) (answer []byte, _ http.Header, _ error) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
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

func (g gateway) header() http.Header {
	return http.Header{"Authorization": {"Bearer " + g.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
}

func mcpCaller(g gateway) (caller, error) {
	url, header := g.base+g.mcp, g.header()
	_, answered, err := post(url, header, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"load","version":"1"}}}`)
	if err != nil {
		return nil, err
	}
	header.Set("Mcp-Session-Id", answered.Get("Mcp-Session-Id"))
	header.Set("Mcp-Protocol-Version", "2025-11-25")
	_, _, err = post(url, header, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	id := 0
	return func(tool, arguments string) ([]byte, error) {
		id++
		answer, _, err := post(url, header, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments))
		return answer, err
	}, err
}

func restCaller(g gateway) (caller, error) {
	header := g.header()
	return func(tool, arguments string) ([]byte, error) {
		answer, _, err := post(g.base+"/v1/actions", header, fmt.Sprintf(`{"capability":"shop.%s","arguments":%s}`, tool, arguments))
		return answer, err
	}, nil
}
