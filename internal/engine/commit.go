package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// WaitOptions belong to the process that waits for a COPY job, and are not stored.
type WaitOptions struct {
	// TimeLimit bounds retrying after conflicts and unclear answers. 0 means the creator's, or else the default.
	TimeLimit time.Duration `option:"commit-timeout"`
	// Progress takes a line about a long step. It may be nil.
	Progress func(line string)
	// Unasked says that the job was found unattended, and that nobody waits for it.
	Unasked bool
}

// Commit seals the stream, submits its COPY job and waits for it. Any process can repeat it and gets the same result.
func (s *Stream) Commit(ctx context.Context, given option.Set, wait WaitOptions) (Result, error) {
	if err := s.checkNotLost(ctx); err != nil {
		return Result{StreamID: s.id}, err
	}
	if err := s.sealAndSubmit(ctx, given); err != nil {
		return s.resultAfter(ctx, err)
	}
	return s.Wait(ctx, wait)
}

func (s *Stream) sealAndSubmit(ctx context.Context, given option.Set) error {
	err := s.client.CheckCommit(given)
	if err == nil {
		err = s.Seal(ctx)
	}
	if err == nil {
		err = s.Submit(ctx, given)
	}
	return err
}

// resultAfter says where a stream stands after a step of its commit failed. The step's reply may have been lost,
// or another process may be committing too, so a submitted job makes the outcome unknown.
func (s *Stream) resultAfter(ctx context.Context, cause error) (Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	record, err := s.Record(ctx)
	if err != nil {
		// Unless the step was refused, nothing says that an earlier call did not submit the job.
		if errors.Is(cause, fault.Unavailable) || errors.Is(cause, fault.Interrupted) {
			cause = s.errOutcomeUnknown(cause)
		}
		return Result{StreamID: s.id}, cause
	}
	record = s.afterFailure(ctx, record)
	result := Result{StreamID: s.id, State: record.State}
	switch record.State {
	case statemachine.CommitSuccess:
		return s.result(ctx, record)
	case statemachine.CommitSubmitted:
		return result, s.errOutcomeUnknown(cause)
	default:
		return result, cause
	}
}

func (s *Stream) errOutcomeUnknown(cause error) error {
	if errors.Is(cause, fault.OutcomeUnknown) {
		return cause
	}
	return fault.New(fault.OutcomeUnknown, "the commit of stream %s may or may not apply: %w", s.id, cause).
		WithHint("find out with: loader stream commit %s", s.id)
}

// Seal freezes the list of files.
func (s *Stream) Seal(ctx context.Context) error {
	if err := s.checkMayChange(); err != nil {
		return err
	}
	return s.store.Seal(ctx, s.id, func(record statemachine.Stream, slots []statemachine.Slot) error {
		if s.def.Checkpoint != nil && len(record.Position) == 0 {
			return fault.New(fault.WrongState, "stream %s moves checkpoint %q, but has not been told where to", s.id, s.def.Checkpoint.Name).
				WithHint("run its load again, or from Go call SetCheckpoint first")
		}
		if _, err := s.withClaims(slots); err != nil {
			return err
		}
		return s.checkBadRows(record, slots)
	})
}

// Submit records the COPY job of a sealed stream. The options of the first call are the ones that count.
func (s *Stream) Submit(ctx context.Context, given option.Set) error {
	if err := cmp.Or(s.checkMayChange(), s.client.CheckCommit(given)); err != nil {
		return err
	}
	record, err := s.store.Get(ctx, s.id)
	if err != nil {
		return err
	}
	options := option.Into[commit.Options](given)
	if record.State == statemachine.Sealed {
		if options, err = s.completeOptions(ctx, record, given); err != nil {
			return err
		}
		if err := s.deliverRejects(ctx); err != nil {
			return err
		}
	}
	encoded, err := versioned.Marshal(options)
	if err != nil {
		return err
	}
	if err = s.store.Submit(ctx, s.id, encoded); err == nil && record.State == statemachine.Sealed {
		s.submitted.Store(true)
	}
	// The store may have taken the job before the connection broke, and a service would then run it.
	if errors.Is(err, fault.Unavailable) {
		return s.errOutcomeUnknown(err)
	}
	return err
}

