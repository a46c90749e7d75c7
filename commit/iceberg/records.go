package iceberg

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// How the names of the table properties that hold our records start. They are a stored format.
const (
	tokenPrefix      = "lakeload.token."      // and a stream's id: its Result
	checkpointPrefix = "lakeload.checkpoint." // and its name: a checkpointHeader
	logPrefix        = "lakeload.log."        // and the id of the snapshot that added it: an entry of a checkpoint's log
	undonePrefix     = "lakeload.undone."     // and a stream's id: the snapshot of our rollback that undid it
	lostPrefix       = "lakeload.lost."       // and a snapshot's id: another engine rolled back past it
	receiptsPrefix   = "lakeload.receipts."   // and a sequence number: the receipts of the commits from there on
	horizonProperty  = "lakeload.horizon"
	originsProperty  = "lakeload.origins"   // an originRecord
	lineageProperty  = "lakeload.field-ids" // a lineage
	seenProperty     = "lakeload.seen"      // a seenRecord
)

// formatProperty keeps out the releases that would misread these properties or the summaries. None means 1.
const formatProperty = "lakeload.format-version"

func checkFormat(properties map[string]string) error {
	if stated, found := properties[formatProperty]; found && stated != "1" && stated != strconv.Itoa(versioned.Version) {
		return versioned.Newer("the property " + formatProperty)
	}
	return nil
}

// Our keys in a snapshot's summary.
const (
	summaryStream = "lakeload.stream-id"
	summaryLabel  = "lakeload.label"
	summaryResult = "lakeload.result"
	// summaryOrigin is the stream that staged the files, if the commit is a retry's.
	summaryOrigin = "lakeload.retry-of"
	// summaryAction names a commit that belongs to no stream: a fence, a rollback or maintenance.
	summaryAction = "lakeload.action"
	// summaryChanges is what an action did to the columns.
	summaryChanges = "lakeload.schema-changes"
	// summaryFirst marks a snapshot that never had a parent. PyIceberg erases the link to a parent that expires.
	summaryFirst = "lakeload.first"
	// summaryCheckpoint names the checkpoint that the commit changed, and summaryBefore is its earlier header, if any.
	summaryCheckpoint = "lakeload.checkpoint"
	summaryBefore     = "lakeload.checkpoint-before"
)

func isRecord(property string) bool {
	prefixes := []string{
		tokenPrefix, checkpointPrefix, logPrefix, undonePrefix, lostPrefix, receiptsPrefix, horizonProperty, originsProperty, lineageProperty,
		seenProperty, formatProperty, "lakeload.turn",
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(property, prefix) })
}

// recordNames returns what follows a prefix in the names of the table's properties, sorted.
func (t *table) recordNames(prefix string) (names []string) {
	for property := range t.Properties {
		if name, found := strings.CutPrefix(property, prefix); found {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// snapshotOf returns the snapshot that a stream committed, unless there is none or it has expired.
func (t *table) snapshotOf(streamID string) *metadata.Snapshot {
	for _, snapshot := range slices.Backward(t.Snapshots) {
		if id, found := snapshot.Summary[summaryStream]; found && id == streamID {
			return snapshot
		}
	}
	return nil
}

// recordedTokens returns the properties of the tokens that the state store no longer needs.
func (t *table) recordedTokens(ctx context.Context, job *commit.Job) (properties []string) {
	streams := t.recordNames(tokenPrefix)
	if job.Recorded == nil || len(streams) == 0 {
		return nil
	}
	recorded, err := job.Recorded(ctx, streams)
	if err != nil {
		return nil // They stay for the next commit, which does no harm.
	}
	for _, stream := range recorded {
		properties = append(properties, tokenPrefix+stream)
	}
	return properties
}

// lost reports whether the current state is known not to include a commit: main's ancestry gets down to its sequence
// number without passing it. Where expiry cuts the ancestry short, only a mark from before that can tell.
func (t *table) lost(snapshotID, sequence int64) bool {
	for ancestor := range t.Ancestry(t.Head()) {
		if ancestor.ID == snapshotID || ancestor.ParentID != nil && *ancestor.ParentID == snapshotID {
			return false
		}
		if ancestor.Sequence <= sequence || ancestor.Summary[summaryFirst] != "" {
			return true
		}
	}
	_, marked := t.Properties[lostPrefix+formatID(snapshotID)]
	return marked || t.Head() == nil
}

// markedUndone reports whether one of our rollbacks undid a stream. Another engine may have brought it back since.
func (t *table) markedUndone(streamID string) bool {
	_, marked := t.Properties[undonePrefix+streamID]
	return marked
}

// undone reports whether our rollback undid a stream, and main has not been moved back onto its commit.
func (t *table) undone(streamID string) bool {
	if !t.markedUndone(streamID) {
		return false
	}
	for ancestor := range t.Ancestry(t.Head()) {
		if ancestor.Summary[summaryStream] == streamID {
			return false
		}
	}
	return true
}

// noteMoves records what another engine did by moving main back or forward. Only the ancestry shows that, and any
// engine's expiry cuts it. It adds to the properties that a commit sets, and returns those that it removes.
func (t *table) noteMoves(receipts []receipt, set map[string]string) (unset []string, _ error) {
	maps.Copy(set, t.lostMarks(receipts))
	for ancestor := range t.Ancestry(t.Head()) {
		if stream := ancestor.Summary[summaryStream]; stream != "" && t.markedUndone(stream) {
			unset = append(unset, undonePrefix+stream)
		}
	}
	for name, overtaken := range t.overtakenCheckpoints() {
		if !overtaken {
			continue
		}
		header, err := t.header(name)
		if err != nil {
			return nil, err
		}
		if header == nil {
			header = &checkpointHeader{Value: json.RawMessage("null")}
		}
		// No ancestry has this snapshot, so the checkpoint stays stale without the marks.
		header.SnapshotID, header.Sequence = 0, math.MaxInt64
		text, err := versioned.Marshal(header)
		if err != nil {
			return nil, err
		}
		set[checkpointPrefix+name] = string(text)
	}
	return unset, nil
}

// lostMarks returns properties that remember which of our commits another engine's rollback undid.
func (t *table) lostMarks(receipts []receipt) map[string]string {
	// The ancestry says nothing of the commits before its oldest snapshot, unless that is the first.
	var oldest int64
	for ancestor := range t.Ancestry(t.Head()) {
		if oldest = ancestor.Sequence; ancestor.Summary[summaryFirst] != "" {
			oldest = 0
		}
	}
	sequences := map[int64]int64{}
	for _, r := range receipts {
		if r.sequence > oldest && !t.markedUndone(r.stream) {
			sequences[r.snapshotID] = r.sequence
		}
	}
	for _, name := range t.recordNames(checkpointPrefix) {
		if header, err := t.header(name); err == nil {
			sequences[header.SnapshotID] = header.Sequence
		}
	}
	for ancestor := range t.Ancestry(t.Head()) {
		delete(sequences, ancestor.ID)
	}
	marks := map[string]string{}
	for id, sequence := range sequences {
		if property := lostPrefix + formatID(id); t.Properties[property] == "" && t.lost(id, sequence) {
			marks[property] = "true"
		}
	}
	return marks
}
