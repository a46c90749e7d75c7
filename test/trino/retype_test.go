package trino

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// retyping makes a stream give the table's columns other types.
func (s *site) retyping(options engine.StreamOptions, columns string) engine.StreamOptions {
	options.Schema, options.Resolved = testkit.Must(s.TableState(s.t.Context(), s.table, "")).Table.Schema.Clone(), true
	for _, column := range testkit.Must(schema.Parse(columns)) {
		options.Schema[options.Schema.Index(column.Name)].Type = column.Type
	}
	return options
}

func TestTrinoReadsAndJoinsRetypedColumns(t *testing.T) {
	s := newSite(t)
	s.create(randomrows.MustSchema("id long, zip long, note string"), "zip")
	s.load(appending, "1,12345,NULL", "2,7,NULL")
	s.load(s.retyping(upsert(commit.MergeOnRead), "id string, zip string"), "2,01234,NULL")
	// This leaves the files as they are, so Trino joins.
	s.load(s.retyping(upsert(commit.MergeOnRead), "note long"), "02,7,9")
	s.wantRows("1,12345,NULL", "2,01234,NULL", "02,7,9")
	randomrows.EqualLines(t, s.query("select id from TABLE_NAME where zip = '12345' and note is null or note = 9"), []string{"02", "1"})
}
