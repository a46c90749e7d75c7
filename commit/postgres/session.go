package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

type session struct {
	*database
	job *commit.Job
}

func (d *database) Begin(job *commit.Job) commit.Session { return session{d, job} }

func (session) Close() {}

// view is the stream's row in the ledger. The table plays no part in what became of a commit,
// so the outcome can be told even after the table was dropped.
type view struct {
	session
	entry entry
}

func (s session) Load(ctx context.Context) (commit.View, error) {
	found, err := s.findCommit(ctx, s.job.StreamID, s.job.Spec.Origin())
	if err != nil {
		return nil, err
	}
	return &view{session: s, entry: found}, nil
}

func (v *view) Applied() *commit.Result { return v.entry.result }

func (v *view) Fate(intent commit.Intent) commit.Fate {
	if v.entry.attempt >= intent.Sequence {
		return commit.Dead
	}
	return commit.Pending
}

func (v *view) Fence(ctx context.Context, intent commit.Intent) error {
	ctx, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	return v.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		_, err := v.takeOver(ctx, tx, "aborted", intent.Sequence)
		return err
	})
}

type plan struct {
	session
	name   tableName
	intent commit.Intent
	lock   string
}

func (v *view) Plan(ctx context.Context) (commit.Plan, error) {
	spec := v.job.Spec
	found, err := v.check(ctx, spec)
	if err != nil {
		return nil, err
	}
	// This comes before the intent, so that a user who may not create the ledger is not left needing it for a fence.
	if err := v.ensureLedger(ctx); err != nil {
		return nil, err
	}
	p := &plan{session: v.session, name: found.table.name, lock: "ROW EXCLUSIVE"}
	p.intent = commit.Intent{TableUUID: found.table.uuid, Create: found.missing, Sequence: v.entry.attempt + 1}
	// The strongest lock that the commit needs is taken at once: rivals that both went on from a weaker one would deadlock.
	if found.evolves() {
		p.lock = "ACCESS EXCLUSIVE"
	} else if spec.Operation != commit.Append || spec.Replace != nil || len(found.newlyHashed) > 0 {
		p.lock = "SHARE ROW EXCLUSIVE"
	}
	return p, nil
}

func (p *plan) Intent() commit.Intent { return p.intent }

func (p *plan) Send(ctx context.Context) (result *commit.Result, err error) {
	err = p.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		taken, err := p.takeOver(ctx, tx, "committed", p.intent.Sequence)
		if err != nil {
			return err
		}
		if !taken {
			return errChanged("the stream's row in the ledger has changed")
		}
		columns, err := p.takeTable(ctx, tx)
		if err != nil {
			return err
		}
		result, err = p.commit(ctx, tx, columns)
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// takeTable creates or locks the table, and reads it afresh under that lock.
func (p *plan) takeTable(ctx context.Context, tx pgx.Tx) (*layout, error) {
	var err error
	if p.intent.Create {
		var rival *relation
		if rival, err = createTable(ctx, tx, p.name, p.intent.TableUUID, p.job.Spec.Schema); rival != nil {
			return nil, errChanged("the table was created")
		}
	} else {
		_, err = tx.Exec(ctx, "LOCK TABLE "+p.name.sql()+" IN "+p.lock+" MODE")
	}
	if state := pgclient.State(err); state == "42P01" || state == "3F000" {
		return nil, errChanged("the table was dropped")
	}
	if err != nil {
		return nil, err
	}
	columns, err := resolveLayout(ctx, tx, p.job.Spec)
	switch {
	case err != nil:
		return nil, err
	case columns.table.uuid != p.intent.TableUUID:
		return nil, errChanged("the table was replaced")
	}
	return columns, nil
}

func (p *plan) commit(ctx context.Context, tx pgx.Tx, columns *layout) (*commit.Result, error) {
	change, table := p.job.Checkpoint, columns.table
	if guard := p.job.Guard; guard != nil && !p.intent.Create {
		if err := guard(ctx); err != nil {
			return nil, err
		}
	}
	if err := checkLabel(ctx, tx, table, p.job.Label); err != nil {
		return nil, err
	}
	if p.job.MovesOn() != nil {
		if err := checkCheckpoint(ctx, tx, table.uuid, change); err != nil {
			return nil, err
		}
	}
	work := &load{session: p.session, layout: columns, tx: tx, created: p.intent.Create}
	if err := work.run(ctx); err != nil {
		return nil, err
	}
	if p.job.Spec.ReplacesTable() {
		if err := markOverwritten(ctx, tx, table.uuid, change); err != nil {
			return nil, err
		}
	}
	if change != nil {
		if err := storeCheckpoint(ctx, tx, table.uuid, p.job.StreamID, change); err != nil {
			return nil, err
		}
	}
	changes, err := columns.record(ctx, tx, p.intent.Create)
	if err != nil {
		return nil, err
	}
	if err := register(ctx, tx, table.name, table.uuid); err != nil {
		return nil, err
	}
	result := &commit.Result{TableUUID: table.uuid, Counts: work.counts, Files: work.files, Rewritten: true, SchemaChanges: changes, Notes: work.notes}
	if err := completeEntry(ctx, tx, p.job, table, result); err != nil {
		return nil, err
	}
	return result, work.advanceSequences(ctx)
}

// Preview writes only temporary tables, and locks nobody out.
func (d *database) Preview(ctx context.Context, job *commit.Job) (counts commit.Counts, err error) {
	err = d.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		columns, err := resolveLayout(ctx, tx, job.Spec)
		if err != nil {
			return err
		}
		work := &load{session: session{d, job}, layout: columns, tx: tx, preview: true}
		err = work.run(ctx)
		if counts = work.counts; err != nil {
			return err
		}
		if err := work.advanceSequences(ctx); err != nil {
			return err
		}
		// Temporary functions would outlive a commit.
		_, err = tx.Exec(ctx, "ROLLBACK AND CHAIN")
		return err
	})
	return counts, err
}
