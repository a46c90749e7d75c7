// Package merge applies an UPSERT, a keyed OVERWRITE or a Replace to an Iceberg table's files.
// It takes files and returns files, and knows nothing of catalogs or manifests.
//
// Staged rows are numbered across their files, and so are the table's. Each step leaves records in a spill.Sorter,
// ordered as the next step needs them, so that none needs more than its share of memory:
//
//  1. choose: the staged keys, ordered by hash, give one winner for each key. If the job folds, the values that winners
//     inherit from earlier rows are then read, and ordered by winner.
//  2. match: the keys of the table files that may hold a winner are looked up. If the winners do not fit in memory,
//     the table's keys that pass a filter are ordered by hash too, and are looked up on disk.
//  3. decide: winners and matches, ordered by staged row, give the counts and each row's action. Nothing is written yet.
//  4. route: the staged rows are read. New ones are written; the others become edits, ordered by table row.
//  5. rewrite: each file with edits is copied with them in place, or gets a position delete file.
//
// Step 1 depends only on the staged files, and steps 2 and 5 for one table file only on that file and its deletes,
// so after a rival's commit they are done again only for the files that the rival changed. New rows are written again
// only if they are other rows. Touches tells whether a rival calls for any of that.
package merge

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/spill"
	"github.com/lakeload/lakeload/staging"
)

// Config is what stays the same in every round.
type Config struct {
	Storage staging.Storage
	Job     *commit.Job
	// Prefix begins the location of every file that is written. No other Merger may have the same.
	Prefix string
	Limits *resource.Limits
}

// Table is the table as one round found it.
type Table struct {
	// Schema is the table's after the commit. Its field ids must mean what they mean in the job.
	Schema schema.Schema
	// Partition is the spec that new data files get.
	Partition  partition.Spec
	Properties map[string]string
	// NameMapping is the property schema.name-mapping.default.
	NameMapping string
	// Files are ignored by an OVERWRITE.
	Files []datafile.Live
}

// Change is what a commit must do. For an APPEND it covers only the Replace, and for an OVERWRITE only the new rows.
type Change struct {
	// Add holds data files and position delete files.
	Add []datafile.File
	// Remove holds the locations of data files.
	Remove []string
	// Matched holds the locations of the data files that have a staged key or a row to replace, changed or not.
	Matched []string
	Counts  commit.Counts
	// Growth is how many more rows the table has afterwards, or fewer if it is negative.
	Growth int64
}

// Merger plans one job, round after round. It is not safe for concurrent use.
// It never deletes a file that it finished, since an earlier round's commit may still land.
type Merger struct {
	config  Config
	outputs atomic.Int64
	// hashBits is how much of a key's hash is used. Tests lower it to make keys collide.
	hashBits int
	work     *work
}

// New does no I/O.
func New(config Config) *Merger { return &Merger{config: config, hashBits: 43} }

// Count returns a Change without files, and writes none. It refuses what Plan would refuse.
// A Plan of the same table reuses its work.
func (m *Merger) Count(ctx context.Context, table Table) (Change, error) {
	change, files, err := m.count(ctx, table)
	if err != nil {
		return Change{}, err
	}
	return change, m.work.checkRequired(ctx, files)
}

// Plan writes the files that the job adds to the table. It may be called again after an error.
func (m *Merger) Plan(ctx context.Context, table Table) (Change, error) {
	change, files, err := m.count(ctx, table)
	if err != nil {
		return Change{}, err
	}
	w := m.work
	touched := slices.DeleteFunc(slices.Clone(files), func(f *tableFile) bool { return !f.touched })
	if w.written == nil || !slices.Equal(w.written.touched, touched) {
		if w.written, err = w.write(ctx, touched); err != nil {
			return Change{}, err
		}
	}
	change.Add = slices.Clone(w.written.shared)
	for _, file := range touched {
		if change.Matched = append(change.Matched, file.Location); file.output == nil {
			continue
		}
		change.Add = append(change.Add, file.output.files...)
		if file.output.remove {
			change.Remove = append(change.Remove, file.Location)
		}
	}
	return change, nil
}

