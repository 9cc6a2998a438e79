package search

import (
	"slices"
	"strconv"
	"strings"

	"actionplane/internal/action"
)

// A term is the digest of something that is true of an action. Who may see an action
// never rests on one.
type term int64

// A field is a kind of term.
type field uint8

const (
	byTenant field = iota
	byCaller
	byActor
	byUser
	byApprover
	byCapability
	byProvider
	byRule
	byState
	// isCall is true of all but the plane's own reads.
	isCall
	// isLong is true of an action whose pairs of words are not indexed.
	isLong
	// clock is no set of actions: see times.
	clock
	// Most terms from here on are true of few actions.
	byTask
	byResource
	byWord
	fieldBits = 4
)

func (f field) term(values ...string) term {
	hash := uint64(14695981039346656037) // FNV-1a
	for _, value := range values {
		for i := range len(value) {
			hash = (hash ^ uint64(value[i])) * 1099511628211
		}
		hash = (hash ^ 0xff) * 1099511628211
	}
	hash = (hash ^ hash>>32 ^ uint64(f)) * 0x9e3779b97f4a7c15
	return term(hash>>(1+fieldBits)<<fieldBits | uint64(f))
}

// mayBeRare reports whether the table of rare terms can have this one.
func (t term) mayBeRare() bool { return field(t&(1<<fieldBits-1)) >= byTask }

// token is the term's name in that table. If two share one, that costs a look at a record.
func (t term) token(dst []byte) []byte { return strconv.AppendInt(dst, int64(t>>22), 36) }

// termsOf returns what is true of a record, apart from its arguments.
func termsOf(a *action.Action) []term {
	terms := make([]term, 0, 16)
	add := func(f field, value string) {
		if value != "" {
			terms = append(terms, f.term(value))
		}
	}
	add(byTenant, a.Actor.Tenant)
	add(byCaller, a.Actor.Key())
	add(byActor, a.Actor.Name)
	add(byUser, a.Actor.User)
	add(byCapability, a.Capability)
	if provider, _, ok := strings.Cut(a.Capability, "."); ok {
		add(byProvider, provider)
	}
	add(byRule, a.Decision.Rule)
	add(byState, string(a.State))
	add(byTask, a.TaskID)
	add(byResource, a.Resource.ID)
	for _, name := range approvers(a) {
		add(byApprover, name)
	}
	if !a.Role.Looks() {
		terms = append(terms, isCall.term())
	}
	return terms
}

// approvers names those who approved or denied an action, or gave the grant that allowed it.
func approvers(a *action.Action) []string {
	names := slices.Clip(a.Decision.GrantedBy)
	if a.Approval == nil {
		return names
	}
	people := a.Approval.Voters()
	if a.Approval.Decided != nil {
		people = append(people, a.Approval.Decided.By)
	}
	for _, person := range people {
		names = append(names, person.Name, person.User)
	}
	return names
}

// maxPairs bounds the pairs of words that one set of arguments adds to the index.
const maxPairs = 1000

// termsIn returns the words in some arguments, and each pair of neighbours, so that
// common words do not make a rare phrase slow to find.
func termsIn(arguments []byte) (terms []term) {
	room := maxPairs
	for _, value := range phrases(arguments) {
		for _, word := range value {
			terms = append(terms, byWord.term(word))
		}
		if room -= max(len(value)-1, 0); room >= 0 {
			terms = append(terms, pairs(value)...)
		}
	}
	if room < 0 {
		terms = append(terms, isLong.term())
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

func pairs(words []string) (terms []term) {
	for i := 1; i < len(words); i++ {
		terms = append(terms, byWord.term(words[i-1], words[i]))
	}
	return terms
}
