package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/statemachine"
)

// judge sees all that really happens, and holds it against the promises.
type judge struct {
	world *world
	// snapshots are all that ever landed, by id, and applied those of streams, by stream.
	snapshots map[int64]*landing
	applied   map[string]*landing
	// doomed are the streams that were cancelled before any intent.
	doomed map[string]bool
	// listed has the data and delete files of each manifest.
	listed map[string][]string
	layout *manifest.Layout
	// headMoved says that another engine has rolled the table back or forward.
	headMoved bool

	mu     sync.Mutex
	faults []string
}

// landing is a snapshot as it should be.
type landing struct {
	id, sequence int64
	// stream is empty for a commit that is no stream's.
	stream string
	state
	before state
	files  []string
	// erased says that the catalog was restored to before it.
	erased bool
}

// state is what a table holds.
type state struct {
	rows       []string
	checkpoint string
	// stale says that an overwrite has replaced the rows that the checkpoint counts.
	stale bool
	// past are the streams' commits that led to it.
	past []*landing
}

func newJudge(w *world) *judge {
	return &judge{world: w, snapshots: map[int64]*landing{}, applied: map[string]*landing{}, doomed: map[string]bool{}, listed: map[string][]string{}}
}

func (j *judge) broken(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.faults = append(j.faults, fmt.Sprintf(format, args...))
}

// head returns what a table's current snapshot should be. Without one, that is empty.
func (j *judge) head(t *metadata.Table) *landing {
	if t == nil || t.Head() == nil {
		return &landing{}
	}
	return j.snapshots[t.Head().ID]
}

// landed takes a commit that the catalog applied. undoes is the stream that its sender rolls back, if it does.
func (j *judge) landed(before, after *metadata.Table, undoes string) {
	snapshot := after.Head()
	if snapshot == nil || before != nil && before.LastSequence == after.LastSequence {
		return
	}
	parent := j.head(before)
	stream, what := snapshot.Summary["lakeload.stream-id"], snapshot.Summary["lakeload.action"]
	landed := &landing{id: snapshot.ID, sequence: snapshot.Sequence, stream: stream, before: parent.state, state: parent.state, files: j.filesOf(after, snapshot)}
	j.snapshots[snapshot.ID] = landed
	if stream != "" {
		j.apply(landed)
		what = "load"
	}
	if undoes != "" {
		landed.state = j.applied[undoes].before
	} else if builtOn := snapshot.ParentID; builtOn == nil && parent.id != 0 || builtOn != nil && *builtOn != parent.id {
		j.broken("a rival's change is lost: snapshot %d does not build on the head that it replaced", snapshot.Sequence)
	}
	j.world.note("catalog", "land a "+what, fmt.Sprint(stream, " as snapshot ", snapshot.Sequence))
}

// apply checks that a stream's commit may follow the state that it found, and works out the next.
func (j *judge) apply(landed *landing) {
	l := j.world.loadOf(landed.stream)
	if earlier := j.landingOf(l); earlier != nil {
		j.broken("applied twice: %s, after %s", landed.stream, earlier.stream)
	}
	// A forgetful table keeps two labels, and may miss another engine's moves.
	labels := 0
	for _, other := range j.snapshots {
		if other.stream != "" && other != landed && j.world.loadOf(other.stream).label != "" {
			labels++
		}
	}
	remembered := !j.headMoved && (!j.world.forgetful || labels <= 2)
	for _, earlier := range landed.past {
		if l.label != "" && j.world.loadOf(earlier.stream).label == l.label && remembered {
			j.broken("applied twice: the label of %s, after %s", landed.stream, earlier.stream)
		}
	}
	switch {
	case l.checkpoint != nil:
		if (landed.checkpoint != l.from || landed.stale) && l.spec.Operation != commit.Overwrite && !j.headMoved {
			j.broken("a gap or a repeat: %s went on from checkpoint %q, but the table was at %q", landed.stream, l.from, landed.checkpoint)
		}
		landed.checkpoint, landed.stale = string(l.checkpoint.Value), false
	case l.spec.Operation == commit.Overwrite:
		landed.stale = landed.checkpoint != ""
	}
	j.applied[landed.stream], landed.rows, landed.past = landed, l.after(landed.rows), append(slices.Clip(landed.past), landed)
}

// landingOf returns the commit of a load's stream or of any retry of it, or nil.
func (j *judge) landingOf(l *load) *landing {
	for stream, landed := range j.applied {
		if j.world.loadOf(stream) == l {
			return landed
		}
	}
	return nil
}

