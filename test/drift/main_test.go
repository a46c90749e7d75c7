// Package drift tests that how the input is cut into loads never changes the table.
//
// A seed makes a story: a source that changes between loads. After each load, PyIceberg or psql must read what a model
// of the input says, or for a database what the source itself holds. At the end the table must be the one that a single
// load makes. A load may stop only where the model sees a change of kind or two readings. It must then have changed
// nothing, and must go on with the flag that it names.
package drift

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 10, "how many seeds to run; each makes a story of files, of a topic and of a database, for both targets")
	shrinks   = flag.Int("shrink", 100, "how many smaller stories to try in place of one that fails")
)

func TestMain(m *testing.M) { services.Main(m) }

// story is a source's life over several loads.
type story interface {
	// play returns the first way in which the program breaks the rule, or nil.
	play(*site) *failure
	// smaller gives the stories that lack one part of this one, the greatest parts first.
	smaller() []story
}

// failure is a breach of the rule. Those of one class are taken for the same fault while a story shrinks.
type failure struct{ class, text string }

func failf(format string, args ...any) *failure {
	return &failure{format, fmt.Sprintf(format, args...)}
}

// in says where the failure was met.
func (f *failure) in(format string, args ...any) *failure {
	if f == nil {
		return nil
	}
	return &failure{format + f.class, fmt.Sprintf(format, args...) + ": " + f.text}
}

func TestFiles(t *testing.T) { run(t, 1, func(d dice) story { return newTextStory(d, false) }) }

func TestTopics(t *testing.T) { run(t, 2, func(d dice) story { return newTextStory(d, true) }) }

func TestDatabases(t *testing.T) { run(t, 3, newDatabaseStory) }

func run(t *testing.T, stream uint64, newStory func(dice) story) {
	t.Parallel()
	shared := newServers(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		for _, target := range []target{iceberg, postgres} {
			t.Run(fmt.Sprintf("%s/%d", target, seed), func(t *testing.T) {
				t.Parallel()
				play := func(s story) (*failure, string) {
					site := shared.newSite(t, target)
					return s.play(site), site.script.String()
				}
				s := newStory(dice{rand.New(rand.NewPCG(seed, stream))})
				if failed, script := play(s); failed != nil {
					failed, script = shrink(s, failed, script, play)
					t.Fatalf("%s\n\n%s\nTo run it again: make drift SEED=%d SEEDS=1", failed.text, script, seed)
				}
			})
		}
	}
}

// shrink leaves out one part after another, for as long as the story fails in the same way.
func shrink(s story, failed *failure, script string, play func(story) (*failure, string)) (*failure, string) {
	// The parts before next were needed, and are not tried again.
	for next, tries := 0, 0; tries < *shrinks; tries++ {
		candidates := s.smaller()
		if next >= len(candidates) {
			break
		}
		if again, shorter := play(candidates[next]); again != nil && again.class == failed.class {
			s, failed, script = candidates[next], again, shorter
		} else {
			next++
		}
	}
	return failed, script
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// without returns a copy that lacks one item.
func without[T any](items []T, i int) []T { return append(items[:i:i], items[i+1:]...) }
