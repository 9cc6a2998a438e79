package agui

import (
	"bytes"
	"errors"
	"testing"

	"actionplane/internal/chain"
)

func FuzzInput(f *testing.F) {
	for _, members := range []string{
		`"messages":[{"id":"a","role":"user","content":"yes"},{"id":"b","role":"tool","content":"{}"}]`,
		`"messages":[{"id":"a","role":"user","content":[{"type":"text","text":"x"},{"type":"image","source":{"type":"data","value":"aGk="}}]}]`,
		`"resume":[{"interruptId":"apr_1","status":"resolved","payload":{"approved":true,"editedArgs":"{\"n\":1}"}},{"interruptId":"apr_2","status":"cancelled"}]`,
		`"resume":[{"interruptId":"apr_1","status":"resolved"}]`,
		`"forwardedProps":{"a2uiAction":{"userAction":{"name":"deny","surfaceId":"apr_1","context":{"scope":["once"]}}}}`,
	} {
		f.Add([]byte(`{"threadId":"t","runId":"r",` + members + `}`))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		check := func(err error) {
			if err != nil && !errors.Is(err, chain.ErrInvalid) {
				t.Fatalf("%v is not put down to the caller", err)
			}
		}
		in, err := parseInput(body)
		if check(err); err != nil {
			return
		}
		for _, m := range in.Messages {
			_, err := m.drafts()
			check(err)
		}
		replies, err := in.replies()
		check(err)
		for _, r := range replies {
			if r.answer != nil && !bytes.Contains(body, []byte(`\u`)) && !bytes.Contains(body, []byte(`"approve`)) && !bytes.Contains(body, []byte(`"deny"`)) {
				t.Errorf("%s is taken for an answer", body)
			}
		}
	})
}
