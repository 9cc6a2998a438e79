// Package seeded makes property tests repeat.
package seeded

import (
	"flag"
	"os"
	"testing"
)

// Main is a TestMain that fixes rapid's seed. A -rapid.seed flag overrides it.
func Main(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
