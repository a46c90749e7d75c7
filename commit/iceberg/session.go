package iceberg

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/fault"
)

// session keeps what one round of a COPY job can hand to the next.
type session struct {
	lake     *lake
	job      *commit.Job
	producer *producer

	// stagedSummary is nil until the staged files were listed once.
	stagedSummary *stagedSummary
	// fitted is the job as the last round's table needed it.
	fitted *fitted
	// attempts are the drafts that were made ready to send.
	attempts   []*draft
	contention contention
	// unlisted says that checkUnlisted has passed.
	unlisted bool
}

func (l *lake) Begin(job *commit.Job) commit.Session { return l.begin(job) }

func (l *lake) begin(job *commit.Job) *session {
	return &session{lake: l, job: job, producer: newProducer(job.StreamID)}
}

func (s *session) Close() {
	s.fitted.close()
	bestEffort(context.Background(), s.clearAfterOthers)
}

func (s *session) Load(ctx context.Context) (commit.View, error) {
	t, err := s.lake.find(ctx, s.job.Spec.Table.Name)
	if err != nil {
		return nil, err
	}
	v := &view{session: s, table: t}
	if t == nil {
		return v, nil
	}
	if v.applied, err = t.trace(s.job.StreamID, s.job.Spec); v.applied != nil || err != nil {
		return v, err
	}
	if !s.unlisted {
		if err := t.checkUnlisted(ctx, s.job.StreamID, s.job.Spec); err != nil {
			return nil, s.lake.conflictIfChanged(ctx, t, err)
		}
		s.unlisted = true
	}
	s.discardLost(ctx, t)
	return v, nil
}

// discardLost discards the drafts that can no longer land, since another commit has taken their sequence number or
// created the table. The caller must know that none of them has landed, which takes a trace once snapshots may have expired.
func (s *session) discardLost(ctx context.Context, now *table) {
	s.attempts = slices.DeleteFunc(s.attempts, func(d *draft) bool {
		lost := now.UUID == d.table.UUID && now.LastSequence >= d.snapshot.Sequence || now.UUID != d.table.UUID && d.base == nil
		if lost {
			d.discard(ctx)
		}
		return lost
	})
}

// view is one round's reading of the table.
type view struct {
	*session
	// table is nil if there is none.
	table   *table
	applied *commit.Result
}

func (v *view) Applied() *commit.Result { return v.applied }

func (v *view) Fate(intent commit.Intent) commit.Fate {
	switch {
	case intent.Create && v.table == nil:
		return commit.Pending
	case intent.Create:
		return commit.Dead
	case v.table == nil || v.table.UUID != intent.TableUUID:
		return commit.Untraceable
	case v.table.LastSequence >= intent.Sequence:
		return commit.Dead
	default:
		return commit.Pending
	}
}

// Fence takes the intent's sequence number with an empty snapshot. Its manifest list lies outside the stream's
// folders, since those are deleted once the stream has failed.
func (v *view) Fence(ctx context.Context, intent commit.Intent) error {
	if v.Fate(intent) != commit.Pending {
		return nil
	}
	if v.table == nil {
		return fault.New(fault.OutcomeUnknown, "it creates table %s, and only another table of that name can stop it", v.job.Spec.Table.Name).
			WithHint("to keep its rows out, first cancel it and make the table yourself (`loader table create --help`)")
	}
	const action = "fence"
	d := newActionProducer(action).actionDraft(v.table, action)
	d.snapshot.Sequence = intent.Sequence // That is the next, unless the catalog was restored.
	if err := d.carryAll(ctx); err != nil {
		return v.lake.conflictIfChanged(ctx, v.table, err)
	}
	commit, err := d.finish(ctx)
	if err != nil {
		return err
	}
	return v.lake.catalog.Commit(ctx, commit)
}

// plan is a commit whose files are all durable.
type plan struct {
	catalog catalog.Catalog
	commit  catalog.Commit
	intent  commit.Intent
	result  commit.Result
}

func (p *plan) Intent() commit.Intent { return p.intent }

func (p *plan) Send(ctx context.Context) (*commit.Result, error) {
	if err := p.catalog.Commit(ctx, p.commit); err != nil {
		return nil, err
	}
	return &p.result, nil
}
