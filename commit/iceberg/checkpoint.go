package iceberg

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// checkpointHeader is the small part of a checkpoint. Its log is a chain of properties that never change, each naming
// the one before it. So a commit sends only its own entry, and restoring a header restores the log too.
type checkpointHeader struct {
	Source     string          `json:"source"`
	Value      json.RawMessage `json:"value"`
	SnapshotID int64           `json:"snapshot_id,string"`
	Sequence   int64           `json:"sequence"`
	// Log names the newest entry, if there is one.
	Log string `json:"log,omitempty"`
	// OverwrittenBy is the stream that has since replaced all the rows from elsewhere, unless it has been undone.
	OverwrittenBy string `json:"overwritten_by,omitempty"`
}

func (h checkpointHeader) FormatVersion() int {
	if h.OverwrittenBy != "" {
		return 2
	}
	return 1
}

func (t *table) overwritten(header *checkpointHeader) bool {
	return header.OverwrittenBy != "" && !t.undone(header.OverwrittenBy)
}

func (t *table) damagedCheckpoint(name, format string, args ...any) error {
	return fault.New(fault.Unsupported, "checkpoint %q is damaged: "+format, append([]any{name}, args...)...).At(t.place()).
		WithHint("restore the table's lakeload.* properties from an earlier metadata file")
}

// header returns nil if there is no checkpoint of that name.
func (t *table) header(name string) (*checkpointHeader, error) {
	text, found := t.Properties[checkpointPrefix+name]
	if !found {
		return nil, nil
	}
	var header checkpointHeader
	switch err := versioned.Unmarshal([]byte(text), &header, "checkpoint "+strconv.Quote(name)); {
	case errors.Is(err, versioned.ErrNewer):
		return nil, fault.From(err).At(t.place())
	case err != nil:
		return nil, t.damagedCheckpoint(name, "its header cannot be read")
	}
	return &header, nil
}

// checkpoint leaves the log out. A stale checkpoint has a version of its own,
// so that a load that began before another engine's rollback cannot commit after it.
func (t *table) checkpoint(name string, header *checkpointHeader) *commit.Checkpoint {
	overtaken := t.overtakenCheckpoints()[name]
	if header == nil && !overtaken {
		return nil
	}
	if header == nil {
		header = &checkpointHeader{Value: json.RawMessage("null")}
	}
	checkpoint := &commit.Checkpoint{Name: name, Source: header.Source, Value: header.Value, Version: formatID(header.SnapshotID)}
	checkpoint.Overwritten = t.overwritten(header)
	if checkpoint.Stale = checkpoint.Overwritten || overtaken || t.lost(header.SnapshotID, header.Sequence); checkpoint.Stale {
		checkpoint.Version += "-stale"
	}
	return checkpoint
}

// overtakenCheckpoints has an entry for each checkpoint that a commit on main changed. It is true if our rollback undid the
// latest such commit and another engine then brought it back. The table then has rows that the checkpoint does not count.
func (t *table) overtakenCheckpoints() map[string]bool {
	overtaken := map[string]bool{}
	for ancestor := range t.Ancestry(t.Head()) {
		name, changed := ancestor.Summary[summaryCheckpoint]
		if _, seen := overtaken[name]; changed && !seen {
			overtaken[name] = t.markedUndone(ancestor.Summary[summaryStream])
		}
	}
	return overtaken
}

func (l *lake) Checkpoints(ctx context.Context, tableName string) (checkpoints []commit.Checkpoint, err error) {
	t, err := l.load(ctx, tableName)
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(t.recordNames(checkpointPrefix), maps.Keys(t.overtakenCheckpoints()))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		header, err := t.header(name)
		if err != nil {
			return nil, err
		}
		checkpoint := t.checkpoint(name, header)
		if checkpoint == nil {
			continue
		}
		if header != nil {
			if checkpoint.Log, err = t.readLog(header.Log); err != nil {
				return nil, t.damagedCheckpoint(name, "%w", err)
			}
		}
		checkpoints = append(checkpoints, *checkpoint)
	}
	return checkpoints, nil
}

