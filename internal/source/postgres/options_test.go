package postgres_test

import (
	"testing"

	"github.com/lakeload/lakeload/internal/source/postgres"
)

func TestOnlyLayoutLeavesAQueryTheSame(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"SELECT a\n\tFROM t;", "SELECT a FROM t"}:                    true,
		{"SELECT 'it''s  so'  FROM t", "SELECT 'it''s  so'\nFROM t"}:  true,
		{"SELECT 'a  b'", "SELECT 'a b'"}:                             false,
		{`SELECT "a  b"`, `SELECT "a b"`}:                             false,
		{"SELECT $$a  b$$", "SELECT $$a b$$"}:                         false,
		{`SELECT E'\'  b'`, `SELECT E'\' b'`}:                         false,
		{"SELECT /* ' */ 'a  b'", "SELECT /* ' */ 'a b'"}:             false,
		{"SELECT -- it's\n'a  b'", "SELECT -- it's\n'a b'"}:           false,
		{"SELECT 1 -- all\nWHERE paid", "SELECT 1 -- all WHERE paid"}: false,
	} {
		if got := (postgres.Options{Query: pair[0]}).Relation() == (postgres.Options{Query: pair[1]}).Relation(); got != same {
			t.Errorf("%q and %q: the same is %v", pair[0], pair[1], got)
		}
	}
}
