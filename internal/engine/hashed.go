package engine

import (
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// withHashed returns a stream's columns with marks on just those fields that its writers will hash.
func withHashed(columns schema.Schema, options StreamOptions) (schema.Schema, error) {
	if options.Resolved && options.Hashes {
		return columns, nil
	}
	columns = columns.Clone()
	columns.Walk(func(_ string, field *schema.Field) { field.Origin.Hashed = "" })
	if options.MarkHashed == nil {
		return columns, nil
	}
	return columns, options.MarkHashed(columns)
}

// checkStaysHashed refuses columns in which a hashed field of the table has lost its mark or its type. It may be gone.
func checkStaysHashed(table *commit.Table, columns schema.Schema) (err error) {
	wanted := map[int]*schema.Field{}
	columns.Walk(func(_ string, field *schema.Field) { wanted[field.ID] = field })
	table.Schema.Walk(func(path string, field *schema.Field) {
		switch now := wanted[field.ID]; {
		case err != nil, now == nil, commit.FirstHashed(schema.Schema{*field}) == "":
		case now.Type.Kind != field.Type.Kind || now.Native != field.Native:
			err = fault.New(fault.SchemaMismatch, "column %q holds hashes, so it cannot get another type", path).
				WithHint("leave it as it is, or drop it with: %s", shell.Join("loader", "table", "alter", table.Name, "--drop-column", path))
		case now.Origin.Hashed == "" && field.Origin.Hashed != "":
			err = fault.New(fault.SchemaMismatch, "column %q of table %s is hashed, and this stream would store clear text in it", path, table.Name).
				WithHint("use a load or a stream with --hash %s, and the table's key in LAKELOAD_HASH_KEY; writers in Go cannot hash, but lake.Load can", shell.Join(path))
		case now.Origin.Hashed != field.Origin.Hashed:
			err = fault.New(fault.SchemaMismatch, "column %q of table %s was hashed under another key than the one in LAKELOAD_HASH_KEY", path, table.Name).
				WithHint("set the table's key; to change the key, load the whole source into a new table")
		}
	})
	return err
}

// CheckUnshaped refuses a writer whose rows go straight into a slot, if the stream's rows are to be shaped or checked on their way.
func (s *Stream) CheckUnshaped() error {
	for _, o := range option.Of(option.Read) {
		if o.Is(option.Shapes) && s.def.Defaults.Has(o.Name) || o.Name == "hash" && commit.FirstHashed(s.def.Spec.Schema) != "" {
			return fault.New(fault.Usage, "stream %s was created with the option %s, which a writer in Go would bypass", s.id, o.Name).
				WithHint("fill its slots with `loader stream write` or over HTTP, or create a stream without it")
		}
	}
	return nil
}
