package egress

import (
	"bufio"
	"compress/gzip"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"actionplane/internal/action"
)

const lending = `egress: [{host: example.com, ca: CA, paths: /api/**, headers: {X-Api-Key: ` + apiKey + `}}, {host: example.com, ca: CA}]`

func TestACredentialIsAddedOutsideAndOnlyWhereItIsSafe(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Join(append(r.Header["X-Api-Key"], r.Header["X_api_key"]...), ",") == apiKey)
	}
	r := newRig(t, lending, handler)
	r.want(r.get("https://example.com/api/"), "403", "only while an action runs")
	pass := r.admit("act_1")
	r.want(r.get("https://example.com/api/", "X-Api-Key", "mine", "X_Api_Key", "mine", "Connection", "X-Api-Key"), "200 true")
	r.want(r.recorded("allowed")[0]["added"], "X-Api-Key")
	r.want(r.get("https://example.com/other"), "200 false")
	r.want(r.get("http://example.com/api/"), "403", "in the clear")
	r.want(r.get("https://example.com/other", "Connection", "Upgrade", "Upgrade", "websocket"), "403", "WebSocket")
	pass.End()
	r.want(r.get("https://example.com/api/"), "403", "only while an action runs")
	r.wantHits(2)

	for host, more := range map[string]string{"127.0.0.1": "", "example.com": ", protocol: http"} {
		r := newRig(t, `egress: [{host: `+host+more+`, headers: {X-Api-Key: `+apiKey+`}}]`, handler)
		r.admit("act_1")
		r.want(r.get("http://"+host), "200 true")
	}
}

func TestAnEchoedCredentialIsMasked(t *testing.T) {
	r := newRig(t, lending, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/headers":
			w.Header().Set("Link", apiKey)
			w.Header().Set(apiKey, "1")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Trailer", "Late")
			fmt.Fprint(w, "ok")
			w.Header().Set("Late", apiKey)
		case "/api/drip":
			for _, c := range base64.StdEncoding.EncodeToString([]byte("key:" + apiKey)) {
				fmt.Fprint(w, string(c))
				w.(http.Flusher).Flush()
			}
		case "/api/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			fmt.Fprint(zipped, apiKey)
			zipped.Close()
		case "/api/empty":
			w.Header().Set("Content-Encoding", "gzip")
			w.(http.Flusher).Flush()
		case "/api/br":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, "unreadable")
		case "/api/part":
			w.WriteHeader(http.StatusPartialContent)
			fmt.Fprint(w, apiKey[:9])
		case "/api/broken":
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, apiKey+"\r\n\r\n")
			conn.Close()
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(apiKey))
		}
	})
	r.admit("act_1")
	r.want(r.get("https://example.com/api/broken"), "502", "[masked:key]")
	r.want(r.get("https://example.com/api/"), "200 [masked:key]")
	r.want(r.get("https://example.com/under-the-other-rule"), "200 [masked:key]")
	r.want(r.get("https://example.com/api/", "Range", "bytes=0-2"), "200 [masked:key]")
	r.want(r.get("https://example.com/api/drip"), "200", "[masked:key]")
	r.want(r.get("https://example.com/api/gzip", "Accept-Encoding", "br, gzip"), "200 [masked:key]")
	r.want(r.get("https://example.com/api/empty"), "200")
	r.want(r.get("https://example.com/api/br"), "502 actionplane cut off")
	r.want(r.get("https://example.com/api/part"), "502 actionplane cut off")

	conn := r.connect("example.com:80")
	r.rules.rules[0].Protocol = "http"
	fmt.Fprint(conn, "GET /api/headers HTTP/1.1\r\nHost: example.com\r\nTE: trailers\r\nConnection: close\r\n\r\n")
	all, _ := io.ReadAll(conn)
	if r.want(string(all), "HTTP/1.1 200", "Link: [masked:key]"); strings.Contains(strings.ToLower(string(all)), apiKey) {
		t.Errorf("the answer is %q", all)
	}
}

func TestMaskedEventsArriveAsTheyAreSent(t *testing.T) {
	r := newRig(t, lending, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: "+apiKey+"\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	r.admit("act_1")
	response, err := r.client.Get("https://example.com/api/events")
	must(t, err)
	defer response.Body.Close()
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	r.want(line, "data: [masked:key]\n")

	pin := sha256.Sum256(response.TLS.PeerCertificates[0].RawSubjectPublicKeyInfo)
	r.want(r.rules.Pins()[0], base64.StdEncoding.EncodeToString(pin[:]))
}

func TestIdentityClaimsOnlyWhatIsKnown(t *testing.T) {
	var claims jwt.MapClaims
	r := newRig(t, `egress: [{host: example.com, ca: CA, identity: {secret: signing}}]`, func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		claims = jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return []byte(signingKey), nil },
			jwt.WithAudience("example.com"), jwt.WithExpirationRequired())
		fmt.Fprint(w, err, " ", claims, " ", token)
	})
	actor, deadline := action.Actor{Name: "coder", User: "ada", Tenant: "acme"}, time.Now().Add(20*time.Second)
	r.Admit(&action.Action{ID: "act_1", TaskID: "task_1", Actor: actor}, deadline)
	r.want(r.get("https://example.com/"), "200 <nil>", "action:act_1", "sub:coder", "user:ada", "tenant:acme", "task:task_1", ".[masked:identity]")
	if claims["exp"] != float64(deadline.Unix()) {
		t.Errorf("the token expires at %v, and its action at %v", claims["exp"], deadline.Unix())
	}

	r.Admit(&action.Action{ID: "act_2", TaskID: "task_2", Actor: actor}, time.Time{})
	r.want(r.get("https://example.com/"), "200 <nil>", "actions:[act_1 act_2]")
	if claims["action"] != nil || claims["task"] != nil || claims["exp"].(float64)-claims["iat"].(float64) != tokenLife.Seconds() {
		t.Errorf("the claims are %v", claims)
	}

	actor.User = "bob"
	r.Admit(&action.Action{ID: "act_3", Actor: actor}, time.Time{})
	r.want(r.get("https://example.com/"), "403", "one actor")
}

func TestAPrivateKeyChoosesItsAlgorithm(t *testing.T) {
	_, ed, _ := ed25519.GenerateKey(nil)
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p384, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	rsa2048, _ := rsa.GenerateKey(rand.Reader, 2048)
	for want, key := range map[string]crypto.Signer{"EdDSA": ed, "ES256": p256, "RS256": rsa2048, "": p384} {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		must(t, err)
		s, err := newSigner(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
		if (err != nil) != (want == "") {
			t.Fatalf("a key for %q: %v", want, err)
		} else if err == nil {
			token, _ := jwt.New(s.method).SignedString(s.key)
			_, err := jwt.Parse(token, func(*jwt.Token) (any, error) { return key.Public(), nil }, jwt.WithValidMethods([]string{want}))
			must(t, err)
		}
	}
}
