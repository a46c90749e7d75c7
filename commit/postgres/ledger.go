package postgres

import (
	"context"
	_ "embed"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

//go:embed ledger.sql
var ledgerTables string

// ledgerExists lets reads do without the ledger, which only a write creates. It asks each time, since a restore or a
// newer release may change the answer under a process that runs for months.
func ledgerExists(ctx context.Context, tx pgx.Tx) (exists bool, err error) {
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = 'lakeload' AND relname IN ('format', 'ledger'))`).Scan(&exists)
	if !exists {
		return false, err
	}
	var version int
	if err := tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM lakeload.format`).Scan(&version); err != nil {
		return false, err
	}
	switch {
	case version == 0:
		return false, fault.New(fault.Refused, "the table lakeload.format is empty, so the schema lakeload is not whole").
			WithHint("wait for its restore to end, or restore it with its rows")
	case version > versioned.Version:
		return false, versioned.Newer("the schema lakeload of this database")
	}
	return true, nil
}

func (d *database) ensureLedger(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	return d.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		if err := lockName(ctx, tx, "ledger"); err != nil {
			return err
		}
		if exists, err := ledgerExists(ctx, tx); exists || err != nil {
			return err
		}
		script, err := createSchema(ctx, tx, "lakeload")
		if err == nil {
			_, err = tx.Exec(ctx, script+ledgerTables)
		}
		return err
	})
}

// entry is a stream's row in the ledger. Without a result, the attempts up to this one are fenced.
type entry struct {
	attempt int64
	result  *commit.Result
}

func readEntry(ctx context.Context, tx pgx.Tx, streamID string) (e entry, err error) {
	if exists, err := ledgerExists(ctx, tx); !exists {
		return entry{}, err
	}
	var result []byte
	err = tx.QueryRow(ctx, `SELECT attempt, result::text FROM lakeload.ledger WHERE stream_id = $1`, streamID).Scan(&e.attempt, &result)
	if errors.Is(err, pgx.ErrNoRows) {
		return entry{}, nil
	}
	if err == nil && result != nil {
		err = versioned.Unmarshal(result, &e.result, "the ledger's row of stream "+streamID)
	}
	return e, err
}

// findCommit is the one function that says whether a stream's commit applied. It returns the stream's entry, with the
// result of another stream of the same origin if that one committed, from one snapshot of the ledger.
func (d *database) findCommit(ctx context.Context, streamID, origin string) (own entry, err error) {
	err = d.inspect(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
		if own, err = readEntry(ctx, tx, streamID); err != nil || own.result != nil || origin == streamID {
			return err
		}
		first, err := readEntry(ctx, tx, origin)
		if own.result = first.result; own.result != nil {
			own.result.CommittedBy = own.result.Committer(origin)
		}
		return err
	})
	return own, err
}

// Trace can always tell, since the ledger keeps every row.
func (d *database) Trace(ctx context.Context, streamID string, spec *commit.Spec) (*commit.Result, error) {
	found, err := d.findCommit(ctx, streamID, spec.Origin())
	return found.result, err
}

// CommitStatus finds a commit lost if the ledger lacks it, as after the restore of an earlier backup.
func (d *database) CommitStatus(ctx context.Context, _, streamID string, result commit.Result) (commit.Status, error) {
	committer := result.Committer(streamID)
	if found, err := d.findCommit(ctx, committer, committer); err != nil || found.result != nil {
		return commit.InEffect, err
	}
	return commit.Lost, nil
}

// checkLabel refuses a label that the table has had, and keeps others from taking it until the transaction ends.
// The state store normally says so long before, but not if it is a new one, or knows the database by another address.
func checkLabel(ctx context.Context, tx pgx.Tx, table *relation, label string) error {
	if label == "" {
		return nil
	}
	if err := lockName(ctx, tx, "label "+table.uuid+" "+label); err != nil {
		return err
	}
	var holder string
	err := tx.QueryRow(ctx, `SELECT stream_id FROM lakeload.ledger WHERE table_uuid = $1 AND label = $2 LIMIT 1`, table.uuid, label).Scan(&holder)
	if err != nil {
		return ignoreNoRows(err)
	}
	return commit.ErrLabelCommitted(table.name.String(), label, holder)
}

// takeEntry writes the stream's row unless it has committed or the attempt is fenced. It waits for any transaction
// that has the row, so it sees how that ended.
func takeEntry(ctx context.Context, tx pgx.Tx, streamID, outcome string, attempt int64) (taken bool, err error) {
	tag, err := tx.Exec(ctx, `INSERT INTO lakeload.ledger AS old (stream_id, outcome, attempt) VALUES ($1, $2, $3)
		ON CONFLICT (stream_id) DO UPDATE SET outcome = $2, attempt = $3 WHERE old.outcome = 'aborted' AND old.attempt < $3`,
		streamID, outcome, attempt)
	return tag.RowsAffected() == 1, err
}

