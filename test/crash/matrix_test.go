//go:build linux

package crash

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
)

// fate is a way to crash.
type fate struct {
	// quick has the weights of the points that a quick run visits.
	quick []weight
	// leaves returns what is on the disk afterwards.
	leaves func(image *node, luck *rand.Rand) *node
}

var (
	killed      = fate{[]weight{changed, durable}, func(image *node, _ *rand.Rand) *node { return image }}
	powerLoss   = fate{[]weight{unsynced, durable}, func(image *node, _ *rand.Rand) *node { return image.afterPowerLoss(nil) }}
	partialLoss = fate{[]weight{unsynced, durable}, (*node).afterPowerLoss}

	// killedSparingly differs from killed only in a quick run.
	killedSparingly = fate{[]weight{unsynced, durable}, killed.leaves}
)

// atEveryPoint crashes work at its first point, then at its second, and so on until it runs through; then the crash
// comes just after its end. Each time the site starts as it is now, and carryOn gets what the crash left of it.
// Each of the seams is a pattern that the name of some point must match.
func (s *site) atEveryPoint(f fate, seams []string, work func(context.Context, *engine.Client) error, carryOn func(n int, succeeded bool)) {
	reset, points := s.remember(), []string{}
	defer func() {
		if s.t.Failed() {
			s.t.Logf("-seed %d, point %d; the last points were:\n%s", *seed, len(points)-1, strings.Join(points[max(len(points)-5, 0):], "\n"))
		}
	}()
	for n, ranThrough := 0, false; !ranThrough; n++ {
		reset()
		passed := 0
		image, point, err := s.crash(work, func(_ string, w weight) bool {
			if *full || slices.Contains(f.quick, w) {
				passed++
			}
			return passed > n
		})
		points = append(points, point)
		if ranThrough = point == afterTheEnd; ranThrough {
			testkit.Check(s.t, err)
		}
		testkit.Check(s.t, s.drive.restore(f.leaves(image, rand.New(rand.NewPCG(*seed, uint64(n))))))
		carryOn(n, err == nil)
	}
	// Were a seam to come loose, the loop would end early and prove nothing.
	for _, seam := range seams {
		if !slices.ContainsFunc(points, regexp.MustCompile(seam).MatchString) {
			s.t.Fatalf("no crash was at %s", seam)
		}
	}
	s.t.Logf("%d points", len(points))
}
