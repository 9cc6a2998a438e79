package console

import (
	"net/http"
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/chain"
)

func (c *Console) grants(v *visit) error {
	grants, err := c.chain.Grants(v.by)
	if err != nil {
		return err
	}
	slices.Reverse(grants)
	return v.show(http.StatusOK, "grants", "Grants", grants)
}

func (c *Console) revoke(v *visit) error {
	if _, err := c.chain.Revoke(v.by, v.id()); err != nil {
		return err
	}
	return v.done(Root+"grants", "Revoked. Such calls ask again.")
}

func (c *Console) freezes(v *visit) error {
	return v.show(http.StatusOK, "freeze", "Freeze", struct{ Lifts bool }{v.by.Has(action.RoleAdmin)})
}

func (c *Console) freeze(v *visit) error {
	if err := c.chain.Freeze(v.by, chain.Target{Tenant: v.field("tenant"), Agent: v.field("agent")}, v.field("reason")); err != nil {
		return err
	}
	return v.done(Root+"freeze", "")
}

// unfreeze takes its target from the address, in which a page spells every character as it is.
func (c *Console) unfreeze(v *visit) error {
	query := v.r.URL.Query()
	if err := c.chain.Unfreeze(v.by, chain.Target{Tenant: query.Get("tenant"), Agent: query.Get("agent")}); err != nil {
		return err
	}
	return v.done(Root+"freeze", "")
}