// takeOver is takeEntry, after ending an earlier attempt that the server still keeps open for a client that has
// frozen or was cut off. That is always safe, since the ledger then shows whether the attempt had committed.
func (s session) takeOver(ctx context.Context, tx pgx.Tx, outcome string, attempt int64) (taken bool, err error) {
	// The lock is how a stream's transaction is found.
	_, err = tx.Exec(ctx, `SELECT CASE WHEN pg_try_advisory_xact_lock(key) THEN 0 ELSE (
			SELECT count(pg_terminate_backend(pid)) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = key
				AND database = datid AND datname = current_database() AND usename = current_user AND wait_event_type = 'Client') END,
			pg_advisory_xact_lock(key)
		FROM hashtextextended($1, 0) AS key`, "lakeload stream "+s.job.StreamID)
	if err != nil {
		return false, err
	}
	return takeEntry(ctx, tx, s.job.StreamID, outcome, attempt)
}

func completeEntry(ctx context.Context, tx pgx.Tx, job *commit.Job, table *relation, result *commit.Result) error {
	encoded, err := versioned.Marshal(result)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `UPDATE lakeload.ledger SET table_uuid = $2, table_name = $3, operation = $4, label = $5, result = $6::text::jsonb,
		recorded_at = clock_timestamp() WHERE stream_id = $1`,
		job.StreamID, table.uuid, table.name.String(), string(job.Spec.Operation), job.Label, string(encoded))
	if err != nil || job.Spec.Origin() == job.StreamID {
		return err
	}
	return completeOrigin(ctx, tx, job, *result)
}

// completeOrigin gives a retry's result to the row of the stream that staged the files too. A restored store has
// forgotten the retry, and would make another. The row names no table, so that the history has the commit once.
func completeOrigin(ctx context.Context, tx pgx.Tx, job *commit.Job, result commit.Result) error {
	result.CommittedBy = job.StreamID
	encoded, err := versioned.Marshal(result)
	if err != nil {
		return err
	}
	tag, err := tx.Exec(ctx, `INSERT INTO lakeload.ledger AS old (stream_id, outcome, attempt, result) VALUES ($1, 'committed', 0, $2::text::jsonb)
		ON CONFLICT (stream_id) DO UPDATE SET outcome = 'committed', result = excluded.result WHERE old.outcome = 'aborted'`,
		job.Spec.Origin(), string(encoded))
	if err == nil && tag.RowsAffected() == 0 {
		return errChanged("another stream has committed these files")
	}
	return err
}

// inspectRecords reads what the ledger has on a table. Without a ledger it has nothing, and read is not called.
func (d *database) inspectRecords(ctx context.Context, name string, read func(context.Context, pgx.Tx, *relation) error) error {
	return d.inspect(ctx, func(ctx context.Context, tx pgx.Tx) error {
		table, err := d.mustFind(ctx, tx, name)
		if err != nil {
			return err
		}
		if exists, err := ledgerExists(ctx, tx); !exists {
			return err
		}
		return read(ctx, tx, table)
	})
}

func (d *database) LoadsAfter(ctx context.Context, name, streamID string) (streams []string, err error) {
	history, err := d.History(ctx, name)
	for _, snapshot := range history {
		if snapshot.StreamID > streamID && *snapshot.Counts != (commit.Counts{}) {
			streams = append(streams, snapshot.StreamID)
		}
	}
	return streams, err
}

// History has only Lakeload's own commits.
func (d *database) History(ctx context.Context, name string) (history []commit.Snapshot, err error) {
	err = d.inspectRecords(ctx, name, func(ctx context.Context, tx pgx.Tx, table *relation) (err error) {
		found, _ := tx.Query(ctx, `SELECT row_number() OVER (ORDER BY recorded_at, stream_id), recorded_at, lower(operation), stream_id, label, result::text
			FROM lakeload.ledger WHERE table_uuid = $1 ORDER BY 1`, table.uuid)
		history, err = pgx.CollectRows(found, func(row pgx.CollectableRow) (commit.Snapshot, error) {
			var encoded []byte
			var result commit.Result
			snapshot := commit.Snapshot{Counts: &result.Counts, Rows: -1, Files: -1, Bytes: -1}
			if err := row.Scan(&snapshot.Sequence, &snapshot.Time, &snapshot.Operation, &snapshot.StreamID, &snapshot.Label, &encoded); err != nil {
				return snapshot, err
			}
			snapshot.Time = snapshot.Time.UTC()
			err := versioned.Unmarshal(encoded, &result, "the ledger's row of stream "+snapshot.StreamID)
			if snapshot.SchemaChanges = result.SchemaChanges; strings.EqualFold(snapshot.Operation, string(alteration)) {
				snapshot.StreamID, snapshot.Counts = "", nil
			}
			return snapshot, err
		})
		return err
	})
	return history, err
}
