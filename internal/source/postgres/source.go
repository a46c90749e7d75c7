// Package postgres reads a PostgreSQL table or query by binary COPY, from one snapshot, in parallel ranges of pages,
// and incrementally by a cursor column.
package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/convert"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/pgclient"
	"github.com/lakeload/lakeload/internal/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/text"
	"github.com/lakeload/lakeload/internal/target"
)

const (
	// maxConnections spares a production database, however many cores the loader has.
	maxConnections = 8
	// memoryPerConnection is a batch with its buffers' slack, its converted copy and the read buffer.
	memoryPerConnection = 16 << 20
)

// Source is one load's reading of a database.
type Source struct {
	config  *pgx.ConnConfig
	options Options
	maxRow  int
	env     source.Env

	// These are set by Plan. cursor is nil for a load that is not incremental, and stored if there is no window.
	snapshot *snapshot
	relation relation
	columns  schema.Schema
	ranges   []string
	from     *target.Checkpoint
	cursor   *cursor
	stored   *window

	// These are set by Discover. key has the positions of the columns that identify a row, if any do.
	caster *convert.Caster
	key    []int
	sieve  *sieve
	unread atomic.Int64
}

// Open takes options that are valid, and does no I/O. maxRow is in bytes, and 0 means the usual limit on a record.
func Open(address string, options Options, maxRow int64, env source.Env) (*Source, error) {
	config, err := pgclient.Config(address, setting)
	if err != nil {
		return nil, err
	}
	return &Source{config: config, options: options, maxRow: int(cmp.Or(maxRow, text.DefaultMaxRecordSize)), env: env}, nil
}

// Describe leaves the user and the parameters out of the address, so that they can change under a checkpoint.
func (s *Source) Describe() source.Description {
	server := net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port)))
	described := source.Description{Address: "postgres://" + server + "/" + cmp.Or(s.config.Database, s.config.User) + "#" + s.options.Relation()}
	if s.options.Cursor != "" {
		// The name is the same for every query, so that one that has changed is refused and does not start again unseen.
		described.Checkpoint = "query"
		if s.options.Table != "" {
			described.Checkpoint = s.options.Relation()
		}
	}
	return described
}

// Fingerprint is the address and the key, since the rows change all the time.
func (s *Source) Fingerprint(context.Context) (string, error) {
	return strings.Join(append([]string{s.Describe().Address}, s.env.Keys...), "\x00"), nil
}

func (s *Source) place() string { return cmp.Or(s.relation.name, s.options.Table, "--query") }

// Plan takes the snapshot.
func (s *Source) Plan(ctx context.Context, from *target.Checkpoint) (source.Plan, error) {
	_ = s.Close()
	if err := s.plan(ctx, from); err != nil {
		return source.Plan{}, explain(ctx, err, s.place())
	}
	return source.Plan{Slots: len(s.ranges), Parallel: len(s.snapshot.all)}, nil
}

func (s *Source) plan(ctx context.Context, from *target.Checkpoint) (err error) {
	if s.snapshot, err = connect(ctx, s.config, s.maxRow); err != nil {
		return err
	}
	if s.options.Table != "" {
		s.relation, err = openTable(ctx, s.snapshot, s.options.Table)
	} else {
		s.relation, err = openQuery(ctx, s.snapshot, s.options.statement())
	}
	if err != nil {
		return err
	}
	if s.columns = s.relation.schema(); len(s.columns) == 0 {
		return fault.New(fault.BadInput, "it has no columns").At(s.place())
	}
	if s.options.Cursor != "" {
		if err := s.planCursor(ctx, from); err != nil {
			return err
		}
	}
	// What is new is mostly little and found by an index, which each range would walk again.
	if s.ranges = []string{"true"}; s.cursor != nil && s.cursor.low != nil {
		return nil
	}
	if s.ranges, err = s.relation.ranges(ctx, s.snapshot.first); err != nil {
		return err
	}
	limits := s.env.Limits
	return s.snapshot.widen(ctx, s.relation.name, min(len(s.ranges), limits.Workers, maxConnections, int(limits.ReadAhead()/memoryPerConnection)))
}

func (s *Source) planCursor(ctx context.Context, from *target.Checkpoint) (err error) {
	if len(s.env.Keys) == 0 && len(s.relation.primary) == 0 {
		return errNoKey(s.place())
	}
	c, err := newCursor(s.relation, s.options)
	if err != nil {
		return err
	}
	s.cursor, s.from, s.stored = c, from, nil
	if from != nil {
		if err := c.resume(from); err != nil {
			return err
		}
		if s.stored, err = storedWindow(from, c.last); err != nil {
			return err
		}
	}
	if s.stored != nil {
		c.low = s.stored.Floor
	} else if c.low, err = c.lookBack(ctx, s.snapshot.first, c.last, nil); err != nil {
		return err
	}
	future, err := c.survey(ctx, s.snapshot.first, s.relation)
	if future {
		s.env.Note("the cursor " + c.next.Cursor + " reaches " + *c.high + ", in the future; later loads will miss rows with earlier values")
	}
	return err
}

// Restore is never called, since a snapshot ends with its process.
func (s *Source) Restore(context.Context, *target.Checkpoint, source.Plan) error {
	return fault.New(fault.Internal, "a load from PostgreSQL cannot keep its slots")
}

// Discover gives the database's own types, so it never guesses wrong.
func (s *Source) Discover(_ context.Context, request source.Request) (schema.Schema, error) {
	merged, err := request.Merge(s.columns)
	if err == nil {
		merged = merged.Settle()
		s.caster, err = convert.NewCaster(s.columns, merged, convert.Options{Naming: request.Naming, TruncateNanos: request.TruncateNanos})
	}
	if err != nil {
		return nil, fault.From(err).At(s.place())
	}
	s.unread.Store(int64(len(s.ranges)))
	if s.key, err = s.findKey(request.Naming, merged); err != nil || s.cursor == nil {
		return merged, err
	}
	s.sieve, err = s.newSieve(s.key)
	return merged, err
}

// findKey looks for the load's keys, which are names in the table, among the source's columns.
func (s *Source) findKey(naming schema.Naming, merged schema.Schema) (key []int, err error) {
	if len(s.env.Keys) == 0 {
		return s.relation.primary, nil
	}
	matcher := naming.Matcher(merged)
	positions, err := matcher.Match(s.columns.Names())
	for _, name := range s.env.Keys {
		position, _ := matcher.Find(name)
		index := slices.Index(positions, position)
		if index < 0 {
			return nil, fault.New(fault.SchemaMismatch, "--key names column %q, which the source does not have", name).At(s.place())
		}
		key = append(key, index)
	}
	return key, err
}

// Position leaves the checkpoint as it is if no row was new.
func (s *Source) Position(context.Context) (change target.CheckpointChange, err error) {
	if s.sieve.passed == 0 {
		if s.from != nil {
			change.Value = s.from.Value
		}
		return change, nil
	}
	if s.sieve.next.Overflowed {
		s.env.Note("too many rows share the last cursor value or lie within --lookback to list them, so the next load upserts them again")
	}
	change.ClearLog = true
	if change.Value, err = json.Marshal(s.cursor.next); err != nil {
		return change, err
	}
	change.Entry, err = s.sieve.next.encode()
	return change, err
}

// Close ends the snapshot.
func (s *Source) Close() error {
	if s.snapshot != nil {
		s.snapshot.close()
	}
	return nil
}
