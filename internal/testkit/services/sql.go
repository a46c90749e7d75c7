package services

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Connect returns a connection to a PostgreSQL database, which is closed when the test ends.
func Connect(t testing.TB, databaseURL string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Query runs a statement on a connection of its own, and spells each row like `1, "text", NULL`.
func Query(t testing.TB, databaseURL, statement string) []string {
	t.Helper()
	conn := Connect(t, databaseURL)
	defer conn.Close(t.Context())
	result, err := conn.Query(t.Context(), statement)
	check(t, err)
	lines, err := pgx.CollectRows(result, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i] = fmt.Sprintf("%#v", value); value == nil {
				texts[i] = "NULL"
			}
		}
		return strings.Join(texts, ", "), err
	})
	check(t, err)
	return lines
}