// readLog returns the entries up to the newest, oldest first.
func (t *table) readLog(newest string) (entries [][]byte, err error) {
	var inflater io.ReadCloser
	for id := newest; id != ""; {
		previous, text, found := strings.Cut(t.Properties[logPrefix+id], ":")
		if !found || len(entries) >= len(t.Properties) {
			return nil, errors.New("the property " + logPrefix + id + " is missing")
		}
		packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(text))
		if inflater == nil {
			inflater, err = zlib.NewReader(packed)
		} else {
			err = inflater.(zlib.Resetter).Reset(packed, nil)
		}
		if err != nil {
			return nil, err
		}
		entry, err := io.ReadAll(inflater)
		if err != nil {
			return nil, err
		}
		entries, id = append(entries, entry), previous
	}
	slices.Reverse(entries)
	return entries, nil
}

func logEntry(previous string, entry []byte) (string, error) {
	var packed bytes.Buffer
	deflater := zlib.NewWriter(&packed)
	_, err := deflater.Write(entry)
	err = errors.Join(err, deflater.Close())
	return previous + ":" + base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

// checkCheckpoint refuses a change to a checkpoint that has moved since the load began.
func (t *table) checkCheckpoint(change *commit.CheckpointChange) error {
	if change == nil {
		return nil
	}
	header, err := t.header(change.Name)
	if err != nil {
		return err
	}
	return change.CheckFrom(t.checkpoint(change.Name, header))
}

// markOverwritten makes all the table's checkpoints stale. The one that the commit changes is then written anew.
func (d *draft) markOverwritten(streamID string) error {
	for _, name := range d.table.recordNames(checkpointPrefix) {
		header, err := d.table.header(name)
		if err != nil {
			return err
		}
		if d.snapshot.Summary[summaryOverwrote] = "true"; d.table.overwritten(header) {
			continue
		}
		header.OverwrittenBy = streamID
		text, err := versioned.Marshal(header)
		if err != nil {
			return err
		}
		d.set[checkpointPrefix+name] = string(text)
	}
	return nil
}

func (d *draft) changeCheckpoint(change *commit.CheckpointChange) error {
	if change == nil {
		return nil
	}
	property := checkpointPrefix + change.Name
	before, err := d.table.header(change.Name)
	if err != nil {
		return err
	}
	d.snapshot.Summary[summaryCheckpoint] = change.Name
	if before != nil {
		d.snapshot.Summary[summaryBefore] = d.table.Properties[property]
	}
	if change.Value == nil {
		d.snapshot.Summary[summaryRemoved] = "true"
		d.remove(property)
		delete(d.set, property)
		return nil
	}
	header := checkpointHeader{Source: change.Source, Value: change.Value, SnapshotID: d.snapshot.ID, Sequence: d.snapshot.Sequence}
	if before != nil && !change.ClearLog {
		header.Log = before.Log
	}
	if len(change.Entry) > 0 {
		id := formatID(d.snapshot.ID)
		if d.set[logPrefix+id], err = logEntry(header.Log, change.Entry); err != nil {
			return err
		}
		header.Log = id
	}
	text, err := versioned.Marshal(header)
	d.set[property] = string(text)
	return err
}

// unreachableLog returns the properties of the log entries that can go: no checkpoint has them, and no rollback could
// bring them back once the expiring snapshots are gone.
func (t *table) unreachableLog(expiring map[int64]bool) (properties []string) {
	var headers []string
	for _, name := range t.recordNames(checkpointPrefix) {
		headers = append(headers, t.Properties[checkpointPrefix+name])
	}
	for _, snapshot := range t.Snapshots {
		if !expiring[snapshot.ID] {
			headers = slices.AppendSeq(headers, maps.Values(displacedHeaders(snapshot)))
		}
	}
	reachable := map[string]bool{}
	for _, text := range headers {
		var header checkpointHeader
		if versioned.Unmarshal([]byte(text), &header, "a checkpoint") != nil {
			return nil // Whoever mends the header may need any entry.
		}
		for id := header.Log; id != "" && !reachable[id]; id, _, _ = strings.Cut(t.Properties[logPrefix+id], ":") {
			reachable[id] = true
		}
	}
	for _, id := range t.recordNames(logPrefix) {
		if !reachable[id] {
			properties = append(properties, logPrefix+id)
		}
	}
	return properties
}
