// Command relay shows the floors under a gateway's cost. It passes calls on to a URL:
//
//	relay URL                 and reads none of them
//	relay URL after FILE      with a synced record of each answer
//	relay URL both FILE       and of each request, before it is sent
//	relay URL checked FILE    the same in SQLite, with a schema, a rule and a hash
package main

import (
	"bytes"
	"cmp"
	"io"
	"log"
	"maps"
	"net/http"
	"os"

	"actionplane/bench/common"
)

func main() {
	args := append(os.Args[1:], "", "", "")
	r, err := newRelay(args[0], args[1], args[2])
	if err == nil {
		err = common.Serve(r)
	}
	if err != nil {
		log.Fatal(err)
	}
}

type relay struct {
	url string
	// before and after take a request and an answer.
	before, after func([]byte) error
}

func newRelay(url, kind, file string) (*relay, error) {
	nothing := func([]byte) error { return nil }
	switch kind {
	case "":
		return &relay{url, nothing, nothing}, nil
	case "checked":
		j, journalErr := openDatabase(file)
		check, err := newCheck()
		return &relay{url, func(request []byte) error {
			if err := check(request); err != nil {
				return err
			}
			return j.recordHashed(request)
		}, j.recordHashed}, cmp.Or(journalErr, err)
	}
	j, err := openFile(file)
	if kind == "after" {
		return &relay{url, nothing, j.record}, err
	}
	return &relay{url, j.record, j.record}, err
}

func (r *relay) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	if err := r.pass(w, in); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

func (r *relay) pass(w http.ResponseWriter, in *http.Request) error {
	body, err := readAndRecord(in.Body, r.before)
	if err != nil {
		return err
	}
	out, err := http.NewRequest(in.Method, r.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	out.Header = in.Header
	response, err := common.Transport.RoundTrip(out)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = readAndRecord(response.Body, r.after); err != nil {
		return err
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body)
	return nil
}

func readAndRecord(from io.Reader, record func([]byte) error) ([]byte, error) {
	body, err := io.ReadAll(from)
	if err != nil {
		return nil, err
	}
	return body, record(body)
}
