package mirror

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
)

// Report is the outcome of a run, as the CLI prints it and syncs store it.
type Report struct {
	Status  load.Status `json:"status"`
	Into    string      `json:"into"`
	Capture string      `json:"capture"`
	// Rows sums up those of the tables.
	Rows   load.Rows     `json:"rows"`
	Tables []TableReport `json:"tables"`
	Slot   *Slot         `json:"slot,omitempty"`
	// Removed is what --stop took off the server.
	Removed []string     `json:"removed,omitempty"`
	Notes   []string     `json:"notes,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}

// The statuses that only a mirror has. A table that is Dropped at the source or Skipped by the options is kept as it was.
const (
	Dropped load.Status = "dropped"
	Skipped load.Status = "skipped"
	Stopped load.Status = "stopped"
	// Differs is that of a run whose --verify has found a difference.
	Differs load.Status = "differs"
)

// TableReport is what a run did with one table.
type TableReport struct {
	load.Report
	SourceTable string `json:"source_table"`
	// Method is how the changes were found. Reason says why that was not the usual way.
	Method Method `json:"method,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Verified says that --verify found the table equal. Otherwise it may have found a Mismatch.
	Verified bool           `json:"verified,omitempty"`
	Mismatch *load.Mismatch `json:"mismatch,omitempty"`
}

// Method is a way to bring a table up to date.
type Method string

// The methods, from the cheapest. Each falls back on the next.
const (
	Follow  Method = "log"
	Compare Method = "compare"
	Copy    Method = "copy"
)

// Slot is a mirror's replication slot, with the bytes of log that it keeps on the server.
type Slot struct {
	Name string `json:"name"`
	Held int64  `json:"held_bytes"`
}

// RefreshCommand is how a hint names a full refresh.
const RefreshCommand = "`loader mirror --full-refresh` and this run's other options"

// Failures returns the tables whose load failed or has no known outcome.
func (r Report) Failures() []TableReport {
	return slices.DeleteFunc(slices.Clone(r.Tables), func(t TableReport) bool { return t.Error == nil })
}

// conclude gives the report its status. stopped is the error that ended the run early, if one did.
func (r *Report) conclude(stopped error, dryRun bool) {
	var differing []string
	changed := false
	for _, t := range r.Tables {
		if changed = changed || t.Status == load.Committed; t.Error == nil {
			r.Rows = r.Rows.Plus(t.Rows)
		}
		if t.Mismatch != nil {
			differing = append(differing, t.Table+" ("+describe(*t.Mismatch)+")")
		}
	}
	failures := r.Failures()
	switch {
	case len(differing) > 0:
		r.Status, r.Error = Differs, fault.New(fault.Refused, "--verify found tables that differ from their source: %s", strings.Join(differing, "; ")).
			WithHint("copy them again with "+RefreshCommand)
	case stopped != nil && changed && load.StatusOf(stopped) == load.Failed && len(failures) == 0:
		// "Failed" would say that nothing has changed.
		r.Status, r.Error = load.Unknown, fault.New(fault.OutcomeUnknown, "the tables are loaded, but the run did not end: %w", load.Explain(stopped)).WithHint("run it again")
	case stopped != nil:
		r.Status, r.Error = load.StatusOf(stopped), load.Explain(stopped)
	case len(failures) > 0:
		first := failures[max(slices.IndexFunc(failures, func(t TableReport) bool { return t.Status == load.Failed }), 0)]
		r.Status, r.Error = first.Status, fault.New(first.Error.Code, "%d of %d tables failed, such as %s: %s", len(failures), len(r.Tables), first.Table, first.Error.Message).
			WithHint("%s", first.Error.Hint)
	case dryRun:
		r.Status = load.DryRun
	case changed:
		r.Status = load.Committed
	case r.Status == "":
		r.Status = load.NoChanges
	}
}

func describe(m load.Mismatch) string {
	switch {
	case len(m.Columns) > 0:
		return "it has yet to get a change: " + m.Columns[0].String()
	case m.Rows == 0:
		return "it has no key to name the rows by"
	case m.Rows == 1:
		return "the row with " + m.Keys[0]
	default:
		return fmt.Sprintf("%d rows, first those with %s", m.Rows, strings.Join(m.Keys, ", "))
	}
}