func (m *Merger) count(ctx context.Context, table Table) (Change, tableFiles, error) {
	if err := m.prepare(ctx, table); err != nil {
		return Change{}, nil, err
	}
	if m.config.Job.Spec.Operation == commit.Overwrite {
		table.Files = nil
	}
	files, err := m.work.match(ctx, table.Files)
	if err != nil {
		return Change{}, nil, err
	}
	change, err := m.work.tally(ctx, files)
	return change, files, err
}

// prepare starts afresh unless the table has the shape that the work so far was done for.
func (m *Merger) prepare(ctx context.Context, table Table) error {
	table = table.Shape()
	if m.work != nil && reflect.DeepEqual(m.work.table, table) {
		return nil
	}
	m.Close()
	spec := m.config.Job.Spec
	mode, err := Mode(spec, table.Properties)
	if err != nil {
		return err
	}
	roles, err := resolveRoles(spec, table.Schema)
	if err != nil {
		return err
	}
	w := &work{Config: m.config, table: table, mode: mode, roles: roles, outputs: &m.outputs, hasher: newHasher(m.hashBits)}
	if len(w.keys) > 0 {
		if err := w.listStaged(ctx); err != nil {
			return err
		}
	}
	m.work, w.facts = w, w.newSorter()
	if err = w.choose(ctx); err != nil {
		m.Close()
	}
	return err
}

// Mode returns how a job changes the files of a table with these properties.
func Mode(spec *commit.Spec, properties map[string]string) (commit.MergeMode, error) {
	const property = "write.merge.mode"
	if spec.MergeMode != "" {
		return spec.MergeMode, nil
	}
	switch mode := commit.MergeMode(strings.ToLower(strings.TrimSpace(properties[property]))); {
	case mode == commit.MergeOnRead:
		return mode, nil
	case mode == "", mode == commit.CopyOnWrite, spec.Operation == commit.Overwrite:
		return commit.CopyOnWrite, nil
	default:
		return "", fault.New(fault.Unsupported, "the table property %s is %.40q", property, properties[property]).
			WithHint("set it to copy-on-write or merge-on-read, or pass --merge-mode")
	}
}

// Close frees memory and temporary files.
func (m *Merger) Close() {
	if w := m.work; w != nil {
		w.facts.Close()
		w.winners.release()
		w.Limits.Hold(-w.allWinners.size())
		if w.candidates != nil {
			w.candidates.Close()
		}
		if w.inheritances != nil {
			w.inheritances.Close()
		}
	}
	m.work = nil
}

// work is all that has been found out for one schema, spec and set of properties.
type work struct {
	Config
	roles
	hasher
	table   Table
	mode    commit.MergeMode
	outputs *atomic.Int64

	staged     []numberedFile
	stagedRows uint64
	// incomplete are the staged files that may have a NULL in a required column.
	incomplete []numberedFile
	// candidates are the staged keys by hash. They are kept only if winners cannot hold every key at once.
	candidates *spill.Sorter
	winners    winners
	// inheritances is nil unless a winner gets something from an earlier row of its key.
	inheritances *spill.Sorter
	// allWinners covers every part of the winners, if there are several.
	allWinners hashFilter
	// facts are the winners, and the matches in every table file that any round has met.
	facts *spill.Sorter
	// known are the last round's files, by identity. tableRows counts the row numbers that were given out.
	known       map[string]*tableFile
	tableRows   uint64
	deleteFiles read.DeleteCache
	largeRows   sync.Mutex
	written     *written
}

// share is the memory that the steps divide between them. Input that is too large for all of it goes through the disk
// in any case. Smaller runs and parts then cost no time, since they suit the processor's caches.
func (w *work) share() int64 {
	const leastShare = 40 << 20
	all := w.Limits.Buffer()
	if int64(w.stagedRows)*winnerSize > all/3 {
		return min(all, max(all/4, leastShare))
	}
	return all
}

// partSize is past how many bytes a part of the winners ends.
func (w *work) partSize() int64 { return min(w.share()/3, math.MaxInt32/2) }

func (w *work) newSorter() *spill.Sorter { return spill.NewSorter(w.Limits, w.share()/4) }

// progress reports only steps that are long enough to be waited for.
func (w *work) progress(rows int64, format string, args ...any) {
	if w.Job.Progress != nil && rows >= 1_000_000 {
		w.Job.Progress(fmt.Sprintf(format, args...))
	}
}