// ForgetCommitOptions makes the options of this handle's commit the only ones, for a caller that stands in for the creator.
func (s *Stream) ForgetCommitOptions() { s.ownOptions.Store(true) }

// CheckCommit refuses, without I/O, options that no commit to this target takes.
func (c *Client) CheckCommit(given option.Set) error {
	return cmp.Or(checkEngine(given.Text("engine")), given.Check(c.driver.Kind))
}

// completeOptions fills in what the committer left out, from the stream's creator or from the stream that it retries.
func (s *Stream) completeOptions(ctx context.Context, record statemachine.Stream, given option.Set) (options commit.Options, err error) {
	earlier := &s.def.Commit
	if s.ownOptions.Load() {
		earlier = &commit.Options{}
	} else if record.RetryOf != "" {
		failed, err := s.store.Get(ctx, record.RetryOf)
		if err != nil {
			return options, err
		}
		if earlier, err = decode[commit.Options](failed.ID, failed.CommitOptions); err != nil {
			return options, err
		}
	}
	defaults, err := option.From(*earlier)
	if err != nil {
		return options, err
	}
	// Each retry must be forced anew.
	given.Over(defaults.Without("force")).Fill(&options)
	if options.Engine == s.def.Commit.Engine {
		return options, nil
	}
	return options, s.target.Check(ctx, s.def.Spec, options)
}

// Wait returns when the COPY job has ended, and runs it if nobody else does.
func (s *Stream) Wait(ctx context.Context, wait WaitOptions) (Result, error) {
	if err := s.checkMayChange(); err != nil {
		return Result{StreamID: s.id}, err
	}
	wait.TimeLimit = cmp.Or(wait.TimeLimit, option.Into[WaitOptions](s.def.Defaults).TimeLimit)
	guard := &guard{stream: s, unasked: wait.Unasked, cleared: map[string]bool{}}
	check := func(ctx context.Context, record *statemachine.Stream) error {
		if err := s.checkMinRows(ctx, record); err != nil {
			return err
		}
		return guard.check(ctx, record)
	}
	record, err := s.runJob(ctx, commit.Submission{TimeLimit: wait.TimeLimit, Progress: wait.Progress, Guard: check})
	if err != nil {
		return Result{StreamID: s.id, State: record.State}, err
	}
	record = s.afterFailure(ctx, record)
	// The outcome is known, so a context that ends now must not hide it.
	return s.result(context.WithoutCancel(ctx), record)
}

// runJob completes a submission with what the stream knows, and runs it.
func (s *Stream) runJob(ctx context.Context, job commit.Submission) (statemachine.Stream, error) {
	into, err := s.client.openTarget(ctx, change)
	if err != nil {
		return statemachine.Stream{}, s.errOutcomeUnknown(err)
	}
	if job.Spec, err = s.specToCommit(ctx); err != nil {
		return statemachine.Stream{}, s.errOutcomeUnknown(err)
	}
	job.Store, job.Target, job.StreamID = s.store, into, s.id
	return commit.Run(ctx, job)
}

// CommitAsync is Commit without the wait: it seals the stream and submits its COPY job, for any process to run.
// For a stream that has ended it gives what Commit does.
func (s *Stream) CommitAsync(ctx context.Context, given option.Set) (Result, error) {
	if err := s.checkNotLost(ctx); err != nil {
		return Result{StreamID: s.id}, err
	}
	if err := s.sealAndSubmit(ctx, given); err != nil {
		return s.resultAfter(ctx, err)
	}
	record, err := s.Record(ctx)
	if err != nil {
		return Result{StreamID: s.id, State: statemachine.CommitSubmitted}, s.errOutcomeUnknown(err)
	}
	return s.result(ctx, record)
}
