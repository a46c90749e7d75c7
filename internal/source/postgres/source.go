// Package postgres reads a PostgreSQL table or query by binary COPY, from one snapshot, in parallel ranges of pages,
// and incrementally by a cursor column.
package postgres

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

const (
	// maxConnections spares a production database, however many cores the loader has.
	maxConnections = 8
	// memoryPerConnection is a batch with its buffers' slack, its converted copy and the read buffer.
	memoryPerConnection = 16 << 20
)

// Source reads a table, a view or a query for one load.
type Source struct {
	config  *pgx.ConnConfig
	options Options
	maxRow  int
	env     source.Env
	// mirror is nil unless the table is read for one.
	mirror *mirrored

	// checkpoints are all of the target table's checkpoints. named says that the user chose the name of this load's checkpoint.
	// Locate sets both.
	checkpoints []commit.Checkpoint
	named       bool

	// to has no table for a single slot, whose columns cannot change.
	to source.Destination

	snapshot *snapshot
	planned

	// choices has one for each column. measured says that they rest on all of the load's rows.
	choices  []choice
	measured bool

	// These are set by Bind. key has the positions of the columns that identify a row, if any do.
	conversion
	key    []int
	sieve  source.Sieve
	pushed pushed
	dedup  *deduplicator
	unread atomic.Int64
	anyRow atomic.Bool
}

// planned is what Plan finds.
type planned struct {
	// relation, columns and identities have only the columns that are read.
	relation     relation
	columns, all schema.Schema
	// former has, by their present names, what options may still call columns. seen is what the table is to remember of them.
	former map[string][]string
	seen   []string
	// leftOut has the positions in the table of the columns that the source has and the load does not store.
	leftOut []int
	meant   meant
	// address is the source's in Origin.Sources, and database the start of each identity's Table.
	address, database string
	identities        []identity
	following
	migration migration
	ranges    []string
	from      *commit.Checkpoint
	// copied are the tables behind a view or a query that an overwrite reads without a cursor.
	copied []uint32
	// cursor is nil if the load follows no cursor, and the fields below are then unused.
	cursor *cursor
	// stored is the checkpoint's window, or nil. next is the header of the window that replaces it.
	stored        *window
	next          window
	storedHorizon horizon
}

// Open takes options that are valid, and does no I/O. maxRow is in bytes, and 0 means the usual limit on a record.
func Open(address string, options Options, maxRow int64, env source.Env) (*Source, error) {
	config, err := Config(address)
	if err != nil {
		return nil, err
	}
	return &Source{config: config, options: options, maxRow: rowLimit(maxRow), env: env}, nil
}

func rowLimit(given int64) int { return int(cmp.Or(given, text.DefaultMaxRecordSize)) }

// Connections returns how many may read a source at once.
func Connections(limits *resource.Limits) int {
	return max(min(maxConnections, int(limits.ReadAhead()/memoryPerConnection)), 1)
}

// server leaves the user and the parameters out of the address, so that they can change under a checkpoint.
func (s *Source) server() string { return serverOf(s.config) }

func serverOf(config *pgx.ConnConfig) string {
	return "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + cmp.Or(config.Database, config.User)
}

