// Package commit runs the COPY job, which makes a stream's staged rows visible exactly once or not at all.
//
// [Run] follows one protocol on any [Target]. The packages iceberg and postgres below this one are the targets.
//
// It is a part of Lakeload's engine. Jobs that load data use package bulkload.
package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// DefaultTimeLimit holds where the options give no TimeLimit.
const DefaultTimeLimit = 5 * time.Minute

const (
	leaseTTL = 10 * time.Second
	// Other engines' orphan clean-up may delete a file that no snapshot lists once it is three days old.
	maxStagedAge = 60 * time.Hour
)

// Submission is a submitted stream and what it takes to commit it.
type Submission struct {
	Store    statemachine.Store
	Target   Target
	StreamID string
	Spec     *Spec
	// TimeLimit bounds retrying, counted from the first setback; 0 means five minutes. It never cuts short a step that
	// is making progress. If it is set, it also bounds the wait for another process that runs the job.
	TimeLimit time.Duration
	// Cancelling says that the job is run only to stop it, and so must send no rows even if it cannot be stopped.
	Cancelling bool
	// Guard, if set, runs in each round once the table is known to lack the token, with the stream as it was when the
	// lease was taken. Its error counts as one of planning.
	Guard func(ctx context.Context, stream *statemachine.Stream) error
	// Progress takes a line about a long step or a setback. It may be nil.
	Progress func(line string)
}

// copyJob commits a submitted stream.
//
// The state store and the target share no transaction, any process may die or stall at any point, and a request may
// arrive long after its sender gave up. So the target alone says whether the commit applied: the commit leaves the
// stream's id there as a token. The store says who may try, and what may be under way.
//
//  1. Take the stream's lease. Each later write to the store names the lease's term, and fails once another
//     process has taken over or the stream has ended.
//  2. Load the table. If it holds the token, record the success. Otherwise the caller's guard may refuse.
//  3. Plan against the table's head H.
//  4. Record the intent: "commit on H, as sequence number S". This fails after a cancel.
//  5. Send one commit that requires H and carries the token.
//  6. After a conflict or an unclear answer, go to 2.
//
// Four invariants make that safe.
//
//   - At most once. A commit requires the very state of the table in which its round saw no token. That is why a
//     plan rests on one reading of the table: between two, the token could land after the check.
//   - No commit without an intent. A stream that has none can fail or be cancelled on the spot, and a cancel that
//     reaches the store before the intent always wins.
//   - No failure without proof. After an intent, the stream fails or is cancelled only when one reading of the table
//     shows no token and a sequence number of S or more. That the head has left H proves nothing, since a rollback
//     can bring H back; nor does an error from Send, since an earlier request may still be on its way. The job gets
//     its proof by fencing: it uses S up with an empty commit. Sequence numbers only grow, so the proof for the
//     latest intent covers all earlier ones. If the table is gone or replaced, the stream fails as one that may have
//     applied, which keeps its files from gc and retry. A commit that creates its table has no number to use up: only
//     a rival's table is proof, and without one the job can only be finished, even after a cancel.
//   - No memory. Whoever takes the lease knows only the intent and the cancel flag. A fence stops the commits that
//     were announced, not the stream, so a successor that does not know why its predecessor was giving up just tries
//     again, and meets the same refusal or succeeds.
//
// The store may also be restored from a backup, and so know nothing of a commit that applied. That is why step 2 does
// not stop at the token, which goes once the store has the outcome: the target keeps a longer record, which covers
// the stream's retries too. Where that does not reach back far enough, the stream fails as one that may have applied.
//
// The lease's expiry only decides when another process may step in. Nothing above depends on a clock.
type copyJob Submission

// Run runs the job, or waits while another process does, and returns the stream's record in a final state.
// A stream that failed or was cancelled is no error here. If the stream is still COMMIT_SUBMITTED when Run has to
// return, the error is OutcomeUnknown, and any process can call Run again. Ending ctx never cancels the stream.
func Run(ctx context.Context, submission Submission) (statemachine.Stream, error) {
	job := copyJob(submission)
	stream, err := job.Store.Peek(ctx, job.StreamID)
	switch {
	case errors.Is(err, fault.Unavailable), errors.Is(err, fault.Interrupted):
		return stream, job.unknown(&stream, err)
	case err != nil:
		return stream, err
	case stream.Target != job.Target.Identity():
		return stream, fault.New(fault.Usage, "stream %s belongs to %s, not to %s", stream.ID, stream.Target, job.Target.Identity()).
			WithHint("use the settings that it was created with")
	}
	for owner := uuid.NewString(); ; {
		latest, acquired, err := job.Store.AcquireLease(ctx, job.StreamID, owner, leaseTTL)
		switch {
		case errors.Is(err, fault.WrongState):
			return stream, err
		case err != nil:
			return stream, job.unknown(&stream, err)
		case latest.State.Final():
			return latest, nil
		}
		if stream = latest; !acquired {
			err = job.awaitLease(ctx)
		} else if err = job.hold(ctx, &stream); err == nil {
			return job.ended(ctx, stream)
		}
		if err != nil && !errors.Is(err, errLeaseLost) {
			return stream, job.unknown(&stream, err)
		}
	}
}

// ended reads the record of a stream that this process has ended, which the caller should get even if it is leaving.
func (j *copyJob) ended(ctx context.Context, last statemachine.Stream) (statemachine.Stream, error) {
	ctx, cancel := linger(ctx)
	defer cancel()
	stream, err := j.Store.Get(ctx, j.StreamID)
	if err != nil {
		return last, j.unknown(&last, err)
	}
	return stream, nil
}

func (j *copyJob) unknown(stream *statemachine.Stream, cause error) error {
	explained, unknown := fault.From(cause), fault.New(fault.OutcomeUnknown, "%w", cause)
	unknown.Message = fmt.Sprintf("the outcome of stream %s is not known yet: %s", j.StreamID, explained.Message)
	first := ""
	if explained.Hint != "" {
		first = explained.Hint + "; then "
	}
	if stream.Label == "" {
		return unknown.WithHint("%sfinish it with `loader stream commit %s`; loading the input again could add its rows twice", first, j.StreamID)
	}
	return unknown.WithHint("%srun the same load again, or `loader stream commit %s`; either applies the rows at most once", first, j.StreamID)
}

func (j *copyJob) report(format string, args ...any) {
	if j.Progress != nil {
		j.Progress(fmt.Sprintf(format, args...))
	}
}
