package syncs

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/settings"
	"github.com/lakeload/lakeload/internal/shell"
	"github.com/lakeload/lakeload/internal/target"
)

// occasion returns the end of a table's label: the scheduled time, the label that was asked for, or else the run's id.
func (e *execution) occasion(result TableResult) string {
	return strings.TrimPrefix(result.Label, labelOf(e.run.Sync, result.Source, ""))
}

// mendKeepsLabels reports whether new labels could load rows twice: those that another entry has appended to the table,
// or this entry's once a labelled command is repeated.
func (e *execution) mendKeepsLabels(result TableResult) bool {
	keeps := e.run.Trigger == byHand && e.occasion(result) != e.run.ID
	for _, entry := range e.sync.Entries {
		keeps = keeps || !result.isFor(entry) && entry.Table == result.Table && entry.operation() == target.Append
	}
	return keeps
}

// mend returns the command that sets a failed table right.
func (e *execution) mend(result TableResult) string {
	words := []string{"loader", "sync", "run", e.sync.Name, "--table", result.Table}
	if e.mendKeepsLabels(result) {
		words = append(words, "--label", e.occasion(result))
	}
	if inDoubt(result.Report) {
		words = []string{"loader", "stream", "commit", result.StreamID}
	}
	if absolute, err := filepath.Abs(e.sync.file); err == nil && e.sync.file != settings.DefaultFile {
		words = append(words, "--config", absolute)
	}
	for pair := range slices.Chunk(e.runner.Settings, 2) {
		if !slices.Contains(words, pair[0]) {
			words = append(words, pair...)
		}
	}
	return shell.Join(words...)
}
