package console

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/datadir"
)

const (
	sessionLife = 7 * 24 * time.Hour
	codeLife    = 5 * time.Minute
	// linger is how long a session counts as in use after its last request.
	linger = time.Minute
	// maxEach is how many sessions, and how many codes, one credential has. The oldest give way.
	maxEach = 20
)

var errSignedOut = errors.New("you are signed out")

// session is a person's stay in one browser or, before that, a code for one.
type session struct {
	Actor   action.Actor `json:"actor"`
	Expires time.Time    `json:"expires"`
	// Device is the digest of a key that the page's script keeps. A browser gives a
	// host's cookies to every port, and that key to this one alone. It is empty
	// if the person signed in without script.
	Device string `json:"device,omitzero"`

	seen time.Time
}

// sessions are kept in a file, so that they outlive a server that stops when it is
// not needed. Only digests of cookies and codes are kept.
type sessions struct {
	path  string
	check func(action.Actor) error

	mu    sync.Mutex
	codes map[string]session
	file  struct {
		// Cookie differs for each plane, since those on one host share a cookie jar.
		Cookie string             `json:"cookie"`
		Open   map[string]session `json:"open"`
	}
}

func newSessions(dir datadir.Dir, check func(action.Actor) error) *sessions {
	return &sessions{path: dir.Path("sessions.json"), check: check, codes: map[string]session{}}
}

func digest(kind, secret string) string { return hex.EncodeToString(action.Digest(kind, secret)) }

// lock reads the file, the first time. If that is lost, people sign in again.
func (s *sessions) lock() (unlock func()) {
	s.mu.Lock()
	if s.file.Open == nil {
		if text, err := os.ReadFile(s.path); err != nil || json.Unmarshal(text, &s.file) != nil || s.file.Open == nil {
			s.file.Cookie, s.file.Open = "actionplane-"+strings.ToLower(rand.Text()[:10]), map[string]session{}
		}
	}
	return s.mu.Unlock
}

func (s *sessions) save() error {
	text, err := json.Marshal(s.file)
	if err == nil {
		err = datadir.WriteFile(s.path, text)
	}
	return err
}

func (s *sessions) cookieName() string {
	defer s.lock()()
	return s.file.Cookie
}

// valid says why a session or a code no longer works. It follows its credential.
func (s *sessions) valid(one session) error {
	if !time.Now().Before(one.Expires) {
		return errSignedOut
	}
	if err := s.check(one.Actor); err != nil {
		return fmt.Errorf("%w: %w", errSignedOut, err)
	}
	return nil
}

// add puts a session or a code in its table, and returns its secret.
func (s *sessions) add(table map[string]session, one session) string {
	maps.DeleteFunc(table, func(_ string, old session) bool { return s.valid(old) != nil })
	own := slices.DeleteFunc(slices.Collect(maps.Keys(table)), func(key string) bool { return table[key].Actor.Credential != one.Actor.Credential })
	if len(own) >= maxEach {
		delete(table, slices.MinFunc(own, func(a, b string) int { return table[a].Expires.Compare(table[b].Expires) }))
	}
	secret := rand.Text()
	table[digest("session", secret)] = one
	return secret
}

func (s *sessions) newCode(actor action.Actor) string {
	defer s.lock()()
	return s.add(s.codes, session{Actor: actor, Expires: time.Now().Add(codeLife)})
}

// holder returns whose a code is. Once it is spent, it is nobody's.
func (s *sessions) holder(code string, spend bool) (action.Actor, error) {
	defer s.lock()()
	key := digest("session", code)
	one := s.codes[key]
	if spend {
		delete(s.codes, key)
	}
	if s.valid(one) != nil {
		return action.Actor{}, errors.New("that link has been used, or has expired")
	}
	return one.Actor, nil
}

// begin returns the cookie of a new session.
func (s *sessions) begin(actor action.Actor, device string) (string, error) {
	defer s.lock()()
	one := session{Actor: actor, Expires: time.Now().Add(sessionLife), seen: time.Now()}
	if device != "" {
		one.Device = digest("device", device)
	}
	cookie := s.add(s.file.Open, one)
	return cookie, s.save()
}

// use returns the session of a cookie, and notes that it is in use.
func (s *sessions) use(cookie string) (session, error) {
	defer s.lock()()
	key := digest("session", cookie)
	one := s.file.Open[key]
	if err := s.valid(one); err != nil {
		return session{}, err
	}
	one.seen = time.Now()
	s.file.Open[key] = one
	return one, nil
}

func (s *sessions) end(cookie string) error {
	defer s.lock()()
	delete(s.file.Open, digest("session", cookie))
	return s.save()
}

func (s *sessions) inUse() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, code := range s.codes {
		if s.valid(code) == nil {
			return true
		}
	}
	for _, one := range s.file.Open {
		if time.Since(one.seen) < linger {
			return true
		}
	}
	return false
}
