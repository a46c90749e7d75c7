package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/staging"
)

// contender is a job in a process of its own, with a record of the files that it opens and creates.
type contender struct {
	*fixture
	session *session
	// onOpen, if set, is called once, at the next file that is opened.
	onOpen func()

	mutex           sync.Mutex
	opened, created []string
}

type watchedStorage struct {
	staging.Storage
	by *contender
}

func (f *fixture) contend(s stream, memory int64) *contender {
	own := f.another()
	c := &contender{fixture: own}
	own.catalog, own.limits = watchedCatalog{own.catalog, c}, resource.New(memory, 2, f.t.TempDir())
	c.session = own.begin(own.stage(s))
	f.t.Cleanup(c.session.Close)
	return c
}

type watchedCatalog struct {
	catalog.Catalog
	by *contender
}

func (w watchedCatalog) Load(ctx context.Context, name catalog.Name) (*catalog.Table, error) {
	t, err := w.Catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	return &catalog.Table{Table: t.Table, File: t.File, Storage: watchedStorage{t.Storage, w.by}}, nil
}

func (w watchedStorage) Open(ctx context.Context, location string) (staging.Object, error) {
	w.by.mutex.Lock()
	w.by.opened = append(w.by.opened, location)
	hook := w.by.onOpen
	w.by.onOpen = nil
	w.by.mutex.Unlock()
	if hook != nil {
		hook()
	}
	return w.Storage.Open(ctx, location)
}

func (w watchedStorage) Create(ctx context.Context, location string) (staging.Upload, error) {
	w.by.mutex.Lock()
	defer w.by.mutex.Unlock()
	w.by.created = append(w.by.created, location)
	return w.Storage.Create(ctx, location)
}

// attempt plans a commit, and does not send it.
func (c *contender) attempt() commit.Plan {
	c.t.Helper()
	c.opened, c.created = nil, nil
	plan, err := testkit.Must(c.session.Load(c.ctx)).Plan(c.ctx)
	testkit.Check(c.t, err)
	return plan
}

func (c *contender) send(plan commit.Plan) *commit.Result {
	c.t.Helper()
	result, err := plan.Send(c.ctx)
	testkit.Check(c.t, err)
	c.sweep(c.session.job, result)
	return result
}

func countWith(locations []string, part string) (n int) {
	for _, location := range locations {
		if strings.Contains(location, part) {
			n++
		}
	}
	return n
}

// wantOwnRows is wantRows without the cost of starting PyIceberg.
func (f *fixture) wantOwnRows(want ...string) {
	f.t.Helper()
	randomrows.EqualLines(f.t, plain(f.scan("")), randomrows.Sorted(want))
}

func TestAJoinIsKeptUnlessARivalTouchesItsRowsOrItsFiles(t *testing.T) {
	const cow, mor = commit.CopyOnWrite, commit.MergeOnRead
	run := func(s stream) func(*fixture) { return func(f *fixture) { f.run(s) } }
	for name, test := range map[string]struct {
		rival func(*fixture)
		// keptIn has the modes in which nothing is joined or written again.
		keptIn []commit.MergeMode
		want   string
	}{
		"append between the keys":        {run(rowsOf("3,r")), mergeModes, "2,b 3,r 7,c 8,d"},
		"append of a key":                {run(rowsOf("5,r")), nil, "2,b 7,c 8,d"},
		"copy of another file":           {run(upsert(cow, "7,r")), mergeModes, "2,b 7,r 8,d"},
		"delete in another file":         {run(upsert(mor, "del 7,NULL")), mergeModes, "2,b 8,d"},
		"upsert beside a key":            {run(upsert(mor, "2,r")), []commit.MergeMode{mor}, "2,r 7,c 8,d"},
		"delete of a key":                {run(upsert(mor, "del 1,NULL")), nil, "2,b 7,c 8,d"},
		"copy of a file with a key":      {run(upsert(cow, "2,r")), nil, "2,r 7,c 8,d"},
		"equality delete of another key": {func(f *fixture) { f.deleteByEquality("2", "3,r") }, []commit.MergeMode{mor}, "3,r 7,c 8,d"},
		"equality delete of a key":       {func(f *fixture) { f.deleteByEquality("1", "3,r") }, nil, "2,b 3,r 7,c 8,d"},
		"compaction":                     {func(f *fixture) { f.maintain(commit.Maintenance{OrphanAge: actionGrace}) }, nil, "2,b 7,c 8,d"},
	} {
		for _, mode := range mergeModes {
			t.Run(name+" "+string(mode), func(t *testing.T) {
				t.Parallel()
				f := embedded(t)
				f.run(rowsOf("1,a", "2,b"))
				f.run(rowsOf("7,c", "8,d"))
				c := f.contend(upsert(mode, "1,x", "5,y", "9,z"), 0)
				c.attempt()
				test.rival(f)
				plan := c.attempt()
				kept := c.session.contention.joins == 1
				testkit.Equal(t, "whether the join is kept", kept, slices.Contains(test.keptIn, mode))
				if kept {
					testkit.Equal(t, "the data files written", countWith(c.created, ".parquet"), 0)
					testkit.Equal(t, "the staged files read", countWith(c.opened, c.session.job.Spec.Folder), 0)
				}
				c.send(plan)
				f.wantOwnRows(append(strings.Fields(test.want), "1,x", "5,y", "9,z")...)
			})
		}
	}
}

