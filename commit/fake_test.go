package commit_test

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
)

const tableUUID = "table"

var errUnclear = fault.New(fault.Unavailable, "no answer")

// fake is a table with one committer at a time, and so its own session, view and plan. Package simulation has the rivals.
type fake struct {
	commit.Target
	// planning and sending, if set, run first in those steps.
	planning, sending func(context.Context) error

	sequence int64
	applied  int
}

func (*fake) Identity() string                   { return "fake" }
func (f *fake) Begin(*commit.Job) commit.Session { return fakeSession{f} }

type fakeSession struct{ *fake }

func (fakeSession) Close() {}

func (s fakeSession) Load(context.Context) (commit.View, error) { return s, nil }

func (s fakeSession) Applied() *commit.Result {
	if s.applied == 0 {
		return nil
	}
	return &commit.Result{TableUUID: tableUUID}
}

func (s fakeSession) Fate(intent commit.Intent) commit.Fate {
	if s.sequence >= intent.Sequence {
		return commit.Dead
	}
	return commit.Pending
}

func (s fakeSession) Fence(context.Context, commit.Intent) error {
	s.sequence++
	return nil
}

func (s fakeSession) Plan(ctx context.Context) (commit.Plan, error) {
	if s.planning != nil {
		return s, s.planning(ctx)
	}
	return s, nil
}

func (s fakeSession) Intent() commit.Intent {
	return commit.Intent{TableUUID: tableUUID, Sequence: s.sequence + 1}
}

func (s fakeSession) Send(ctx context.Context) (*commit.Result, error) {
	if s.sending != nil {
		if err := s.sending(ctx); err != nil {
			return nil, err
		}
	}
	s.sequence++
	s.applied++
	return s.Applied(), nil
}
