package postgres

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// maxIdentifier is the length in bytes to which the server would silently cut a name.
const maxIdentifier = 63

type tableName struct{ namespace, name string }

// parseName reads SCHEMA.TABLE.
func parseName(text string) (tableName, error) {
	parts := pgclient.SplitName(text)
	if len(parts) != 2 {
		return tableName{}, fault.New(fault.Usage, "%q is not the name of a table", text).WithHint("write SCHEMA.TABLE, such as public.orders")
	}
	return tableName{namespace: parts[0], name: parts[1]}, cmp.Or(checkIdentifier(parts[0]), checkIdentifier(parts[1]))
}

func (n tableName) sql() string { return pgx.Identifier{n.namespace, n.name}.Sanitize() }

// String gives the form that parseName reads.
func (n tableName) String() string {
	parts := []string{n.namespace, n.name}
	for i, part := range parts {
		if strings.Contains(part, ".") || strings.HasPrefix(part, `"`) {
			parts[i] = quote(part)
		}
	}
	return strings.Join(parts, ".")
}

func checkIdentifier(name string) error {
	if len(name) > maxIdentifier {
		return fault.New(fault.Limit, "the name %q is longer than PostgreSQL's limit of %d bytes", name, maxIdentifier).
			WithHint("choose a shorter one; for a column, with --rename")
	}
	if strings.ContainsRune(name, 0) {
		return fault.New(fault.Usage, "the name %q holds a NUL", name)
	}
	return nil
}

func checkColumnNames(columns schema.Schema) error {
	if len(columns) > pgcopy.MaxColumns {
		return fault.New(fault.Limit, "%d columns are more than PostgreSQL's limit of %d", len(columns), pgcopy.MaxColumns)
	}
	for _, field := range columns {
		if slices.Contains([]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}, field.Name) {
			return fault.New(fault.SchemaMismatch, "PostgreSQL keeps the column name %q for itself", field.Name).WithHint("give it another with --rename")
		}
		if err := checkIdentifier(field.Name); err != nil {
			return err
		}
	}
	return nil
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// join builds a list in SQL.
func join[T any](items []T, separator string, each func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = each(item)
	}
	return strings.Join(parts, separator)
}
