package e2e

import (
	"flag"
	"fmt"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/model"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed of the random tests")

func TestRandomLoadsMatchAMap(t *testing.T) {
	everywhere(t, func(t *testing.T, newSite func(*testing.T) *site) {
		for seed := *firstSeed; seed < *firstSeed+3; seed++ {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				model.Run(t, model.Setup{Config: s.config, Table: s.table, Reader: s.reader}, seed)
			})
		}
	})
}
