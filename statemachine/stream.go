package statemachine

import (
	"database/sql"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// Stream is a stream's record at one moment. The store does not interpret its byte slices.
type Stream struct {
	ID string
	// Target names the catalog or database, without secrets.
	Target string
	Table  string
	// TableUUID is empty for a stream that creates its table, until an intent binds it.
	TableUUID string
	// TableMissing says that the table did not exist when the stream was created. The store sets it.
	TableMissing bool
	Label        string
	Fingerprint  string
	// Series, if set, is the same for all runs of one load. It stands for a sync's entry, a label, or a command without a label.
	Series string
	// RerunOf is an earlier stream that staged the very same input and did not commit.
	RerunOf string
	// Writers is the number of slots that sealing needs, or 0 for any.
	Writers int

	// Definition is what the stream fixed at its start, and Position the checkpoint change that it commits.
	Definition, Position []byte
	// CommitOptions come from Submit, Intent from the latest RecordIntent, and Result from Succeed.
	CommitOptions, Intent, Result []byte

	State State
	// Failure is set in the state COMMIT_FAILED. MayHaveApplied says that nobody could tell the outcome.
	Failure         *fault.Error
	MayHaveApplied  bool
	CancelRequested bool
	CancelReason    string
	HoldsLabel      bool

	Files              FileState
	RetryOf, AdoptedBy string

	Lease Lease
	Claim Claim

	// UpdatedAt is the time of the last activity, or in a final state that of the last transition.
	// ReadAt is the store's time when this record was read.
	CreatedAt, UpdatedAt, ReadAt time.Time
}

func readAt(stream *Stream) int64 { return stream.ReadAt.UnixMicro() }

func fromMicros(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// selectStreams starts a query whose rows scanStream reads.
func (t *tx) selectStreams(payloads bool) string {
	const columns = `SELECT id, target, table_name, table_uuid, table_missing, label, fingerprint, series, rerun_of, writers, state, files,
		holds_by_name IS NOT NULL OR holds_by_uuid IS NOT NULL, retry_of, adopted_by, cancel_requested, cancel_reason,
		may_have_applied, lease_owner, lease_term, lease_until, claim_owner, claim_renewals, claim_until,
		created_at, updated_at, commit_options, intent, result, failure, `
	if payloads {
		return columns + t.dialect.clock() + `, definition, source_position FROM lakeload_streams JOIN lakeload_payloads ON stream_id = id`
	}
	return columns + t.dialect.clock() + `, NULL, NULL FROM lakeload_streams`
}

func scanStream(row *sql.Rows) (Stream, error) {
	var s Stream
	var failure []byte
	var leaseUntil, claimUntil, created, updated, now int64
	err := row.Scan(&s.ID, &s.Target, &s.Table, &s.TableUUID, &s.TableMissing, &s.Label, &s.Fingerprint, &s.Series, &s.RerunOf,
		&s.Writers, &s.State, &s.Files,
		&s.HoldsLabel, &s.RetryOf, &s.AdoptedBy, &s.CancelRequested, &s.CancelReason,
		&s.MayHaveApplied, &s.Lease.Owner, &s.Lease.Term, &leaseUntil, &s.Claim.Owner, &s.Claim.Renewals, &claimUntil,
		&created, &updated, &s.CommitOptions, &s.Intent, &s.Result, &failure, &now, &s.Definition, &s.Position)
	if err == nil && len(failure) > 0 {
		err = versioned.Unmarshal(failure, &s.Failure, "the error of stream "+s.ID)
	}
	s.Lease.Live, s.Claim.Live = leaseUntil > now, claimUntil > now
	s.CreatedAt, s.UpdatedAt, s.ReadAt = fromMicros(created), fromMicros(updated), fromMicros(now)
	return s, err
}

// get reads a stream with its payloads.
func (t *tx) get(id string) (Stream, error) {
	return t.streamByID(t.selectStreams(true)+` WHERE id = $1`, id)
}

// lock reads a stream without its large payloads, and keeps other transactions from changing it, its slots or its files.
func (t *tx) lock(id string) (Stream, error) {
	return t.streamByID(t.selectStreams(false)+` WHERE id = $1`+t.dialect.forUpdate, id)
}

// peek reads a stream without its large payloads.
func (t *tx) peek(id string) (Stream, error) {
	return t.streamByID(t.selectStreams(false)+` WHERE id = $1`, id)
}

func (t *tx) streamByID(query, id string) (Stream, error) {
	stream, found, err := first(t, scanStream, query, storable(id))
	if err == nil && !found {
		err = fault.New(fault.NotFound, "there is no stream %q", id).WithHint("check the id, and --lake or --state")
	}
	return stream, err
}

// touch notes activity, which keeps a stream from expiring.
func (t *tx) touch(stream *Stream) error {
	return t.exec(`UPDATE lakeload_streams SET updated_at = $2 WHERE id = $1`, stream.ID, readAt(stream))
}
