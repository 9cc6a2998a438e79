package test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	h "actionplane/test/harness"
)

// upstream is a server on this machine, with and without TLS, that counts its requests.
type upstream struct {
	plain, secure *httptest.Server
	hits          atomic.Int32
}

func newUpstream(t *testing.T, handler http.HandlerFunc) *upstream {
	u := new(upstream)
	counted := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.hits.Add(1)
		handler(w, r)
	})
	u.plain, u.secure = httptest.NewServer(counted), httptest.NewTLSServer(counted)
	t.Cleanup(u.plain.Close)
	t.Cleanup(u.secure.Close)
	return u
}

func portOf(server *httptest.Server) int { return server.Listener.Addr().(*net.TCPAddr).Port }

// rule allows both servers, and lends them the key. It takes further terms.
func (u *upstream) rule(terms string) string {
	return fmt.Sprintf(`{host: 127.0.0.1, ports: [%d, %d], ca: ca.pem, headers: {Authorization: "Bearer ${secret:api}"}%s}`, portOf(u.plain), portOf(u.secure), terms)
}

// netConfig does not ask before a command whose egress can change things outside.
func netConfig(terms string) string {
	return strings.Replace(yardConfig(terms), "policy:\n", "policy:\n  ask_for: []\n", 1)
}

func (u *upstream) yard(t *testing.T, rules ...string) *yard {
	t.Helper()
	y := newYard(t, netConfig(", egress: ["+strings.Join(rules, ", ")+"]"))
	y.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: u.secure.Certificate().Raw})))
	return y.open()
}

func greet(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/api/echo" {
		fmt.Fprintln(w, r.Header.Get("Authorization"))
		return
	}
	fmt.Fprintln(w, "known:", r.Header.Get("Authorization") == "Bearer "+apiKey)
}

func TestOrdinaryProgramsReachAListedHostWithNoSettings(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "curl", "python3", "node")
	h.EachUser(t, func(t *testing.T) {
		u := newUpstream(t, greet)
		y := u.yard(t, u.rule(""), `{host: "*.example.test", methods: POST}`)
		// The name is refused by its method, so it is looked up only inside.
		urls := fmt.Sprintf(" %s %s https://api.example.test/", u.plain.URL, u.secure.URL)
		for _, program := range []string{
			`curl -sS`,
			"/usr/bin/python3 -c '\nimport sys, urllib.request as r\nfor url in sys.argv[1:]:\n try: answer = r.urlopen(url)\n except r.HTTPError as e: answer = e\n sys.stdout.write(answer.read().decode())'",
			`node --input-type=module -e 'for (const url of process.argv.slice(1)) process.stdout.write(await (await fetch(url)).text())'`,
		} {
			h.Equal(t, program, y.sh(program+urls), "known: true\nknown: true\nactionplane refused GET https://api.example.test/: methods allows only POST\n")
		}
		h.Lacks(t, strings.ToLower(y.sh("env")), "proxy")
	})
}

func TestPromise8ACredentialIsAddedOutsideTheSandbox(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "curl")
	u := newUpstream(t, greet)
	y := u.yard(t, u.rule(""))
	// In hex, so that masking on the way out of the sandbox cannot pass for absence.
	got := y.sh("curl -sS " + u.secure.URL + "/api/echo | od -An -v -tx1 | tr -d ' \n'")
	h.Equal(t, "what an echo gave", got, fmt.Sprintf("%x", "Bearer [masked:api]\n"))

	y.sh("while sleep 0.05; do curl " + u.plain.URL + "; done >/dev/null 2>&1 &")
	h.Eventually(t, "a process that outlived its action is refused", func() bool {
		return strings.Contains(y.Run("audit", "search", "--kind", "connection"), "only while an action runs")
	})
	h.Lacks(t, y.Run("audit", "export"), apiKey)
}

func TestPromise7NoUnlistedConnectionLeavesASandbox(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "curl")
	h.EachUser(t, func(t *testing.T) {
		listed, unlisted := newUpstream(t, greet), newUpstream(t, greet)
		y := listed.yard(t, listed.rule(", methods: GET, paths: /api/**"))
		done := y.bot.Call("ws.shell_run", bash(strings.NewReplacer("LISTED", listed.secure.URL, "OTHER", unlisted.plain.URL).Replace(`
			curl -s "LISTED/api/items?page=private"; curl -s -X DELETE LISTED/api/items; curl -s --path-as-is LISTED/api/../admin
			curl -s OTHER; echo "port $?"; curl -s http://unlisted.test; echo "name $?"`))).Is(succeeded)
		h.Contains(t, done.Data.Text("stdout"), "known: true", "methods allows only GET", "dot segment", "port 7", "name 6")
		h.Contains(t, done.Data.Get("network.refused"), "DELETE https://127.0.0.1", "looking up unlisted.test")
		h.Equal(t, "requests to the listed server", listed.hits.Load(), 1)
		h.Equal(t, "requests to the other", unlisted.hits.Load(), 0)

		events := y.JSON("audit", "search", "--kind", "connection", "--task", y.Action(done.ID).Text("task_id"), "--action", done.ID, "--actor", "bot")
		h.Equal(t, "the outcomes", fmt.Sprint(events.Column("events", "detail.outcome")), "[refused refused refused allowed]")
		h.Lacks(t, events, "private")
		h.Contains(t, y.Run("audit", "search", "--kind", "connection"), "GET "+listed.secure.URL+"/api/items", `added="Authorization"`, "dns://unlisted.test")
	})
}

