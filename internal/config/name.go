package config

import (
	"fmt"
	"strings"
)

// CheckProviderName says why a name cannot be a provider's.
func CheckProviderName(name string) error {
	switch {
	case !providerName().MatchString(name):
		return fmt.Errorf("provider name %q must start with a letter and hold only letters, digits, _ and -", name)
	case strings.EqualFold(name, "actionplane"):
		return fmt.Errorf("provider name %q is kept for the plane's own tools; choose another", name)
	}
	return nil
}
