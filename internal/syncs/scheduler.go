package syncs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

// pollInterval is how often a scheduler checks for an abandoned run, and for a change of the system clock.
const pollInterval = 5 * time.Second

// Scheduler keeps the syncs' schedules. Any number may share a state store: each scheduled time is run by one.
type Scheduler struct {
	runner *Runner
	syncs  []*Sync

	// halted is the context of the runs under way, which outlive the contexts given to Run and Start.
	halted context.Context
	halt   context.CancelCauseFunc

	mu       sync.Mutex
	stopping bool
	working  sync.WaitGroup
}

// NewScheduler returns a scheduler, whose Run is to be called once.
func NewScheduler(runner *Runner, all []*Sync) *Scheduler {
	halted, halt := context.WithCancelCause(context.Background())
	return &Scheduler{runner: runner, syncs: all, halted: halted, halt: halt}
}

// Run keeps the schedules until ctx ends. Runs under way then get grace to finish, after which they are stopped and left
// for the next scheduler. It fails only if it cannot use the state store at its start.
func (s *Scheduler) Run(ctx context.Context, grace time.Duration) error {
	served, err := s.register(ctx)
	if err == nil {
		for i, sync := range s.syncs {
			s.working.Go(func() { s.schedule(ctx, sync, served[i]) })
		}
		<-ctx.Done()
	}
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	halting := time.AfterFunc(grace, func() { s.halt(errShutdown) })
	defer halting.Stop()
	s.working.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// register returns the time up to which each sync's schedule has been run. For a new sync that is now.
func (s *Scheduler) register(ctx context.Context) ([]time.Time, error) {
	now, served := s.runner.now(), make([]time.Time, len(s.syncs))
	for i, sync := range s.syncs {
		store, err := s.runner.Client.Store(ctx, true)
		if err == nil {
			served[i], err = store.ScheduleSync(ctx, s.runner.stored(sync.Name), sync.Schedule+" "+sync.Timezone, now)
		}
		if err != nil {
			return nil, err
		}
	}
	return served, nil
}

// schedule runs one sync at its scheduled times. If several have passed, it runs only the latest.
func (s *Scheduler) schedule(ctx context.Context, sync *Sync, served time.Time) {
	for ctx.Err() == nil {
		now := s.runner.now()
		due := sync.times.latest(served, now)
		ran, dueDone, err := s.poll(ctx, sync, due)
		if err != nil && ctx.Err() == nil {
			s.runner.log().Error("the sync could not be run, and will be tried again", "sync", sync.Name, "error", err.Error())
		}
		if dueDone {
			served = due
		}
		if ran && err == nil {
			continue
		}
		wake := now.Add(pollInterval)
		if next := sync.Next(now); !next.IsZero() && next.Before(wake) {
			wake = next
		}
		select {
		case <-s.runner.clock().At(wake):
		case <-ctx.Done():
		}
	}
}

// poll finishes an abandoned run, or else starts the run for the time that is due, unless that is zero or another scheduler has
// run it. dueDone says that the time needs no further run.
func (s *Scheduler) poll(ctx context.Context, sync *Sync, due time.Time) (ran, dueDone bool, err error) {
	var wanted Run
	if due.IsZero() {
		last, err := s.runner.Runs(ctx, sync.Name, 1)
		if err != nil || len(last) == 0 || last[0].Status != Interrupted {
			return false, false, err
		}
	} else if wanted, err = s.runner.newRun(sync, Request{}, due); err != nil {
		return false, false, err
	}
	taken, other, err := s.runner.begin(ctx, sync, wanted)
	if taken == nil {
		return false, err == nil && other.ID == "" && !due.IsZero(), err
	}
	for i := range taken.run.Tables {
		taken.run.Tables[i].Belated = taken.run.Trigger == triggerManual
	}
	return true, taken.run.ID == wanted.ID, s.execute(taken)
}

func (s *Scheduler) execute(taken *execution) error {
	_, err := taken.execute(s.halted)
	if errors.Is(err, errShutdown) {
		taken.log.Info("sync left for the next scheduler")
		return nil
	}
	return err
}

// Start begins a manual run and returns it at once. It gives Busy if the sync has a run that has not ended.
func (s *Scheduler) Start(ctx context.Context, name string, request Request) (Run, error) {
	sync, err := Find(s.syncs, name)
	if err == nil {
		err = s.runner.Check(ctx, sync, request)
	}
	if err != nil {
		return Run{}, err
	}
	wanted, err := s.runner.newRun(sync, request, time.Time{})
	if err != nil {
		return Run{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return Run{}, fault.New(fault.Unavailable, "the scheduler is stopping")
	}
	taken, other, err := s.runner.begin(ctx, sync, wanted)
	if err != nil {
		return Run{}, err
	}
	if taken == nil {
		return Run{}, errBusy(name, other.ID)
	}
	started := taken.run
	started.Tables = slices.Clone(started.Tables)
	s.working.Go(func() {
		if err := s.execute(taken); err != nil {
			taken.log.Error("the sync was interrupted", "error", err.Error())
		}
	})
	if started.ID != wanted.ID {
		return Run{}, errBusy(name, started.ID)
	}
	return started, nil
}
