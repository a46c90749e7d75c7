package iceberg

import (
	"strconv"

	"github.com/lakeload/lakeload/internal/data/datafile"
)

// measure is something that a snapshot's summary counts.
type measure int

const (
	dataFiles measure = iota
	records
	deleteFiles
	positionDeleteFiles
	equalityDeleteFiles
	positionDeletes
	equalityDeletes
	filesSize
	measures
)

// summaryKeys are the specification's names for what a commit added, what it removed, and the table's total.
var summaryKeys = [measures]struct{ added, removed, total string }{
	dataFiles:           {"added-data-files", "deleted-data-files", "total-data-files"},
	records:             {"added-records", "deleted-records", "total-records"},
	deleteFiles:         {"added-delete-files", "removed-delete-files", "total-delete-files"},
	positionDeleteFiles: {"added-position-delete-files", "removed-position-delete-files", ""},
	equalityDeleteFiles: {"added-equality-delete-files", "removed-equality-delete-files", ""},
	positionDeletes:     {"added-position-deletes", "removed-position-deletes", "total-position-deletes"},
	equalityDeletes:     {"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes"},
	filesSize:           {"added-files-size", "removed-files-size", "total-files-size"},
}

const summaryOperation = "operation"

// totals measures some files.
type totals [measures]int64

func (t *totals) add(file *datafile.File) {
	switch file.Content {
	case datafile.Data:
		t.addAll(totals{dataFiles: 1, records: file.Rows})
	case datafile.PositionDeletes:
		t.addAll(totals{deleteFiles: 1, positionDeleteFiles: 1, positionDeletes: file.Rows})
	case datafile.EqualityDeletes:
		t.addAll(totals{deleteFiles: 1, equalityDeleteFiles: 1, equalityDeletes: file.Rows})
	}
	t[filesSize] += file.Size
}

func (t *totals) addAll(other totals) {
	for i, count := range other {
		t[i] += count
	}
}

func (t *totals) files() int { return int(t[dataFiles] + t[deleteFiles]) }

// summarize leaves out a total that the parent lacks, and keeps an operation that is set already.
func (d *draft) summarize() {
	summary := d.snapshot.Summary
	for i, keys := range summaryKeys {
		if d.added[i] > 0 {
			summary[keys.added] = strconv.FormatInt(d.added[i], 10)
		}
		if d.removed[i] > 0 {
			summary[keys.removed] = strconv.FormatInt(d.removed[i], 10)
		}
		var before int64
		if d.parent != nil {
			before = d.parent.Count(keys.total)
		}
		if after := before + d.added[i] - d.removed[i]; keys.total != "" && before >= 0 && after >= 0 {
			summary[keys.total] = strconv.FormatInt(after, 10)
		}
	}
	summary["engine-name"] = "lakeload"
	switch {
	case summary[summaryOperation] != "":
	case d.removed.files() == 0 && d.added[deleteFiles] == 0:
		summary[summaryOperation] = "append"
	case d.added[dataFiles] == 0:
		summary[summaryOperation] = "delete"
	default:
		summary[summaryOperation] = "overwrite"
	}
}
