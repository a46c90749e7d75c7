package commit

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// longestProof bounds the time spent on proving that a commit which was given up cannot land.
const longestProof = 30 * time.Second

// term is one process's work on a job under one term of the lease.
type term struct {
	*copyJob
	stream  *statemachine.Stream
	session Session
	// intent is the latest under which a commit may have been sent, by this process or an earlier one.
	intent *Intent
	// looked says that this term has asked for the table.
	looked bool
	// staleAt is when the staged files become too old to commit.
	staleAt time.Time
}

// outcome is what a term has learnt. With neither field set, the commit provably has not applied and never can.
type outcome struct {
	applied *Result
	// untraceable says why nobody can tell.
	untraceable error
}

// run ends the stream, or says why it could not. wanted ends early when the stream is to be cancelled.
func (t *term) run(ctx, wanted context.Context) error {
	job, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	t.session = t.Target.Begin(job)
	defer t.session.Close()

	found, reason, obstacle := t.settle(ctx, wanted)
	// A commit that creates its table cannot be fenced, so a cancel came too late, and only finishing ends the stream.
	if errors.Is(reason, errCancelRequested) && errors.Is(obstacle, fault.OutcomeUnknown) && !t.Cancelling {
		t.report("the cancel came too late to stop the commit that creates the table")
		found, reason, obstacle = t.settle(ctx, ctx)
	}
	switch {
	case errors.Is(reason, errLeaseLost):
		return reason
	case obstacle != nil:
		return cannotProve(reason, obstacle)
	}
	// An error that the end of ctx caused is no reason to fail a stream.
	if reason != nil && found.applied == nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return t.record(ctx, found, reason)
}

func (t *term) prepare(ctx context.Context) (*Job, error) {
	job, err := t.forTarget(t.stream)
	if err = cmp.Or(err, decode(t.stream.Intent, &t.intent)); err != nil {
		return nil, err
	}
	since, err := t.Store.StagedSince(ctx, t.StreamID)
	if !since.IsZero() {
		t.staleAt = time.Now().Add(maxStagedAge - t.stream.ReadAt.Sub(since))
	}
	return job, err
}

// settle tries to commit. If it has a reason to give up, it gets the proof, or else returns the obstacle to that.
func (t *term) settle(ctx, wanted context.Context) (found outcome, reason, obstacle error) {
	if found, reason = t.try(wanted); reason != nil && !errors.Is(reason, errLeaseLost) {
		found, obstacle = t.prove(ctx)
	}
	return found, reason, obstacle
}

// try goes through rounds until it has an outcome, or else returns the reason to give up.
func (t *term) try(ctx context.Context) (outcome, error) {
	pace := backoff{limit: cmp.Or(t.TimeLimit, DefaultTimeLimit), began: time.Now()}
	for ctx.Err() == nil {
		found, err := t.round(ctx)
		switch {
		case err == nil:
			return found, nil
		case ctx.Err() != nil:
		case !passing(err):
			return outcome{}, err
		case pace.after(err).wait(ctx):
			t.report("trying the commit again: %s", fault.From(err).Message)
		case ctx.Err() == nil:
			return outcome{}, fault.New(fault.Unavailable, "the commit did not go through in %s: %s", pace.limit, fault.From(err).Message).
				WithHint("the rows are still staged: run `loader stream retry %s`", t.StreamID)
		}
	}
	return outcome{}, context.Cause(ctx)
}

// round is steps 2 to 5.
func (t *term) round(ctx context.Context) (outcome, error) {
	view, found, err := t.look(ctx)
	if view == nil {
		return found, err
	}
	if t.Guard != nil {
		if err := t.Guard(ctx, t.stream); err != nil {
			return outcome{}, err
		}
	}
	if !t.staleAt.IsZero() && time.Now().After(t.staleAt) {
		return outcome{}, fault.New(fault.Refused, "the staged files are more than %.0f hours old, so orphan clean-up may be deleting them", maxStagedAge.Hours()).
			WithHint("load the input again")
	}
	plan, err := view.Plan(ctx)
	if err != nil {
		return outcome{}, err
	}
	if err := t.announce(ctx, plan.Intent()); err != nil {
		return outcome{}, err
	}
	result, err := plan.Send(ctx)
	return outcome{applied: result}, err
}

