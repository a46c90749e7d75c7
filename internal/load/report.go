package load

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
	"github.com/lakeload/lakeload/writer"
)

// Status is how a load ended.
type Status string

// The statuses.
const (
	Committed        Status = "committed"
	AlreadyCommitted Status = "already_committed"
	NoChanges        Status = "no_changes"
	Failed           Status = "failed"
	Unknown          Status = "unknown"
	// DryRun is that of a dry run that found nothing in the way.
	DryRun Status = "dry_run"
)

// Report is the outcome of a load or a commit, as the CLI prints it, the service sends it and syncs store it.
type Report struct {
	Status     Status             `json:"status"`
	Table      string             `json:"table,omitempty"`
	StreamID   string             `json:"stream_id"`
	State      statemachine.State `json:"state"`
	SnapshotID string             `json:"snapshot_id"`
	Rows       Rows               `json:"rows"`
	Files      int                `json:"files"`
	Checkpoint Checkpoint         `json:"checkpoint"`
	Notes      []string           `json:"notes,omitempty"`
	// SchemaChanges is what the commit did to an existing table's columns, or in a dry run would do.
	SchemaChanges []schema.Change `json:"schema_changes,omitempty"`
	// Skipped counts the files that --on-changed skip or --on-bad-file skip passed over, or the messages that --on-gap skip did.
	Skipped int64 `json:"skipped,omitempty"`
	// SkippedFiles names the broken ones.
	SkippedFiles []string `json:"skipped_files,omitempty"`
	// Columns and BadRows are filled by a dry run. BadRows holds only the first few.
	Columns []Column        `json:"columns,omitempty"`
	BadRows []writer.Reject `json:"bad_rows,omitempty"`
	Error   *fault.Error    `json:"error,omitempty"`
}

// Rows accounts for every row: Read = Inserted + Updated + Deletes + Superseded + Rejected + Filtered.
// Deleted counts the table's rows that were removed.
type Rows struct {
	Read       int64 `json:"read"`
	Inserted   int64 `json:"inserted"`
	Updated    int64 `json:"updated"`
	Deleted    int64 `json:"deleted"`
	Superseded int64 `json:"superseded"`
	Rejected   int64 `json:"rejected"`
	Deletes    int64 `json:"deletes,omitempty"`
	Filtered   int64 `json:"filtered,omitempty"`
}

// Plus adds up two loads' rows.
func (r Rows) Plus(o Rows) Rows {
	return Rows{
		r.Read + o.Read, r.Inserted + o.Inserted, r.Updated + o.Updated, r.Deleted + o.Deleted,
		r.Superseded + o.Superseded, r.Rejected + o.Rejected, r.Deletes + o.Deletes, r.Filtered + o.Filtered,
	}
}

// Checkpoint is where a load left its source. It is empty for a load that keeps none.
type Checkpoint struct {
	Name   string          `json:"name,omitempty"`
	Source string          `json:"source,omitempty"`
	Value  json.RawMessage `json:"value,omitempty"`
}

// Column is a column as reports show it.
type Column struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Required bool   `json:"required"`
	Doc      string `json:"doc,omitempty"`
	// Hashed has the column's path if it holds hashes, or else the paths of its fields that do.
	Hashed []string `json:"hashed,omitempty"`
	// Change is "added", "widened" or "renamed" for a column that a load would change.
	Change string `json:"change,omitempty"`
}

// Columns describes a schema, with how it differs from an earlier one.
func Columns(now, before schema.Schema) []Column {
	columns := make([]Column, len(now))
	for i, field := range now {
		columns[i] = Column{ID: field.ID, Name: field.Name, Type: field.Type.String(), Required: field.Required, Doc: field.Doc}
		now[i : i+1].Walk(func(path string, part *schema.Field) {
			if part.Origin.Hashed != "" {
				columns[i].Hashed = append(columns[i].Hashed, path)
			}
		})
		if index := before.IndexOfID(field.ID); index < 0 {
			columns[i].Change = "added"
		} else if !before[index].Type.Equal(field.Type) {
			columns[i].Change = "widened"
		} else if before[index].Name != field.Name {
			columns[i].Change = "renamed"
		}
	}
	return columns
}

// NewReport describes a result, which came with err. The status is Committed if that is nil.
func NewReport(table string, result engine.Result, err error) Report {
	counts := result.Counts
	report := Report{
		Status: Committed, Table: table, StreamID: result.StreamID, State: result.State, SnapshotID: result.SnapshotID, Files: result.Files,
		SchemaChanges: result.SchemaChanges, Notes: result.Notes,
		Rows: Rows{
			Read: result.Read, Inserted: counts.Inserted, Updated: counts.Updated, Deleted: counts.Deleted,
			Superseded: counts.Superseded, Rejected: result.Rejected, Deletes: counts.Deletes, Filtered: result.Filtered,
		},
	}
	if err != nil {
		report.Status, report.Error = StatusOf(err), Explain(err)
	} else if moved := result.Checkpoint; moved != nil {
		report.Checkpoint = Checkpoint{Name: moved.Name, Source: moved.Source, Value: moved.Value}
	}
	return report
}

// checkMinRows fails a load that has found nothing new, and so has no commit to judge it.
func (r *run) checkMinRows(report Report, err error) (Report, error) {
	if err == nil && report.Status == NoChanges {
		err = engine.Result{}.CheckMinRows(r.options.Commit.MinRows)
	}
	return report, err
}

// StatusOf tells an error after which the outcome is not known from one after which nothing has changed.
func StatusOf(err error) Status {
	if errors.Is(err, fault.OutcomeUnknown) || errors.Is(err, fault.Untraceable) || errors.Is(err, fault.Busy) {
		return Unknown
	}
	return Failed
}

// Explain returns an error as reports show it.
func Explain(err error) *fault.Error {
	if errors.Is(err, context.Canceled) && StatusOf(err) == Failed && !errors.Is(err, fault.Interrupted) {
		return fault.New(fault.Interrupted, "interrupted")
	}
	return fault.From(err)
}

// Err returns the report's error, or nil.
func (r Report) Err() error {
	if r.Error == nil {
		return nil
	}
	return r.Error
}
