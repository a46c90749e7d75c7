// Package options spells the options of a load for tests.
package options

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
)

// Of reads options such as "mode=upsert", or "evolve" for a switch that is on.
func Of(t testing.TB, pairs ...string) (given option.Set) {
	t.Helper()
	for _, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		if !hasValue {
			value = "true"
		}
		testkit.Check(t, given.Add(option.Named(name), value))
	}
	return given
}
