package iceberg

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// What a snapshot's summary says so that a redo can bring checkpoints back. Whatever replaces a header keeps it, so the
// one that a commit wrote is either the current one or in the summary of a later snapshot, which expires no sooner.
const (
	// summaryDisplacedPrefix and a checkpoint's name is the header that a rollback replaced.
	summaryDisplacedPrefix = summaryBefore + "."
	// summaryRemoved marks a commit that removed its checkpoint, and summaryOverwrote one that made the others stale.
	summaryRemoved   = "lakeload.checkpoint-removed"
	summaryOverwrote = "lakeload.overwrote"
)

// displacedHeaders returns the headers that a snapshot replaced, by the checkpoints' names.
func displacedHeaders(s *metadata.Snapshot) map[string]string {
	headers := map[string]string{}
	for key, text := range s.Summary {
		if name, found := strings.CutPrefix(key, summaryDisplacedPrefix); found {
			headers[name] = text
		} else if key == summaryBefore {
			headers[s.Summary[summaryCheckpoint]] = text
		}
	}
	return headers
}

// restoreCheckpoints gives each checkpoint the header that it had at the route's end.
func (d *draft) restoreCheckpoints(r route) error {
	t := d.table
	// An empty header stands for no checkpoint.
	headers, writers, overwrites := map[string]string{}, map[string]*metadata.Snapshot{}, []*metadata.Snapshot(nil)
	for _, name := range t.recordNames(checkpointPrefix) {
		headers[name] = t.Properties[checkpointPrefix+name]
	}
	for _, snapshot := range slices.Backward(r.undone) {
		if name, changed := snapshot.Summary[summaryCheckpoint]; changed {
			headers[name] = snapshot.Summary[summaryBefore]
		}
	}
	for _, snapshot := range r.redone {
		if name, changed := snapshot.Summary[summaryCheckpoint]; changed {
			headers[name], writers[name] = "", snapshot
		}
		if snapshot.Summary[summaryOverwrote] != "" {
			overwrites = append(overwrites, snapshot)
		}
	}
	for name, text := range headers {
		header := parseHeader(text)
		if writer := writers[name]; writer != nil {
			header = t.headerWrittenBy(name, writer)
		}
		if header != nil && (writers[name] != nil || len(overwrites) > 0) {
			if !t.overwritten(header) || slices.ContainsFunc(r.undone, func(s *metadata.Snapshot) bool { return s.Summary[summaryStream] == header.OverwrittenBy }) {
				header.OverwrittenBy = firstOverwrite(overwrites, header.Sequence)
			}
			encoded, err := versioned.Marshal(header)
			if text = string(encoded); err != nil {
				return err
			}
		}
		d.replaceHeader(name, text)
	}
	return nil
}

// firstOverwrite returns the stream of the first snapshot after a sequence number, or "".
func firstOverwrite(overwrites []*metadata.Snapshot, after int64) string {
	if at := slices.IndexFunc(overwrites, func(s *metadata.Snapshot) bool { return s.Sequence > after }); at >= 0 {
		return overwrites[at].Summary[summaryStream]
	}
	return ""
}

func (d *draft) replaceHeader(name, text string) {
	current := d.table.Properties[checkpointPrefix+name]
	if text == current {
		return
	}
	if current != "" {
		d.snapshot.Summary[summaryDisplacedPrefix+name] = current
	}
	if text == "" {
		d.remove(checkpointPrefix + name)
	} else {
		d.set[checkpointPrefix+name] = text
	}
}

// parseHeader returns nil for what is no header. A rollback passes that on as it is.
func parseHeader(text string) *checkpointHeader {
	var header checkpointHeader
	if versioned.Unmarshal([]byte(text), &header, "a checkpoint") != nil {
		return nil
	}
	return &header
}

// headerWrittenBy returns a checkpoint's header as a commit left it. If it is lost, as after a rollback by an earlier
// release, the checkpoint is stale.
func (t *table) headerWrittenBy(name string, writer *metadata.Snapshot) *checkpointHeader {
	if writer.Summary[summaryRemoved] != "" {
		return nil
	}
	texts := []string{t.Properties[checkpointPrefix+name]}
	for _, snapshot := range t.Snapshots {
		if snapshot.Sequence > writer.Sequence {
			texts = slices.AppendSeq(texts, maps.Values(displacedHeaders(snapshot)))
		}
	}
	for _, text := range texts {
		if header := parseHeader(text); header != nil && header.SnapshotID == writer.ID {
			header.OverwrittenBy = ""
			return header
		}
	}
	return &checkpointHeader{Value: json.RawMessage("null"), Sequence: math.MaxInt64}
}
