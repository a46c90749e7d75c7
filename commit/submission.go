package commit

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/statemachine"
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
