package capture

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// record says for which of the tables' checkpoints the slot has all later changes. It is the comment of the publication, as this
// JSON. A checkpoint cannot say so itself, since the slot moves on while a table is idle and gets no commit.
//
// The record lies on the server so that it goes back with a restored database, and needs no state store. A checkpoint that it does
// not vouch for, as after a rollback, costs only a comparison.
type record struct {
	// Position is where reading starts. If the slot has passed it, someone else has moved the slot or made it again.
	Position pglogrepl.LSN `json:"position"`
	// Begun has the runs that have taken their snapshot since the last one ended. Their checkpoints count too.
	Begun  []string         `json:"begun,omitempty"`
	Tables map[uint32]entry `json:"tables,omitempty"`
}

// entry is what the record has of one table.
type entry struct {
	// Run is the one that wrote the checkpoint which counts.
	Run string `json:"run,omitempty"`
	// Failures counts the runs in a row that could not load its changes.
	Failures int `json:"failures,omitempty"`
	// Published changes whenever the table joins the publication. What a transaction wrote before that is not in the log, even if
	// it commits later. Horizon is an id above all such transactions, so only a snapshot past it can be a position.
	Published string `json:"published"`
	Horizon   uint64 `json:"horizon,omitempty"`
}

func (r *record) vouchesFor(oid uint32, run string) bool {
	return run != "" && (r.Tables[oid].Run == run || slices.Contains(r.Begun, run))
}

// readRecord returns nil if there is none.
func (l *Log) readRecord(ctx context.Context) (*record, error) {
	var text *string
	err := l.conn.QueryRow(ctx, `SELECT (SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $1)`, l.name).Scan(&text)
	if err != nil || text == nil {
		return nil, err
	}
	r := new(record)
	if err := versioned.Unmarshal([]byte(*text), r, "the comment of publication "+l.name); errors.Is(err, versioned.ErrNewer) {
		return nil, err
	} else if err != nil {
		return nil, nil // Someone has written their own, so nothing is vouched for.
	}
	return r, nil
}

// changeRecord stores what change makes of the record, unless that is nil. Runs that share no state store take turns here.
func (l *Log) changeRecord(ctx context.Context, change func(*record) (*record, error)) error {
	return pgx.BeginTxFunc(ctx, l.conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1))`, l.name); err != nil {
			return err
		}
		r, err := l.readRecord(ctx)
		if err == nil {
			r, err = change(r)
		}
		if r == nil || err != nil {
			return err
		}
		text, err := versioned.Marshal(r)
		if err == nil {
			_, err = tx.Exec(ctx, "COMMENT ON PUBLICATION "+l.identifier()+" IS "+pgclient.Literal(string(text)))
		}
		return err
	})
}
