// Package identity says who is calling. A token is random, so its SHA-256 is
// all that is kept, and checking one costs a hash and a lookup.
package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/sso"
	"actionplane/internal/store"
)

// Why a credential is refused.
var (
	ErrUnknown = errors.New("the token is not one of this plane's")
	ErrExpired = errors.New("the token has expired")
	ErrRevoked = errors.New("the token has been revoked")
)

// Token is a credential, less its value.
type Token struct {
	ID        string       `json:"id"`
	Actor     action.Actor `json:"actor"`
	CreatedAt time.Time    `json:"created_at"`
	ExpiresAt time.Time    `json:"expires_at,omitzero"`
	RevokedAt time.Time    `json:"revoked_at,omitzero"`
	// A record of single sign-on has one of these, and no value.
	SSO *SSO `json:"sso,omitzero"`
	Cut *Cut `json:"cut,omitzero"`

	digest [sha256.Size]byte
}

// Err says why the token no longer works, or is nil.
func (t Token) Err() error {
	switch {
	case !t.RevokedAt.IsZero():
		return ErrRevoked
	case !t.ExpiresAt.IsZero() && !time.Now().Before(t.ExpiresAt):
		return ErrExpired
	default:
		return nil
	}
}

// Directory holds every token of a plane.
type Directory struct {
	store   *store.Store
	revoked atomic.Pointer[func()]
	stale   store.Stale

	mu       sync.RWMutex
	byDigest map[[sha256.Size]byte]*Token
	byID     map[string]*Token

	issuers atomic.Pointer[sso.Issuers]
	// enrolling lets one of the requests that bring a new identity record it.
	enrolling sync.Mutex
}

// Open loads the tokens of a store.
func Open(s *store.Store) (*Directory, error) {
	d := &Directory{store: s, byDigest: map[[sha256.Size]byte]*Token{}, byID: map[string]*Token{}}
	s.OnChange(d.heard)
	d.stale.Mark()
	return d, d.Refresh()
}

// OnRevoke has f hear of each revocation, on any replica.
func (d *Directory) OnRevoke(f func()) { d.revoked.Store(&f) }

func (d *Directory) load() error {
	stored, err := d.store.Tokens()
	if err != nil {
		return err
	}
	for _, row := range stored {
		if err := d.take(row); err != nil {
			return err
		}
	}
	return nil
}

func (d *Directory) take(row store.Token) error {
	var token Token
	if err := json.Unmarshal(row.Record, &token); err != nil {
		return fmt.Errorf("token %s is damaged: %w", row.ID, err)
	}
	copy(token.digest[:], row.Digest)
	d.put(&token)
	return nil
}

// put never brings a revoked token back, in whatever order its changes come.
func (d *Directory) put(token *Token) {
	d.mu.Lock()
	known := d.byID[token.ID]
	current := known == nil || known.RevokedAt.IsZero()
	if current {
		d.byDigest[token.digest], d.byID[token.ID] = token, token
	}
	d.mu.Unlock()
	if tell := d.revoked.Load(); tell != nil && current && !token.RevokedAt.IsZero() {
		(*tell)()
	}
}

// Authenticate returns the actor of a token. With ErrExpired and ErrRevoked it
// returns the actor too, for the record of the refusal.
func (d *Directory) Authenticate(value string) (action.Actor, error) {
	digest := sha256.Sum256([]byte(value))
	d.mu.RLock()
	token := d.byDigest[digest]
	d.mu.RUnlock()
	if token == nil {
		return d.authenticateSSO(value, digest)
	}
	return token.Actor, token.Err()
}

// Check says why the credential with which an actor called no longer works.
func (d *Directory) Check(actor action.Actor) error {
	if IsLocal(actor) {
		return nil
	}
	token := d.get(actor.Credential)
	if token == nil {
		return ErrUnknown
	} else if token.SSO != nil {
		return d.checkSSO(token)
	}
	return token.Err()
}

func newValue() (value string, digest [sha256.Size]byte) {
	value = "ap_" + strings.ToLower(rand.Text()+rand.Text())
	return value, sha256.Sum256([]byte(value))
}

