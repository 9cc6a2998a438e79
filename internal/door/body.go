package door

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/wire"
)

// ReadBody reads a request that asks for a call. If it cannot, it records the
// refusal and returns the status to answer with.
func ReadBody(c *chain.Chain, actor action.Actor, r *http.Request) (body []byte, status int, err error) {
	limit := c.Registry.Catalog().Config.Limits.RequestSize
	if body, err = wire.ReadBody(r.Body, r.ContentLength, limit); err == nil {
		return body, http.StatusOK, nil
	}
	status = http.StatusBadRequest
	if _, tooLong := errors.AsType[*wire.TooLongError](err); tooLong {
		status = http.StatusRequestEntityTooLarge
		err = fmt.Errorf("the request is larger than the limit of %s (limits.request_size)", humanize.IBytes(uint64(limit)))
	}
	c.RecordRefusal(actor, r.Method+" "+r.URL.Path, err)
	return nil, status, err
}
