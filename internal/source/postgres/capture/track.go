package capture

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// Position is the moment of the source that a table equals. Its JSON is a stored format.
type Position struct {
	// Run is the one that wrote it.
	Run      string   `json:"run"`
	Snapshot Snapshot `json:"snapshot"`
	// LSN is where the transactions start that the snapshot does not see. Shape sums up what the log does not carry, and is empty if
	// the log may lack some of the table's later changes. A scan sets neither.
	LSN   string `json:"lsn,omitempty"`
	Shape string `json:"shape,omitempty"`
}

// Track is one table's part in a run.
type Track struct {
	Table *Table
	// Key is nil if the table has none. Any change then means that it must be compared.
	Key []string
	// Settings is any text that changes when the table's rows would be read otherwise.
	Settings string
	// From is the table's position, or nil if it has none that holds.
	From *Position

	// Read sets these. Gap says why the log cannot tell the table's changes, and is empty if it can.
	Next Position
	Gap  string
	// Changes counts the table's in the log, and Growth is its inserts less its deletes.
	Changes, Growth int64

	// The caller sets these before Finish. Now is the position that the table has after the run, as far as is known.
	Now    *Position
	Failed bool

	keys   *spill.Sorter
	number uint64
}

// Idle reports whether the log shows that the table has not changed.
func (t *Track) Idle() bool { return t.Gap == "" && t.Changes == 0 }

// Run is a run's snapshot and its tables.
type Run struct {
	ID string
	// Leader is in the snapshot's transaction.
	Leader   *pgx.Conn
	Snapshot Snapshot
	Tracks   []*Track
	Limits   *resource.Limits
}

// maxTracks is what the sorter's keys have room for.
const maxTracks = 1<<(64-placeBits) - 1

// Read collects the keys that have changed between each table's position and the snapshot.
func (l *Log) Read(ctx context.Context, run Run) error { return explain(ctx, l.read(ctx, run)) }

func (l *Log) read(ctx context.Context, run Run) error {
	if len(run.Tracks) > maxTracks {
		return fault.New(fault.Limit, "--capture log follows at most %d tables", maxTracks).WithHint("divide them among mirrors with --source-table")
	}
	if err := l.begin(ctx, run.ID); err != nil {
		return err
	}
	if err := l.judge(ctx, run); err != nil {
		return err
	}
	if err := l.decode(ctx, run); err != nil {
		return err
	}
	// The server starts at the slot's position without a word if that is past the one asked for.
	if s, err := l.readSlot(ctx); err != nil || !s.exists || s.confirmed > l.record.Position {
		return cmp.Or(err, error(l.errRival()))
	}
	for _, track := range run.Tracks {
		track.Next.LSN = l.end.String()
	}
	// The keys wait while tables are committed, which need the memory.
	return l.keys.Evict()
}

func (l *Log) errRival() *fault.Error {
	return fault.New(fault.Busy, "another process has moved or dropped replication slot %s during this run", l.name).WithHint("run this one again")
}

// begin records the run, and in the same transaction marks the log. The mark follows every commit that the snapshot sees.
func (l *Log) begin(ctx context.Context, run string) error {
	// A run that is not listed only makes its tables be compared again.
	const maxBegun = 100
	return l.changeRecord(ctx, func(r *record) (*record, error) {
		if r == nil {
			return nil, l.errRival()
		}
		l.run, l.record, r.Begun = run, r, append(r.Begun[max(len(r.Begun)-maxBegun, 0):], run)
		before := r.Tables
		r.Tables = map[uint32]entry{}
		for oid, e := range l.published {
			if e.Run, e.Failures = before[oid].Run, before[oid].Failures; e.Published != "" {
				r.Tables[oid] = e
			}
		}
		_, err := l.conn.Exec(ctx, `SELECT pg_logical_emit_message(true, $1, $2::text)`, l.name, run)
		return r, err
	})
}

// judge decides which tables can go by the log, from the catalog as the snapshot sees it.
func (l *Log) judge(ctx context.Context, run Run) error {
	var oids []uint32
	for _, track := range run.Tracks {
		oids = append(oids, track.Table.OID)
	}
	shape, err := shapes(ctx, run.Leader, oids)
	if err != nil {
		return err
	}
	memberships, err := l.memberships(ctx, run.Leader)
	if err != nil {
		return err
	}
	if l.keys != nil {
		l.keys.Close()
	}
	l.end, l.keys = 0, spill.NewSorter(run.Limits, run.Limits.Buffer()/2)
	for number, track := range run.Tracks {
		oid, published := track.Table.OID, publishedAs(track.Table, memberships)
		track.keys, track.number, track.Next = l.keys, uint64(number), Position{Run: run.ID, Snapshot: run.Snapshot}
		if e := l.record.Tables[oid]; published != "" && published == e.Published && run.Snapshot.Min > e.Horizon {
			// After a failover the log goes on from an earlier moment.
			track.Next.Shape = digest(append([]string{shape[oid], published, strconv.Itoa(int(l.timeline)), track.Settings}, track.Key...)...)
		}
		switch from := track.From; {
		case !track.Table.logged():
			track.Gap = track.Table.obstacle()
		case published == "":
			track.Gap = "it is not in the publication"
		case from == nil || from.Shape == "":
			track.Gap = "it has no position in the log"
		case !l.record.vouchesFor(oid, from.Run):
			track.Gap = cmp.Or(l.gap, "the slot may lack some of its changes")
		case from.Shape != track.Next.Shape:
			track.Gap = "its columns, partitions, files, options or server have changed"
		}
	}
	return nil
}

// maxFailures is the number of runs in a row after which a table no longer holds the slot.
const maxFailures = 2

// Finish records where the tables stand, and then moves the slot to the least of their positions.
func (l *Log) Finish(ctx context.Context, tracks []*Track) error {
	next := &record{Position: l.end, Tables: map[uint32]entry{}}
	for _, track := range tracks {
		e, published := l.record.Tables[track.Table.OID]
		switch failures := e.Failures + 1; {
		case !published:
			continue
		case !track.Failed && (track.Gap == "" || track.Now != nil && track.Now.Run == l.run):
			e.Run, e.Failures = track.Now.Run, 0
		case track.Gap == "" && failures < maxFailures:
			e.Run, e.Failures, next.Position = track.From.Run, failures, l.record.Position
		default:
			e.Run, e.Failures = "", 0
		}
		next.Tables[track.Table.OID] = e
	}
	err := l.changeRecord(ctx, func(r *record) (*record, error) {
		if r == nil || !slices.Contains(r.Begun, l.run) {
			next = nil // A rival has ended since, and its record stands.
		}
		return next, nil
	})
	if err != nil || next == nil {
		return explain(ctx, err)
	}
	// The server frees log only up to a position that was confirmed before it decoded that far, so it takes two calls.
	for i := 0; i < 2 && err == nil; i++ {
		err = l.whenFree(ctx, func() error {
			_, err := l.conn.Exec(ctx, `SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots WHERE slot_name = $1 AND confirmed_flush_lsn <= $2`,
				l.name, next.Position.String())
			return err
		})
	}
	return explain(ctx, err)
}
