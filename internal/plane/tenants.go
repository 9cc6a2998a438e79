package plane

import (
	"errors"
	"fmt"
	"log/slog"

	"actionplane/internal/action"
	"actionplane/internal/provider"
	"actionplane/internal/provider/http"
	"actionplane/internal/provider/tenanted"
	"actionplane/internal/registry"
	"actionplane/internal/secret"
)

// isAPI reports whether a provider's tools are known without asking it.
func (s setup) isAPI(name string) bool {
	return s.config.Providers[name].HTTP != nil || s.config.Providers[name].OpenAPI != nil
}

// asLister returns the setup from which a provider's source is made.
func (s setup) asLister(name string) setup {
	if s.isAPI(name) {
		s.secrets = s.secrets.Outline()
	} else {
		s.secrets = s.secrets.Lister()
	}
	return s
}

// byTenant has a source run once for each tenant, with that tenant's secrets.
func (s setup) byTenant(source *registry.Source, accepts []action.QuestionKind, log *slog.Logger) {
	name, openLister := source.Name, source.Open
	// Some values are read only when they are needed, so any of them may have changed at a load.
	source.Settings += fmt.Sprint(" load ", s.secrets.Load)
	source.Open = func() (provider.Provider, error) {
		lister, err := openLister()
		if err != nil {
			return nil, err
		}
		return tenanted.New(lister, tenanted.Options{
			Serves: func(tenant string) error {
				for _, needed := range s.config.Providers[name].TenantSecrets {
					if _, err := s.secrets.For(tenant).Value(needed); err != nil {
						return noteMissing(err, log)
					}
				}
				return nil
			},
			Open: func(tenant string) (provider.Provider, error) {
				own := s
				if own.secrets, own.tenant = s.secrets.For(tenant), tenant; s.isAPI(name) {
					endpoint, err := own.secrets.Endpoint(name)
					if err != nil {
						return nil, err
					}
					return http.Sibling(lister, endpoint.URL, endpoint.Headers, endpoint.Query)
				}
				source, _, err := own.source(name, accepts, log)
				if err != nil {
					return nil, err
				}
				return source.Open()
			},
		}), nil
	}
}

// noteMissing tells the operator what the tenant is not told: why it has no value.
func noteMissing(err error, log *slog.Logger) error {
	if missing, ok := errors.AsType[*secret.MissingError](err); ok {
		log.Warn("a tenant has no value for a secret", "tenant", missing.Tenant, "secret", missing.Secret, "error", missing.Cause)
	}
	return err
}

// lend expands one of an egress rule's settings for a tenant. An environment outlives the
// load that made it, so this takes the latest secrets.
func (s setup) lend(tenant, setting string) (string, error) {
	values := s.secrets
	if s.inForce != nil {
		if latest := s.inForce.Load(); latest != nil && latest.Load > values.Load {
			values = latest
		}
	}
	value, err := values.For(tenant).Expand(setting)
	return value, noteMissing(err, s.keeper.Log)
}
