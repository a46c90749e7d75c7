package postgres_test

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestASequenceIsAdvancedPastTheLoadedIDs(t *testing.T) {
	t.Parallel()
	h := newHarness(t, "")
	const identity = "CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY %s, v text);"
	const partitioned = "CREATE TABLE %s (id serial, v text) PARTITION BY RANGE (id); CREATE TABLE %s PARTITION OF %[1]s DEFAULT"
	for _, c := range []struct{ setUp, ids, next string }{
		{fmt.Sprintf(identity, ""), "1", "2"},
		{fmt.Sprintf(identity, ""), "2 7 1", "8"},
		{fmt.Sprintf(identity, ""), "-5 0", "1"},
		{fmt.Sprintf(identity, ""), "9000000000", "9000000001"},
		{fmt.Sprintf(identity, "") + "SELECT setval('t_id_seq', 50)", "7", "51"},
		{fmt.Sprintf(identity, "(START 50)"), "7", "50"},
		{fmt.Sprintf(identity, "(START 3 INCREMENT 10)"), "25", "33"},
		{fmt.Sprintf(identity, "(START 3 INCREMENT 10)"), "33", "43"},
		{fmt.Sprintf(identity, "(START 3 INCREMENT 10)"), "90000005", "90000013"},
		{fmt.Sprintf(identity, "(INCREMENT -2)"), "-4 -1 9", "-5"},
		{fmt.Sprintf(identity, "(INCREMENT -2)"), "-9000001", "-9000003"},
		{fmt.Sprintf(identity, "(MINVALUE -9223372036854775808 START -9223372036854775808)"), "9223372036854775806", "9223372036854775807"},
		{fmt.Sprintf(identity, "(CACHE 20)"), "25", "41"},
		{"CREATE TABLE t (id smallserial, v text)", "32766", "32767"},
		{`CREATE SEQUENCE "a'b"; CREATE TABLE t (id numeric(12) DEFAULT nextval('"a''b"'), v text); ALTER SEQUENCE "a'b" OWNED BY t.id`, "12", "13"},
		{"CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'), v text)", "12", "1"},
		{fmt.Sprintf(partitioned, "t", "other"), "5", "6"},
		{fmt.Sprintf(partitioned, "other", "t"), "5", "6"},
	} {
		for _, operation := range []commit.Operation{commit.Append, commit.Upsert, commit.Overwrite} {
			h.exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public;" + c.setUp)
			s, lines := h.begin(operation, "public.t", ""), strings.Fields(strings.ReplaceAll(c.ids+" ", " ", "|x "))
			want := commit.Counts{Inserted: int64(len(lines))}
			if operation == commit.Upsert {
				lines, want.Deletes = append(lines, "del 30000|~"), 1
				s.key("id")
			}
			s.write(lines...).commits(want)
			h.exec("INSERT INTO t (v) VALUES ('own')")
			h.holds("(SELECT id FROM t WHERE v = 'own')", "("+c.next+")")
		}
	}
}

