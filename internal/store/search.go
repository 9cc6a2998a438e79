package store

import "actionplane/internal/action"

// Payload returns one from what was read with its record or, if it is an
// artifact, from its file. It is nil if that is lost or does not match the record.
func (s *Store) Payload(tenant string, payload action.Payload, read []byte) []byte {
	if payload.Data = read; read == nil && (s.fetch(tenant, &payload) != nil || !intact(payload, payload.Data)) {
		return nil
	}
	return payload.Data
}

// Waiting counts the requests that wait for a person in a tenant, or with "" in all.
func (s *Store) Waiting(tenant string) (int64, error) {
	return one(s.readers, scanInt, "SELECT count(*) FROM actions INDEXED BY actions_due WHERE due IS NOT NULL AND state = 'WAITING_APPROVAL' AND ? IN ('', tenant)", tenant)
}
