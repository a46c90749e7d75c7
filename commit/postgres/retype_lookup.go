package postgres

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// lookUp returns the call of a temporary function that finds a converted value by the hash of the stored one.
// The values go by way of a file, since a connection cannot copy in and out at once.
func (r *retyping) lookUp(ctx context.Context, b *binding, stored string) (string, error) {
	hash := func(value string) string { return "sha256(convert_to(format('%s', " + value + "), 'UTF8'))" }
	spool, err := disk.CreateTemp(r.tempDir, "lakeload-retype-*")
	if err != nil {
		return "", errSpool(err)
	}
	defer spool.Close()
	var encoder pgcopy.Encoder
	encoder.Add(schema.Of(schema.Binary), pgcopy.TypeFor(schema.Of(schema.Binary)))
	encoder.Add(b.field.Type, b.wire())
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriterSize(spool, chunkSize)
	_, _ = out.WriteString(pgcopy.Header)
	err = r.convert(ctx, b, stored, hash(stored), schema.Of(schema.Binary), func(converted, hashes *rows.Column) error {
		for row := range converted.Len {
			encoded, err := encoder.AppendRow(out.AvailableBuffer(), []*rows.Column{hashes, converted}, row)
			if err != nil {
				return fault.New(fault.SchemaMismatch, "%w", err).At(r.table.place(b.found.Name)).WithHint(hintKeepType)
			}
			_, _ = out.Write(encoded)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	_, _ = out.WriteString(pgcopy.Trailer)
	if err := out.Flush(); err != nil {
		return "", errSpool(err)
	}
	name := "pg_temp.lakeload_converted_" + b.alias()
	if _, err := r.tx.Exec(ctx, "CREATE TEMP TABLE "+name+" (hash bytea, value "+b.wire().Declared+") ON COMMIT DROP"); err != nil {
		return "", err
	}
	if _, err := pgclient.CopyFrom(ctx, r.tx.Conn().PgConn(), io.NewSectionReader(spool, 0, 1<<62), "COPY "+name+" FROM STDIN (FORMAT binary)"); err != nil {
		return "", err
	}
	// With few distinct values the planner would rather scan, from the start for each row.
	function := name + "_of"
	_, err = r.tx.Exec(ctx, fmt.Sprintf(`CREATE INDEX ON %s (hash);
		CREATE FUNCTION %s(%s) RETURNS %s LANGUAGE sql STABLE STRICT SET enable_seqscan = off SET enable_bitmapscan = off AS %s`,
		name, function, b.found.Type.Declared, b.wire().Declared, pgclient.Literal("SELECT value FROM "+name+" WHERE hash = "+hash("$1")+" LIMIT 1")))
	r.cleanUp += "DROP FUNCTION " + function + ";"
	return function + "(" + stored + ")::" + b.column.Type.Declared, err
}

func errSpool(err error) error {
	return fault.New(fault.Unavailable, "cannot keep the converted values in a temporary file: %w", err).WithHint("make room in --temp-dir")
}