// look loads the table. It returns no view if that fails, or settles the outcome.
func (t *term) look(ctx context.Context) (View, outcome, error) {
	view, err := t.session.Load(ctx)
	t.looked = ctx.Err() == nil
	switch {
	case errors.Is(err, fault.Untraceable):
		return nil, outcome{untraceable: err}, nil
	case err != nil:
		return nil, outcome{}, err
	case view.Applied() != nil:
		return nil, outcome{applied: view.Applied()}, nil
	case t.intent != nil && view.Fate(*t.intent) == Untraceable:
		gone := fault.New(fault.Untraceable, "table %s was dropped, renamed or replaced during the commit, which may have applied to it", t.stream.Table).
			WithHint("no command can tell any more: see whether the rows are where they should be, and if not load the input again")
		return nil, outcome{untraceable: gone}, nil
	}
	return view, outcome{}, nil
}

func (t *term) announce(ctx context.Context, intent Intent) error {
	encoded, err := versioned.Marshal(intent)
	if err != nil {
		return err
	}
	switch err := t.Store.RecordIntent(ctx, t.StreamID, t.stream.Lease.Term, intent.TableUUID, encoded); {
	case errors.Is(err, fault.Fenced):
		return errLeaseLost
	case errors.Is(err, fault.Cancelled) && intent.Create && t.intent != nil && *t.intent == intent:
		// This very commit was announced before the cancel, so sending it again risks nothing new.
	case errors.Is(err, fault.Cancelled):
		return errCancelRequested
	case err != nil:
		return err
	}
	t.intent = &intent
	return nil
}

// prove finds out for good what became of the commits that were announced.
func (t *term) prove(ctx context.Context) (outcome, error) {
	if t.intent == nil && t.looked {
		return outcome{}, nil
	}
	pace := backoff{limit: min(cmp.Or(t.TimeLimit, longestProof), longestProof), spare: 3, began: time.Now()}
	for ctx.Err() == nil {
		view, found, err := t.look(ctx)
		switch {
		// A store that was restored has lost the intent of a commit that applied.
		case view == nil && err == nil, t.intent == nil:
			return found, nil
		case view == nil:
		case view.Fate(*t.intent) == Dead:
			return outcome{}, nil
		default:
			err = view.Fence(ctx, *t.intent)
		}
		if err != nil && !passing(err) || !pace.after(err).wait(ctx) {
			return outcome{}, cmp.Or(err, errors.New("the table does not show the fence"))
		}
	}
	return outcome{}, context.Cause(ctx)
}

// cannotProve keeps the hint of whatever a person has to mend. Refused credentials come first, since nothing works without them.
func cannotProve(reason, obstacle error) error {
	why, hindrance := fault.From(reason), fault.From(obstacle)
	message, hint := why.Message+"; a commit that was sent may still apply", hindrance.Hint
	if hindrance.Message != why.Message {
		message += ": " + hindrance.Message
	}
	if why.Code == fault.Denied {
		hint = cmp.Or(why.Hint, hint)
	}
	return fault.New(fault.OutcomeUnknown, "%s", message).WithHint("%s", hint)
}

func (t *term) record(ctx context.Context, found outcome, reason error) error {
	ctx, cancel := linger(ctx)
	defer cancel()
	id, number := t.StreamID, t.stream.Lease.Term
	var err error
	switch {
	case found.applied != nil:
		var encoded []byte
		if encoded, err = versioned.Marshal(found.applied); err == nil {
			err = t.Store.Succeed(ctx, id, number, found.applied.TableUUID, encoded)
		}
	case found.untraceable != nil:
		err = t.Store.Fail(ctx, id, number, found.untraceable, true)
	case errors.Is(reason, errCancelRequested):
		err = t.Store.ConfirmCancel(ctx, id, number)
	default:
		err = t.Store.Fail(ctx, id, number, reason, false)
	}
	if errors.Is(err, fault.Fenced) {
		return errLeaseLost
	}
	return err
}
