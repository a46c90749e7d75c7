//go:build unix

// Package soak runs real loader processes against one table, kills them at random and runs them again.
// The seed decides what is loaded; where a kill strikes also depends on the machine.
package soak

import (
	"errors"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var (
	duration = flag.Duration("duration", 2*time.Second, "how long to go on starting loads")
	seed     = flag.Uint64("seed", 1, "the seed, or 0 for a new one")
)

const (
	workers = 3
	// longestRound is how often everything stops to be checked.
	longestRound = 15 * time.Second
)

func TestMain(m *testing.M) { services.Main(m) }

func TestKilledLoadsLeaveEveryRowOnce(t *testing.T) {
	loader := services.Loader(t)
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Log("seed", *seed)
	for name, open := range map[string]func(*testing.T, string) *site{"Iceberg": onIceberg, "PostgreSQL": onPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			soak(t, open(t, loader))
		})
	}
}

func soak(t *testing.T, s *site) {
	var team []*worker
	for number := range workers {
		team = append(team, newWorker(s, number))
	}
	janitor := newWorker(s, workers)
	for left := *duration; left > 0; left -= longestRound {
		testkit.Check(t, round(team, janitor, min(left, longestRound)))
		// No maintenance takes a dead process's metadata file for an orphan until a later commit has passed it.
		testkit.Check(t, team[0].append())
		s.cleanUp(t)
		want := []string{firstRow}
		for _, w := range team {
			want = append(want, w.lines()...)
		}
		randomrows.EqualLines(t, randomrows.Sorted(s.target.rows(t)), randomrows.Sorted(want))
		randomrows.EqualLines(t, s.files(t), randomrows.Sorted(s.target.usedFiles(t)))
	}
	if t.Logf("%d commands, and %d kills", s.commands.Load(), s.kills.Load()); s.kills.Load() == 0 {
		t.Error("no process was killed")
	}
}

// round has every worker do each kind of load in turn, at least once, while the janitor tidies.
func round(team []*worker, janitor *worker, length time.Duration) error {
	end, errs := time.Now().Add(length), make([]error, len(team)+1)
	var loading, tidying sync.WaitGroup
	loaded := make(chan struct{})
	for i, w := range team {
		loading.Go(func() {
			for errs[i] = w.loadEachKind(); errs[i] == nil && time.Now().Before(end); {
				errs[i] = w.loadEachKind()
			}
		})
	}
	tidying.Go(func() {
		for errs[len(team)] == nil {
			select {
			case <-loaded:
				return
			default:
				errs[len(team)] = janitor.tidy()
			}
		}
	})
	loading.Wait()
	close(loaded)
	tidying.Wait()
	return errors.Join(errs...)
}
