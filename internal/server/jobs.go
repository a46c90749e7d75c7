package server

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/statemachine"
)

const (
	pollInterval = time.Second
	// unsettledPause keeps a job whose target is out of reach from taking the turns of the others.
	unsettledPause = 15 * time.Second
	// maxAdopted bounds the jobs that wait here, so that other servers find some of a backlog.
	maxAdopted = 32
	// A merge may use all the memory that there is for rows. Other jobs hold little.
	mergesAtOnce, othersAtOnce = 1, 4
)

// jobs runs COPY jobs: those that requests submit, and those that it finds unattended in the store.
// A job belongs to the server and not to a request, so a caller that hangs up does not stop it.
type jobs struct {
	// ctx ends when the grace period does. It is set before the first job starts.
	ctx     context.Context
	client  *engine.Client
	log     *slog.Logger
	metrics *metrics

	merges, others chan struct{}
	running        sync.WaitGroup
	// pollFailing belongs to adopt, which logs an outage once.
	pollFailing bool

	mu       sync.Mutex
	active   map[string]*job
	paused   map[string]time.Time
	finished bool
}

// job is one try at a stream's COPY job. When done is closed the stream has ended, or another process has the job,
// or err says why neither is so.
type job struct {
	done chan struct{}
	err  error
}

func newJobs(client *engine.Client, log *slog.Logger, metrics *metrics) *jobs {
	return &jobs{
		client: client, log: log, metrics: metrics, active: map[string]*job{}, paused: map[string]time.Time{},
		merges: make(chan struct{}, mergesAtOnce), others: make(chan struct{}, othersAtOnce),
	}
}

// adopt starts the jobs that nobody runs, oldest first.
func (j *jobs) adopt(ctx context.Context) {
	ids, err := j.client.Unattended(ctx)
	if err != nil && !j.pollFailing && ctx.Err() == nil {
		j.log.Error("cannot look for submitted commits", "error", err.Error())
	}
	j.pollFailing = err != nil
	j.mu.Lock()
	defer j.mu.Unlock()
	for id, until := range j.paused {
		if time.Now().After(until) {
			delete(j.paused, id)
		}
	}
	for _, id := range slices.Backward(ids) {
		if _, paused := j.paused[id]; !paused && len(j.active) < maxAdopted {
			j.startLocked(id, nil)
		}
	}
}

// start returns the stream's job, which it starts unless this server has it already.
func (j *jobs) start(stream *engine.Stream) *job {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.startLocked(stream.ID(), stream)
}

// startLocked takes the handle of the request that asks for the job, or nil for one that was found unattended.
func (j *jobs) startLocked(id string, asked *engine.Stream) *job {
	if started := j.active[id]; started != nil {
		return started
	}
	started := &job{done: make(chan struct{})}
	if j.finished {
		started.err = errStopping
		close(started.done)
		return started
	}
	j.active[id] = started
	j.running.Go(func() {
		defer close(started.done)
		started.err = j.run(id, asked)
		j.mu.Lock()
		defer j.mu.Unlock()
		if delete(j.active, id); started.err != nil {
			j.paused[id] = time.Now().Add(unsettledPause)
			j.metrics.commits.WithLabelValues("unknown").Inc()
			j.log.Warn("commit not settled", "stream", id, "error", started.err.Error())
		}
	})
	return started
}

func (j *jobs) run(id string, stream *engine.Stream) (err error) {
	wait := engine.WaitOptions{Unasked: stream == nil}
	if wait.Unasked {
		if stream, err = j.client.AttachStream(j.ctx, id); err != nil {
			return err
		}
	}
	lane := j.others
	if spec := stream.Spec(); len(spec.Keys) > 0 || spec.Replace != nil {
		lane = j.merges
	}
	if err := acquire(j.ctx, lane); err != nil {
		return err
	}
	defer func() { <-lane }()
	record, err := stream.Record(j.ctx)
	if err != nil || record.State != statemachine.CommitSubmitted || record.Lease.Live {
		return err
	}
	began := time.Now()
	result, err := stream.Wait(j.ctx, wait)
	log := j.log.With("stream", id, "table", record.Table, "resumed", record.Lease.Term > 0, "seconds", seconds(time.Since(began)))
	switch result.State {
	case statemachine.CommitSuccess:
		j.metrics.commits.WithLabelValues("committed").Inc()
		log.Info("committed", "rows", result.Read, "snapshot", result.SnapshotID)
	case statemachine.CommitFailed:
		j.metrics.commits.WithLabelValues("failed").Inc()
		log.Error("commit failed", "code", string(fault.From(err).Code), "error", err.Error())
	case statemachine.Cancelled:
		j.metrics.commits.WithLabelValues("cancelled").Inc()
		log.Info("commit cancelled")
	default:
		return err
	}
	return nil
}

// await returns when a submitted stream has ended, whichever process runs its job.
func (j *jobs) await(ctx context.Context, stream *engine.Stream) error {
	for {
		started := j.start(stream)
		select {
		case <-started.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if started.err != nil {
			return started.err
		}
		if record, err := stream.Record(ctx); err != nil || record.State != statemachine.CommitSubmitted {
			return err
		}
		if err := retry.Sleep(ctx, pollInterval/4); err != nil {
			return err
		}
	}
}

// finish starts no more jobs, and waits for those under way.
func (j *jobs) finish() {
	j.mu.Lock()
	j.finished = true
	j.mu.Unlock()
	j.running.Wait()
}

func acquire(ctx context.Context, places chan<- struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