func TestAJoinIsKeptWhenARivalAddsAColumn(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a", "2,b"))
	c := f.contend(upsert(commit.CopyOnWrite, "1,x", "5,y"), 0)
	c.attempt()
	f.run(stream{columns: "id long, name string, size int", rows: []string{"3,r,9"}})
	c.send(c.attempt())
	testkit.Equal(t, "the joins", c.session.contention.joins, 1)
	f.wantRows("1,x,NULL", "2,b,NULL", "3,r,9", "5,y,NULL")
}

func TestAFurtherAttemptReadsAndWritesOnlyForWhatRivalsAdded(t *testing.T) {
	var many []string
	for i := range 20_000 {
		many = append(many, fmt.Sprintf("%d,a", 10*i))
	}
	guarded := upsert(commit.CopyOnWrite, many...)
	guarded.options.MaxDelete = new(0.5)
	for name, test := range map[string]struct {
		stream
		// searched says that the rival's data file is read, and replaced that its manifest is rewritten.
		searched, replaced int
		rows               int
	}{
		"copy-on-write":       {guarded, 1, 0, 20_000 + 3 + 4},
		"merge-on-read":       {upsert(commit.MergeOnRead, many...), 1, 0, 20_000 + 3 + 4},
		"keyed overwrite":     {stream{operation: commit.Overwrite, keyed: true, rows: many}, 0, 1, 20_000},
		"overwrite":           {overwrite("", many...), 0, 1, 20_000},
		"partition overwrite": {overwrite("name=a", many...), 0, 0, 20_000 + 4},
		"append":              {rowsOf(many...), 0, 0, 20_000 + 6 + 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := embedded(t)
			for i := range 3 {
				f.run(stream{partitionBy: "name", rows: []string{fmt.Sprintf("%d,a", 10*i), fmt.Sprintf("%d,a", 10*i+1)}})
			}
			c := f.contend(test.stream, 1<<20) // The keys do not fit.
			plan := c.attempt()
			for i := range 4 {
				f.run(rowsOf(fmt.Sprintf("%d,r", 50_005+10*i)))
				plan = c.attempt()
				testkit.Equal(t, "the data files read", countWith(c.opened, ".parquet"), test.searched)
				testkit.Equal(t, "the files written besides the manifest list", len(c.created)-1, test.replaced)
				if read := countWith(c.opened, "/manifest-"); i > 0 && read > 1+test.replaced {
					t.Fatalf("%d manifests were read", read)
				}
			}
			c.send(plan)
			testkit.Equal(t, "the rows", len(f.scan("")), test.rows)
			if test.operation == commit.Overwrite && !test.keyed {
				f.wantTotals()
			}
		})
	}
}

func TestARivalsDeleteInALargeFileCostsOnlyTheKeysOfThatFile(t *testing.T) {
	var ours, others []string
	for i := range 5000 {
		ours, others = append(ours, fmt.Sprint(2*i, ",x")), append(others, fmt.Sprint(2*i+1, ",a"))
	}
	f := embedded(t)
	f.run(rowsOf(slices.Concat(ours, others)...))
	c := f.contend(upsert(commit.MergeOnRead, ours...), 64<<10)
	c.attempt()
	f.run(upsert(commit.MergeOnRead, "del 9999,NULL"))
	c.attempt()
	testkit.Equal(t, "the files read, of which one has the deletes", countWith(c.opened, ".parquet"), 2)
	f.run(upsert(commit.MergeOnRead, "del 9998,NULL"))
	testkit.Equal(t, "the counts", c.send(c.attempt()).Counts, commit.Counts{Inserted: 1, Updated: 4999})
	f.wantOwnRows(slices.Concat(ours, others[:4999])...)
}

func TestARoundCatchesUpWithARivalThatCommitsWhileItPlans(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	c := f.contend(upsert(commit.MergeOnRead, "1,x", "5,y"), 0)
	c.attempt()
	f.run(rowsOf("2,r"))
	c.onOpen = func() { f.run(rowsOf("5,r")) }
	testkit.Equal(t, "the counts", c.send(c.attempt()).Counts, commit.Counts{Updated: 2})
	f.wantOwnRows("1,x", "2,r", "5,y")
}

func TestALateCommitThatLandsWhileARoundPlansIsNotRepeated(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	c := f.contend(rowsOf("2,b"), 0)
	late := c.attempt()
	c.onOpen = func() { testkit.Must(late.Send(f.ctx)) }
	testkit.Must(c.finish(c.session))
	f.wantOwnRows("1,a", "2,b")
}
