package test

import (
	"bufio"
	"cmp"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// visitor is a browser without script.
type visitor struct {
	t    *testing.T
	base string
	web  *http.Client
}

// page is where a request ended, after its redirects.
type page struct {
	*http.Response
	t    *testing.T
	html string
}

func newVisitor(t *testing.T, base string) *visitor {
	jar, err := cookiejar.New(nil)
	h.Must(t, err)
	return &visitor{t, base, &http.Client{Jar: jar, Timeout: h.Patience}}
}

// signIn pastes a token.
func signIn(t *testing.T, p *h.Plane, as *h.Client) *visitor {
	t.Helper()
	v := newVisitor(t, p.URL())
	v.send("POST", "sign-in", "token="+as.Token).is(http.StatusOK).at("/console/")
	return v
}

// send asks for a path under /console/, or a whole address. headers are names and values in turn.
func (v *visitor) send(method, path, form string, headers ...string) page {
	v.t.Helper()
	if !strings.HasPrefix(path, "http") {
		path = v.base + "/console/" + path
	}
	request, err := http.NewRequest(method, path, strings.NewReader(form))
	h.Must(v.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = cmp.Or(request.Header.Get("Host"), request.Host), true
	response, err := v.web.Do(request)
	h.Must(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	h.Must(v.t, err)
	return page{response, v.t, string(body)}
}

func (v *visitor) get(path string) page {
	v.t.Helper()
	return v.send("GET", path, "")
}

func (v *visitor) csrf() string { return "csrf=" + v.get("grants").find(`name="csrf" value="(\w+)"`) }

// post sends a form as one of the session's pages would. fields are names and values in turn.
func (v *visitor) post(path string, fields ...string) page {
	v.t.Helper()
	form := v.csrf()
	for i := 0; i < len(fields); i += 2 {
		form += "&" + fields[i] + "=" + url.QueryEscape(fields[i+1])
	}
	return v.send("POST", path, form, "Origin", v.base)
}

func (v *visitor) cookie() *http.Cookie {
	address, _ := url.Parse(v.base + "/console/")
	return v.web.Jar.Cookies(address)[0]
}

// listen opens a page's stream, and returns a function that reads its next event.
func (v *visitor) listen(query string) (next func() string) {
	response, err := v.web.Get(v.base + "/console/live" + query)
	h.Must(v.t, err)
	v.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func() string {
		for lines.Scan() {
			if line := lines.Text(); strings.HasPrefix(line, "data: {\"") || strings.HasPrefix(line, "event:") {
				return line
			}
		}
		return "the end"
	}
}

func (p page) is(status int) page {
	p.t.Helper()
	if p.StatusCode != status {
		p.t.Fatalf("%s: got status %d, want %d: %.1500s", p.Request.URL, p.StatusCode, status, p.text())
	}
	return p
}

func (p page) at(path string) page {
	p.t.Helper()
	h.Equal(p.t, "the page", p.Request.URL.Path, path)
	return p
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// text is what a person reads.
func (p page) text() string { return html.UnescapeString(htmlTag.ReplaceAllString(p.html, "")) }

func (p page) says(parts ...string) page {
	p.t.Helper()
	h.Contains(p.t, p.text(), parts...)
	return p
}

func (p page) find(pattern string) string {
	p.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(p.html)
	if found == nil {
		p.t.Fatalf("%s has no %s:\n%.3000s", p.Request.URL, pattern, p.text())
	}
	return html.UnescapeString(found[1])
}
