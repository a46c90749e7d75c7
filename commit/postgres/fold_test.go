package postgres_test

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
)

func TestKeptColumnsGetTheirDefaultsOnlyInNewRows(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int, n int GENERATED ALWAYS AS IDENTITY, tier text NOT NULL DEFAULT 'std', doc json DEFAULT '1', tags int[]);
		INSERT INTO t (id, tier, doc, tags) VALUES (1, 'gold', '7', NULL), (2, 'gold', '7', NULL), (3, 'gold', '7', '{1}')`)
	keeping := func() *stream {
		s := h.begin(commit.Upsert, "public.t", "").key("id")
		s.spec.Kept = []int{s.column("n"), s.column("tier"), s.column("doc"), s.column("tags")}
		return s
	}
	keeping().write("1|_|_|~|_", "2|_|tin|_|_", "del 3|_|_|_|_", "4|_|tin|_|_").write("2|_|_|8|_", "3|_|_|9|_", "4|_|_|_|_").
		commits(commit.Counts{Inserted: 1, Updated: 3, Superseded: 3})
	h.holds("t", "(1,1,gold,,)", "(2,2,tin,8,)", "(3,3,std,9,)", "(4,4,tin,1,)")
	keeping().write("4|_|_|2|_", "5|_|_|~|_").commits(commit.Counts{Inserted: 1, Updated: 1})
	h.holds("(SELECT * FROM t WHERE id > 3)", "(4,4,tin,2,)", "(5,5,std,,)")
}

func TestNullKeysMatchOnlyNull(t *testing.T) {
	h := newHarness(t, `CREATE DOMAIN code AS varchar(3) COLLATE "C"; CREATE TABLE t (a code, b numeric, v text);
		INSERT INTO t VALUES (NULL, NULL, 'old'), ('', NULL, 'old'), (NULL, 0, 'old'), ('', 0, 'old'), ('x', NULL, 'old'), ('x', NULL, 'old')`)
	matching := func() *stream {
		s := h.begin(commit.Upsert, "public.t", "").key("a").key("b")
		s.spec.NullKeys = true
		return s
	}
	matching().write("~|~|first", "~|~|last", "|~|voided", "tomb |~|~", "~|0.0|new", "y|~|new").
		commits(commit.Counts{Inserted: 1, Updated: 2, Deletes: 1, Superseded: 2, Deleted: 1})
	h.holds("t", "(,,last)", "(,0,new)", `("",0,old)`, "(x,,old)", "(x,,old)", "(y,,new)")
	matching().write("x|~|new").fails(fault.Refused, `a="x", b=null`)
}