// filesOf returns the files that a snapshot needs, which must all be there.
func (j *judge) filesOf(t *metadata.Table, snapshot *metadata.Snapshot) []string {
	storage, files := storageClient{world: j.world}, []string{snapshot.ManifestList}
	if j.layout == nil {
		j.layout = testkit.Must(manifest.NewLayout(t, 0, columns))
	}
	manifests, err := manifest.ReadList(always, storage, snapshot)
	for _, m := range manifests {
		if _, known := j.listed[m.Location]; !known && err == nil {
			j.listed[m.Location] = nil
			err = manifest.Read(always, storage, m, j.layout, func(entry *manifest.Entry) error {
				if entry.Status != manifest.Deleted {
					j.listed[m.Location] = append(j.listed[m.Location], entry.Location)
				}
				return nil
			})
		}
		files = append(append(files, m.Location), j.listed[m.Location]...)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		_, err = j.world.bucket.get(files[i])
	}
	if err != nil {
		j.broken("a live file is gone: snapshot %d landed without it: %v", snapshot.Sequence, err)
	}
	return files
}

// isLive counts a dropped table too, since nobody can tell it from a renamed one.
func (j *judge) isLive(location string) bool {
	for _, t := range []*metadata.Table{j.world.catalog.table, j.world.dropped} {
		if t != nil && slices.ContainsFunc(t.Snapshots, func(s *metadata.Snapshot) bool { return slices.Contains(j.snapshots[s.ID].files, location) }) {
			return true
		}
	}
	return false
}

func (j *judge) deleting(location string) {
	if j.isLive(location) {
		j.broken("a live file is gone: %s was deleted", location)
	}
}

func (j *judge) cancelling(stream statemachine.Stream) {
	if stream.Intent == nil && j.landingOf(j.world.loadOf(stream.ID)) == nil {
		j.doomed[stream.ID] = true
	}
}

// ended checks a stream once no request is left, and returns the name of its ending.
func (j *judge) ended(stream statemachine.Stream) string {
	w := j.world
	landed, dropped, restored := j.applied[stream.ID], w.dropped != nil, w.backups.storeRestored
	if restored && stream.AdoptedBy != "" {
		landed = nil // Its retry answers for it.
	} else if restored {
		landed = j.landingOf(w.loadOf(stream.ID))
	}
	if stream.State == statemachine.CommitSuccess {
		id, _ := strconv.ParseInt(decoded[commit.Result](stream.Result).SnapshotID, 10, 64)
		if named := j.snapshots[id]; named != nil && named.erased {
			landed = named
		}
	}
	switch {
	case !stream.State.Final():
		j.broken("stuck: %s is still %s, though the faults have stopped", stream.ID, stream.State)
	case landed != nil && j.doomed[stream.ID]:
		j.broken("a cancel was ignored: %s applied, though it had no intent when it was cancelled", stream.ID)
	case stream.MayHaveApplied:
		if !dropped && (!w.forgetful || !restored && !w.backups.catalogRestored) {
			j.broken("%s is untraceable, though the table is still there", stream.ID)
		}
		return "untraceable"
	case restored && (dropped || w.forgetful) && stream.State != statemachine.CommitSuccess:
		// No table is left to ask, or the stream was ended unasked and the table has forgotten since.
	case (stream.State == statemachine.CommitSuccess) != (landed != nil):
		j.broken("the state lies: %s is %s, and applied is %t", stream.ID, stream.State, landed != nil)
	case landed != nil && decoded[commit.Result](stream.Result).SnapshotID != strconv.FormatInt(landed.id, 10):
		j.broken("the result of %s names another snapshot than the one that landed", stream.ID)
	case landed != nil:
		j.checkClaim(stream, landed)
	case stream.State == statemachine.CommitFailed && !dropped && !j.excused(stream):
		j.broken("%s failed for no fault of the network's: %v", stream.ID, stream.Failure)
	}
	if stream.Failure != nil && stream.State == statemachine.CommitFailed {
		return string(stream.State) + " " + string(stream.Failure.Code)
	}
	return string(stream.State)
}

func (j *judge) excused(failed statemachine.Stream) bool {
	l := j.world.loadOf(failed.ID)
	switch failed.Failure.Code {
	case fault.CheckpointMoved:
		return l.checkpoint != nil
	case fault.LabelConflict:
		return slices.ContainsFunc(j.world.loads, func(other *load) bool { return other != l && other.label == l.label && j.landingOf(other) != nil })
	case fault.Refused:
		// Clean-up took its files between the backup and the restore.
		return (j.world.backups.storeRestored || j.world.backups.catalogRestored) && strings.Contains(failed.Failure.Message, "staged file is missing")
	default:
		return failed.Failure.Code == fault.Unavailable || failed.Failure.Code == fault.Denied
	}
}

// checkRows reads the table's Parquet files.
func (j *judge) checkRows() {
	if j.world.catalog.table == nil {
		return
	}
	var found []string
	err := j.world.connect(nil).target.Scan(always, tableName, rows.Selection{}, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
		found = append(found, randomrows.Lines(batch)...)
		return nil
	})
	if want := slices.Sorted(slices.Values(j.head(j.world.catalog.table).rows)); err != nil || !slices.Equal(randomrows.Sorted(found), want) {
		j.broken("wrong rows: the table has %q (%v), and should have %q", found, err, want)
	}
}