// Describe names a checkpoint for an overwrite too, so that a later load with a cursor knows what the table holds.
func (s *Source) Describe() source.Description {
	described := source.Description{Address: s.server() + "#" + s.options.Relation(), Implicit: s.options.Cursor == "" && s.env.Overwrite}
	if s.options.Cursor != "" || s.env.Overwrite {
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

// Plan takes the snapshot. An overwrite without --cursor follows the cursor of the checkpoint that it replaces, if it can.
func (s *Source) Plan(ctx context.Context, from *commit.Checkpoint) (source.Plan, error) {
	s.from = from
	options := s.options
	if options.Cursor == "" && s.env.Overwrite {
		options.Cursor = positionOf(from).Cursor
		if w := s.inheritedWindow(); w != nil {
			options.Cursor, options.Lookback = cmp.Or(options.Cursor, w.Cursor), w.Lookback
		}
	}
	err := s.explain(ctx, s.plan(ctx, options))
	if cause := err; err != nil && options != s.options && ctx.Err() == nil {
		if err = s.explain(ctx, s.plan(ctx, s.options)); err == nil {
			s.env.Note("checkpoint " + from.Name + " no longer follows its cursor: " + fault.From(cause).Message)
		}
	}
	if err != nil {
		return source.Plan{}, s.hintAtOtherCheckpoints(err)
	}
	return source.Plan{Slots: len(s.ranges), Parallel: len(s.snapshot.all), Moved: s.remembersMore()}, nil
}

// open takes a snapshot, and describes the relation as of that snapshot.
func (s *Source) open(ctx context.Context) (err error) {
	switch {
	case s.mirror != nil:
		s.relation, err = s.mirror.describe(ctx, s.snapshot)
	case s.options.Table != "":
		s.relation, err = openTable(ctx, s.snapshot, s.options.Table, s.env.Private)
	default:
		s.relation, err = openQuery(ctx, s.snapshot, s.options.statement())
	}
	if err != nil {
		return err
	}
	if s.columns = s.relation.schema(); len(s.columns) == 0 {
		return fault.New(fault.BadInput, "it has no columns").At(s.place())
	}
	if s.identities, err = s.relation.identities(ctx, s.snapshot.leader, s.database); err != nil {
		return err
	}
	s.address, s.all, s.following = s.supplier(), s.columns, following{table: s.to.Known.Clone()}
	s.readRecords()
	choice := s.to.Choice
	if len(s.table) > 0 {
		choice = choice.Against(s.renamedTable(), s.to.Mapping)
	}
	if err := s.chooseColumns(choice); err != nil {
		return err
	}
	if err := s.checkGrants(ctx, choice); err != nil {
		return err
	}
	s.migration = newMigration(lastHeader(s.from), s.identities)
	return s.follow()
}

func (s *Source) plan(ctx context.Context, options Options) (err error) {
	_ = s.Close()
	if s.planned = (planned{from: s.from}); s.mirror != nil {
		return s.planMirrored(ctx)
	}
	if s.snapshot, err = connect(ctx, s.config, s.maxRow); err != nil {
		return err
	}
	s.snapshot.rowSecurity = options.AllowRowSecurity
	if s.database, err = identifyDatabase(ctx, s.snapshot.leader); err != nil {
		return err
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	if options.Cursor == s.options.Cursor {
		options.Cursor = s.sourceName(options.Cursor)
	} else {
		options.Cursor = s.checkpointName(options.Cursor)
	}
	if options.Cursor != "" {
		err = s.planCursor(ctx, options)
	} else if s.env.Overwrite && !s.relation.isTable {
		s.copied, err = s.baseTables(ctx)
	}
	if err != nil {
		return err
	}
	// The new rows are usually few and found by an index, which each range would scan again.
	if s.ranges = []string{"true"}; s.cursor != nil && s.cursor.low != nil && !s.cursor.whole {
		return nil
	}
	if s.ranges, err = s.relation.ranges(ctx, s.snapshot.leader); err != nil {
		return err
	}
	return s.snapshot.addConnections(ctx, s.relation.name, min(len(s.ranges), s.env.Limits.Workers, Connections(s.env.Limits)))
}

// Restore is never called, since a snapshot ends with its process.
func (s *Source) Restore(context.Context, *commit.Checkpoint, source.Plan) error {
	return fault.New(fault.Internal, "a load from PostgreSQL cannot keep its slots")
}

// Discover gives the types that ChooseTypes has decided on, or without that the database's own.
func (s *Source) Discover(context.Context, source.Request) ([]schema.Input, error) {
	columns := slices.Clone(s.columns)
	if s.choices == nil {
		s.choices = make([]choice, len(columns))
	}
	for index, choice := range s.choices {
		if choice.wanted.Kind != schema.Unknown {
			columns[index].Type = choice.wanted
		}
	}
	return []schema.Input{{Place: s.place(), Columns: columns}}, nil
}

// Bind implements source.Source.
func (s *Source) Bind(ctx context.Context, request source.Request, to schema.Merged) (err error) {
	if err := s.bindColumns(request, to); err != nil {
		return err
	}
	s.unread.Store(int64(len(s.ranges)))
	if s.key, err = s.findKey(request.Naming, to); err != nil {
		return err
	}
	if err := s.bindSieve(ctx, to); err != nil {
		return err
	}
	if s.mirror != nil {
		return s.bindMirrored()
	}
	if err := s.checkKeyValues(ctx, request); err != nil || s.cursor == nil {
		return err
	}
	key := s.key
	if len(key) == 0 {
		key = s.inheritedKey()
	}
	s.dedup, err = s.newDeduplicator(key)
	return s.hintAtOtherCheckpoints(err)
}

// findKey looks for the load's keys, which are names in the table, among the source's columns.
func (s *Source) findKey(naming schema.Naming, to schema.Merged) (key []int, err error) {
	if len(s.env.Keys) == 0 {
		return s.primaryKey(), nil
	}
	matcher := naming.Matcher(to.Columns)
	for _, name := range s.env.Keys {
		position, _ := matcher.Find(s.currentName(name))
		index := slices.Index(to.Positions[0], position)
		if at, _ := loosely(s.all).Find(name); index < 0 && at >= 0 || index >= 0 && s.isUnstored(index) {
			return nil, fault.New(fault.Usage, "--key names column %q, which is left out", name).WithHint("keep it, if need be with --hash")
		} else if index < 0 {
			return nil, fault.New(fault.SchemaMismatch, "--key names column %q, which the source does not have", name).At(s.place())
		}
		key = append(key, index)
	}
	return key, nil
}

// Close ends the snapshot.
func (s *Source) Close() error {
	if s.snapshot != nil {
		s.snapshot.close()
	}
	return nil
}