// Create makes a token and returns its value, which is never shown again.
// A ttl of 0 never expires.
func (d *Directory) Create(by action.Actor, spec Spec, ttl time.Duration) (string, Token, error) {
	actor, err := spec.Actor()
	if err == nil {
		err = reserved(actor)
	}
	if err != nil {
		return "", Token{}, err
	}
	token := Token{ID: action.NewID("tok"), Actor: actor, CreatedAt: action.Now()}
	token.Actor.Credential = token.ID
	if ttl > 0 {
		token.ExpiresAt = token.CreatedAt.Add(ttl)
	}
	var value string
	value, token.digest = newValue()
	return value, token, d.save(by, &token, "created")
}

// Revoke ends the working tokens, within by's reach, that have this id or name. A name of
// single sign-on is cut off.
func (d *Directory) Revoke(by action.Actor, idOrName string) ([]Token, error) {
	if strings.HasPrefix(idOrName, action.SSOPrefix) {
		return d.cutOff(by, idOrName)
	}
	var matched []Token
	for _, token := range d.List(by) {
		if token.ID != idOrName && token.Actor.Name != idOrName {
			continue
		}
		if token.Actor.Operator && !by.Operator {
			continue
		}
		if token.SSO != nil || token.Cut != nil { // the next token could bring another id
			return nil, &InvalidError{"single sign-on is revoked by name, such as " + token.Actor.Holder()}
		}
		if len(matched) > 0 && matched[0].Actor.Tenant != token.Actor.Tenant {
			return nil, &InvalidError{fmt.Sprintf("more than one tenant has a token named %q: revoke by id", idOrName)}
		}
		matched = append(matched, token)
	}
	if len(matched) == 0 {
		return nil, store.ErrNotFound
	}
	for i, token := range matched {
		if token.RevokedAt.IsZero() {
			token.RevokedAt = action.Now()
			if err := d.save(by, &token, "revoked"); err != nil {
				return nil, err
			}
			matched[i] = token
		}
	}
	return matched, nil
}

func (d *Directory) save(by action.Actor, token *Token, change string) error {
	record, err := json.Marshal(token)
	if err != nil {
		return err
	}
	err = d.store.SaveToken(store.Token{ID: token.ID, Digest: token.digest[:], Record: record}, audit.Event{
		Kind: audit.KindToken, Tenant: token.Actor.Tenant, By: &by,
		Detail: map[string]string{"change": change, "token": token.ID, "name": token.Actor.Name, "roles": strings.Join(token.Actor.Roles, ",")},
	})
	if err == nil {
		d.put(token)
	} else {
		d.stale.Mark() // it may have been stored all the same
	}
	return err
}

// List returns the stored tokens within by's reach, oldest first.
func (d *Directory) List(by action.Actor) []Token {
	return d.standing(d.matching(func(token *Token) bool { return token.ID != local && by.Sees(token.Actor.Tenant) }))
}

// Tenants are the default one and those of the tokens, with repeats. A token that was revoked counts if past is set.
func (d *Directory) Tenants(past bool) []string {
	tenants := []string{action.DefaultTenant}
	for _, token := range d.List(Operator()) {
		if past || token.RevokedAt.IsZero() {
			tenants = append(tenants, token.Actor.Tenant)
		}
	}
	return tenants
}

func (d *Directory) get(id string) *Token {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.byID[id]
}

func (d *Directory) matching(fits func(*Token) bool) []Token {
	tokens := []Token{}
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, token := range d.byID {
		if fits(token) {
			tokens = append(tokens, *token)
		}
	}
	return tokens
}

// Holder returns the person who has a token of this name, for a channel that has
// proved who they are by other means. They act with the newest such token that
// works, so whatever ends it ends what they did with it.
func (d *Directory) Holder(tenant, name string) (action.Actor, error) {
	err := fmt.Errorf("tenant %s has no person's token named %s", tenant, name)
	var found action.Actor
	for _, token := range d.List(action.Actor{Tenant: tenant}) {
		switch {
		case token.Actor.Name != name || token.Actor.Has(action.RoleAgent):
		case token.SSO != nil || token.Cut != nil: // only their issuer can say that they still have a role
		case token.Err() == nil:
			found, err = token.Actor, nil
		case err != nil:
			found, err = token.Actor, token.Err()
		}
	}
	return found, err
}