func TestTheSequencesOfPartitionsAndChildrenAreAdvanced(t *testing.T) {
	t.Parallel()
	h := newHarness(t, "")
	const owned = `; CREATE SEQUENCE sa OWNED BY a.id; CREATE SEQUENCE sb START 100 MAXVALUE 199 OWNED BY b.id`
	for setUp, next := range map[string]string{
		`CREATE TABLE t (id int, v text) PARTITION BY RANGE (id); CREATE TABLE a PARTITION OF t FOR VALUES FROM (0) TO (100);
			CREATE TABLE b PARTITION OF t DEFAULT`: "(8,151)",
		`CREATE TABLE t (id int, v text) PARTITION BY LIST (upper(v)); CREATE TABLE m PARTITION OF t FOR VALUES IN ('X%') PARTITION BY HASH (id);
			CREATE TABLE a PARTITION OF m FOR VALUES WITH (MODULUS 1, REMAINDER 0); CREATE TABLE b PARTITION OF t FOR VALUES IN ('none');
			CREATE TABLE c PARTITION OF t DEFAULT`: "(6,100)",
		`CREATE TABLE t (id int, v text) PARTITION BY LIST (v); CREATE TABLE a PARTITION OF t DEFAULT;
			CREATE TABLE b PARTITION OF t FOR VALUES IN ('z')`: "(8,151)",
		`CREATE TABLE t (id int, v text); CREATE TABLE a () INHERITS (t); CREATE TABLE b () INHERITS (a)`: "(151,151)",
	} {
		for _, operation := range []commit.Operation{commit.Append, commit.Upsert, commit.Overwrite} {
			h.exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public;" + setUp + owned)
			s := h.begin(operation, "public.t", "")
			if operation == commit.Upsert {
				s.key("id")
			}
			s.write("5|x%", "7|y", "150|z").commits(commit.Counts{Inserted: 3})
			h.holds("(SELECT nextval('sa') AS a, nextval('sb') AS b)", next)
		}
	}
	// Where a default picks the partition, any of the ids may be in it.
	h.exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE t (id int, v text DEFAULT 'z') PARTITION BY LIST (v);
		CREATE TABLE a PARTITION OF t DEFAULT; CREATE TABLE b PARTITION OF t FOR VALUES IN ('z')` + owned)
	h.begin(commit.Append, "public.t", "").write("150|?").commits(commit.Counts{Inserted: 1})
	h.holds("(SELECT nextval('sb'))", "(151)")
}

func TestALoadThatFailsMovesNoSequence(t *testing.T) {
	t.Parallel()
	h := newHarness(t, `CREATE TABLE t (id serial, small smallserial, v text UNIQUE DEFERRABLE)`)
	h.begin(commit.Append, "public.t", "").write("5|5|a", "6|6|a").fails(fault.Refused, "t_v_key")
	h.begin(commit.Append, "public.t", "").write("5|32767|a").fails(fault.Refused, "t_small_seq would run out", "--keep-sequences")
	kept := h.begin(commit.Append, "public.t", "").write("5|32767|a")
	kept.options.KeepSequences = true
	kept.commits(commit.Counts{Inserted: 1})
	h.exec("INSERT INTO t (v) VALUES ('b')")
	h.holds("t", "(5,32767,a)", "(1,1,b)")
}

func TestTheGrantForASequenceIsNamed(t *testing.T) {
	t.Parallel()
	role := "Loader " + uuid.NewString()
	owner := newHarness(t, fmt.Sprintf(`CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY, v text); CREATE ROLE %[1]q LOGIN PASSWORD 'p';
		GRANT ALL ON t TO %[1]q; DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %%I TO %[1]q', current_database()); END $$`, role))
	address, err := url.Parse(owner.url)
	testkit.Check(owner, err)
	address.User = url.UserPassword(role, "p")
	h := harnessAt(t, address.String(), "")

	h.begin(commit.Append, "public.t", "").write("?|a").commits(commit.Counts{Inserted: 1})
	job := h.begin(commit.Append, "public.t", "").write("7|b").submit()
	_, previewed := commit.Preview(t.Context(), job, commit.Options{})
	_, failure := h.run(job)
	if failure == nil || !errors.Is(previewed, fault.Denied) || !strings.Contains(failure.Hint, "--keep-sequences") {
		t.Fatalf("got %v, with the preview %v", failure, previewed)
	}
	// To see that nothing needs moving takes less.
	owner.exec(fmt.Sprintf("GRANT USAGE ON SEQUENCE t_id_seq TO %q", role))
	h.begin(commit.Append, "public.t", "").write("0|z").commits(commit.Counts{Inserted: 1})
	h.begin(commit.Append, "public.t", "").write("7|b").fails(fault.Denied, "GRANT")

	owner.exec(regexp.MustCompile(`GRANT [^;]*`).FindString(failure.Hint))
	h.begin(commit.Append, "public.t", "").write("7|b").commits(commit.Counts{Inserted: 1})
	h.exec("INSERT INTO t (v) VALUES ('c')")
	h.holds("t", "(0,z)", "(1,a)", "(7,b)", "(8,c)")
}

func TestASequenceNeverGoesBackUnderItsOtherUsers(t *testing.T) {
	t.Parallel()
	h := newHarness(t, `CREATE TABLE t (id bigserial)`)
	var stop atomic.Bool
	var drawn atomic.Int64
	var drawing sync.WaitGroup
	defer drawing.Wait()
	defer stop.Store(true)
	application := h.connect()
	drawing.Go(func() {
		for !stop.Load() {
			var ids []int64
			if err := application.QueryRow(t.Context(), "SELECT array_agg(nextval('t_id_seq')) FROM generate_series(1, 200)").Scan(&ids); err != nil {
				t.Error(err)
				return
			}
			for _, id := range ids {
				if before := drawn.Swap(id); id <= before {
					t.Errorf("the application drew %d after %d", id, before)
					return
				}
			}
		}
	})
	// The application passes these ids at about the time of their commit.
	for round := range int64(30) {
		h.begin(commit.Append, "public.t", "").write(fmt.Sprint(drawn.Load() + round*round*200)).commits(commit.Counts{Inserted: 1})
	}
	h.holds("(SELECT max(id) < nextval('t_id_seq') FROM t)", "(t)")
}
