package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

const (
	checkpointName = "mirror"
	// madeFor starts the entry of a table's Seen that says whose mirror it is, also once its checkpoint is gone.
	madeFor = "mirror of "
)

// state is the value of a table's checkpoint, as this JSON.
type state struct {
	Database string `json:"database"`
	// Names ends with the source table's present one. The options go on meaning it by the others.
	Names      []name   `json:"names"`
	OID        uint32   `json:"oid"`
	Key        []string `json:"key,omitempty"`
	KeyNumbers []int    `json:"key_numbers,omitempty"`
	SoftDelete string   `json:"soft_delete,omitempty"`
	// Meant has the columns that the options mean. Leaves then has the partitions, since they are meant in one that is detached too.
	Meant  []meaning `json:"meant,omitempty"`
	Leaves []uint32  `json:"leaves,omitempty"`
	// Slot is the mirror's, if it has had one. Its name then outlasts a change of the target's address.
	Slot string `json:"slot,omitempty"`
	capture.Position
}

// stored is a table of the mirror's namespace, as it was before the run took its snapshot.
type stored struct {
	table      *commit.Table
	checkpoint *commit.Checkpoint
	// state is zero if the table has no checkpoint, or none that a mirror wrote.
	state state
	// err says why the table could not be read.
	err error
}

// sourceName is that of the table that it mirrors, or empty if no mirror has made it.
func (s *stored) sourceName() string {
	if names := s.state.Names; len(names) > 0 {
		return names[len(names)-1].String()
	}
	for i := 0; s.table != nil && i < len(s.table.Seen); i++ {
		if source, found := strings.CutPrefix(s.table.Seen[i], madeFor); found {
			return source
		}
	}
	return ""
}

// names has those that its source table has had.
func (s *stored) names() []name {
	if in, table, found := strings.Cut(s.sourceName(), "."); found && len(s.state.Names) == 0 {
		return []name{{in, table}}
	}
	return s.state.Names
}

// meantBy returns the columns that a rule has meant in it.
func (s *stored) meantBy(r rule) []meaning {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.state.Meant), func(m meaning) bool { return m.Option != r.option || m.Text != r.text })
}

// lacks returns those of a source's columns that it does not store.
func (s *stored) lacks(columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return slices.ContainsFunc(s.table.Schema, func(f schema.Field) bool { return f.Origin.InputName == column || f.Name == column })
	})
}

func readStored(ctx context.Context, client *engine.Client, table string) *stored {
	found, err := client.TableState(ctx, table, checkpointName)
	s := &stored{table: found.Table, checkpoint: found.Checkpoint, err: err}
	if s.checkpoint != nil {
		if err := versioned.Unmarshal(s.checkpoint.Value, &s.state, "the checkpoint of "+table); errors.Is(err, versioned.ErrNewer) {
			s.err = err
		} else if err != nil || s.state.Database == "" {
			s.state = state{}
		}
	}
	return s
}

// namespace has the tables by their full names.
type namespace map[string]*stored

func readNamespace(ctx context.Context, client *engine.Client, into string) (namespace, error) {
	names, err := client.Tables(ctx)
	if err != nil && !errors.Is(err, fault.NotFound) {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(table string) bool {
		short, found := strings.CutPrefix(table, into+".")
		return !found || strings.Contains(short, ".")
	})
	all := namespace{}
	var mu sync.Mutex
	err = parallel.Each(ctx, 4, names, func(ctx context.Context, table string) error {
		s := readStored(ctx, client, table)
		mu.Lock()
		defer mu.Unlock()
		if all[table] = s; errors.Is(s.err, fault.Unavailable) {
			return s.err // Without it, the run could take the database for a new one.
		}
		return nil
	})
	return all, cmp.Or(err, context.Cause(ctx))
}

// last returns the newest checkpoint's state, or the zero one.
func (n namespace) last() state { return n.latest(func(state) bool { return true }) }

// latest returns the newest checkpoint's state that passes a test, or the zero one. The ids of runs sort by time.
func (n namespace) latest(passes func(state) bool) (latest state) {
	for _, s := range n {
		if s.state.Run > latest.Run && passes(s.state) {
			latest = s.state
		}
	}
	return latest
}

var errHasRows = errors.New("the table has rows")

func hasRows(ctx context.Context, client *engine.Client, table *commit.Table) (bool, error) {
	part := rows.Selection{Columns: []int{table.Schema[0].ID}, AsMirrored: true}
	err := client.Scan(ctx, table.Name, part, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
		if batch.Len == 0 {
			return nil
		}
		return errHasRows
	})
	if errors.Is(err, errHasRows) {
		return true, nil
	}
	return false, err
}

// countLive counts the rows that a flag, which the table may lack, does not mark as deleted.
func countLive(ctx context.Context, client *engine.Client, table *commit.Table, flag string) (live int64, err error) {
	at, _ := schema.Naming{}.Matcher(table.Schema).Find(flag)
	part := rows.Selection{Columns: []int{table.Schema[max(at, 0)].ID}, AsMirrored: true}
	err = client.Scan(ctx, table.Name, part, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
		live += int64(batch.Len)
		for row, flags := 0, batch.Columns[0]; at >= 0 && flags.Type.Kind == schema.Boolean && row < batch.Len; row++ {
			if !flags.IsNull(row) && rows.Values[bool](flags)[row] {
				live--
			}
		}
		return nil
	})
	return live, err
}

// untouched reports whether the table's rows are still those of its checkpoint's commit, as far as its history shows.
func (s *stored) untouched(ctx context.Context, client *engine.Client) (bool, error) {
	version := s.checkpoint.Version
	if head := s.table.Head; s.checkpoint.Stale || head != nil && head.ID == version {
		return !s.checkpoint.Stale, nil
	}
	history, err := client.History(ctx, s.table.Name)
	for _, snapshot := range slices.Backward(history) {
		switch {
		case snapshot.ID == version, snapshot.StreamID == version:
			return true, nil
		case !snapshot.KeepsRows():
			return false, nil
		}
	}
	return false, err
}