func TestAClosedSandboxSaysWhyANameIsUnknown(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "getent")
	done := openYard(t, "").bot.Call("ws.shell_run", bash("getent hosts packages.test")).Is(succeeded)
	h.Equal(t, "the exit code", done.Data.Get("exit_code"), "2")
	h.Contains(t, done.Data.Get("network.refused"), "looking up packages.test: the host is not under egress")
}

func tarOf(t *testing.T, files map[string]string) []byte {
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	w := tar.NewWriter(zipped)
	for name, content := range files {
		h.Must(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err := io.WriteString(w, content)
		h.Must(t, err)
	}
	h.Must(t, w.Close())
	h.Must(t, zipped.Close())
	return out.Bytes()
}

func TestNpmInstallsFromAPrivateRegistry(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "node", "npm")
	tarball := tarOf(t, map[string]string{
		"package/package.json": `{"name": "@acme/greet", "version": "1.0.0"}`, "package/index.js": `console.log("hello from the package")`,
	})
	sum := sha512.Sum512(tarball)
	u := newUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+apiKey:
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, ".tgz"):
			_, _ = w.Write(tarball)
		default:
			fmt.Fprintf(w, `{"name": "@acme/greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@acme/greet", "version": "1.0.0",
				"dist": {"tarball": "https://%s/@acme/greet/-/greet-1.0.0.tgz", "integrity": "sha512-%s"}}}}`, r.Host, base64.StdEncoding.EncodeToString(sum[:]))
		}
	})
	h.AsUser(t)
	y := u.yard(t, u.rule(`, methods: GET, paths: ["/@acme%2F*", "/@acme/**"]`))
	h.Contains(t, y.sh("echo {} >package.json && npm install --no-audit --no-update-notifier --registry "+u.secure.URL+` @acme/greet && node -r @acme/greet -e ""`),
		"added 1 package", "hello from the package")
}

func TestGitClonesOverHTTPS(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "git")
	origin := t.TempDir()
	setup := exec.Command("sh", "-c", "git init -q && git -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m 'the first' && git update-server-info")
	setup.Dir, setup.Env = origin, []string{"PATH=/usr/bin", "HOME=" + origin}
	h.Must(t, setup.Run())
	u := newUpstream(t, http.FileServer(http.Dir(origin)).ServeHTTP)
	y := u.yard(t, u.rule(", methods: GET"))
	h.Equal(t, "the clone's log", y.sh("git clone -q "+u.secure.URL+"/.git /tmp/clone && git -C /tmp/clone log --format=%s"), "the first\n")
}

func TestATunnelOutAndAPortIn(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "python3")
	u := newUpstream(t, greet)
	y := newYard(t, netConfig(fmt.Sprintf(", egress: [{host: localhost, protocol: tcp, ports: %d}], ingress: [{port: 3000}]", portOf(u.plain)))).open()
	done := y.bot.Call("ws.shell_run", bash(fmt.Sprintf(`exec 3<>/dev/tcp/localhost/%d; printf 'GET / HTTP/1.0\r\n\r\n' >&3; tail -1 <&3 >/tmp/page
		/usr/bin/python3 -m http.server -d /tmp 3000 >/dev/null 2>&1 &`, portOf(u.plain)))).Is(succeeded)
	h.Eventually(t, "the server inside answers", func() bool {
		response, err := http.Get("http://" + done.Data.Text("ingress.3000") + "/page")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return string(page) == "known: false\n"
	})
	h.Contains(t, y.Run("audit", "search", "--kind", "connection"), "tcp://localhost", "ingress://localhost:3000")
}

func TestACommandRunsInAnImage(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "bash", "ldd")
	// The image is this machine's bash, its libraries, and one file of its own.
	libraries, err := exec.Command("/usr/bin/ldd", "/usr/bin/bash").Output()
	h.Must(t, err)
	files := map[string]string{"etc/motto": "from the image"}
	for _, path := range append(regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1), "/usr/bin/bash") {
		content, err := os.ReadFile(path)
		h.Must(t, err)
		files[path[1:]] = string(content)
	}
	blobs := map[string]string{}
	blob := func(content string) string {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		blobs[digest] = content
		return "sha256:" + digest
	}
	layer := string(tarOf(t, files))
	settings := blob(`{"os": "linux", "architecture": "` + runtime.GOARCH + `", "config": {"Env": ["EDITION=first"]}}`)
	pinned := blob(fmt.Sprintf(`{"config": {"digest": %q}, "layers": [{"digest": %q, "size": %d}]}`, settings, blob(layer), len(layer)))

	h.EachUser(t, func(t *testing.T) {
		u := newUpstream(t, greet)
		y := newYard(t, netConfig(fmt.Sprintf(`, image: "oci:layout@%s", egress: [{host: 127.0.0.1, ports: %d}]`, pinned, portOf(u.plain))))
		for digest, content := range blobs {
			y.Write("layout/blobs/sha256/"+digest, content)
		}
		y.Write("notes.txt", "from the mount")
		got := y.open().sh(`echo "$(</etc/motto), $(<notes.txt), $EDITION," /usr/bin/*; read -r line <$SSL_CERT_FILE; echo "$line"; echo x >/etc/motto`)
		h.Contains(t, got, "from the image, from the mount, first, /usr/bin/bash\n", "BEGIN CERTIFICATE", "Read-only file system")
	})
}
