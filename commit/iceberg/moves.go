package iceberg

import (
	"encoding/json"
	"maps"
	"math"

	"github.com/lakeload/lakeload/internal/sys/versioned"
)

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
