package engine

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// bindMissing decides, for each column that an UPSERT changes, what a put that lacks it does.
// It first adds to the update columns those that --evolve brought.
func bindMissing(spec *commit.Spec, options StreamOptions) {
	if !spec.Upserts() {
		return
	}
	listed := strings.ToLower(strings.Join(slices.Sorted(slices.Values(options.UpdateColumns)), ","))
	for i := range spec.Schema {
		field, missing := &spec.Schema[i], options.Missing
		if field.ID == spec.OrderBy || field.ID == spec.SoftDelete || slices.Contains(spec.Keys, field.ID) {
			continue
		}
		_, supplied := field.Origin.Sources[options.Supplier]
		if missing == "" && supplied {
			missing = "null"
		}
		if !spec.Updates(field.ID) {
			if !options.Evolve || !joinsUpdateColumns(spec, field, listed) {
				continue
			}
			spec.UpdateColumns = append(spec.UpdateColumns, field.ID)
			// The user never asked for this column, and with another list it may be another job's.
			if missing == "" || !supplied && field.Origin.UpdatedWith != listed {
				missing = "keep"
			}
		}
		switch {
		case missing == "keep", missing == "null" && slices.Contains(options.Dropped, field.Name):
			spec.Kept = append(spec.Kept, field.ID)
		case missing == "null":
			spec.Nulled = append(spec.Nulled, field.ID)
		}
	}
}

// joinsUpdateColumns reports whether a column came after a list of update columns was written, and records it if it is new.
func joinsUpdateColumns(spec *commit.Spec, field *schema.Field, listed string) bool {
	if !spec.Create && spec.Table.Schema.IndexOfID(field.ID) < 0 {
		field.Origin.UpdatedWith = listed
	}
	return field.Origin.UpdatedWith != ""
}
