package postgres_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

const hashKey = "a key for tests"

// hashing replaces each #text# in the scripts by its hash.
func hashing(scripts map[string]string) map[string]string {
	for name, script := range scripts {
		scripts[name] = regexp.MustCompile(`#[^#]*#`).ReplaceAllStringFunc(script, func(text string) string {
			mac := hmac.New(sha256.New, []byte(hashKey))
			mac.Write([]byte(strings.Trim(text, "#")))
			return fmt.Sprintf(`"%x"`, mac.Sum(nil))
		})
	}
	return scripts
}

func TestWithheldColumns(t *testing.T) {
	playAll(t, hashing(map[string]string{
		"both: an excluded column stays so over renames, swaps and a restore": `
			sql CREATE TABLE t (id int PRIMARY KEY, password text, note text); INSERT INTO t VALUES (1, 'secret', 'n')
			COPY --exclude pasword => stops & matches no column
			COPY --exclude *pass* => committed
			COPY EVOLVE --exclude pasword => stops & matches no column
			sql ALTER TABLE t RENAME password TO pw; ALTER TABLE t ADD password text DEFAULT 'secret', ADD extra int
			COPY EVOLVE --exclude *pass* => committed & pw was called password
			columns id int, note string, extra int
			sql ALTER TABLE t RENAME password TO pw2; ALTER TABLE t RENAME pw TO x; ALTER TABLE t RENAME note TO pw; ALTER TABLE t RENAME x TO note
			COPY EVOLVE --exclude *pass* => committed
			columns id int, pw string, extra int
			sql ALTER TABLE t ADD passport int; CREATE TABLE u AS TABLE t; DROP TABLE t; ALTER TABLE u RENAME TO t
			COPY EVOLVE --exclude *pass* => committed
			rows 1,"n",null`,
		"a column that is made again under another name is not added": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, secret text, a text); INSERT INTO t VALUES (1, 1, 's', 'a')
			UPSERT --exclude secret => committed
			sql ALTER TABLE t DROP secret, ADD other text DEFAULT 's'; ALTER TABLE t RENAME a TO b; INSERT INTO t VALUES (2, 2, 'b')
			UPSERT EVOLVE --exclude secret => committed read 1 & no new column is added & other
			columns id int, at int, b string
			UPSERT EVOLVE --exclude secret => no_changes
			COPY EVOLVE --exclude secret --where other <> '' => committed read 2
			columns id int, at int, b string
			UPSERT EVOLVE => committed read 2
			rows 1,1,"a","s" 2,2,"b","s"`,
		"a load without rows remembers a rename": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, pw text, pw_at int); INSERT INTO t VALUES (1, 1, 's')
			UPSERT --exclude pw* => committed
			sql ALTER TABLE t RENAME pw TO cred
			UPSERT --exclude pw* => committed read 0
			UPSERT --exclude pw* => no_changes
			sql CREATE TABLE u AS TABLE t; DROP TABLE t; ALTER TABLE u RENAME TO t
			COPY EVOLVE --exclude pw* => stays excluded
			rows 1,1`,
		"a view's column that is renamed by making it again": `
			sql CREATE TABLE u (id int, secret text); INSERT INTO u VALUES (1, 's'); CREATE VIEW t AS TABLE u
			COPY --exclude secret => committed
			sql DROP VIEW t; CREATE VIEW t AS SELECT id, secret AS other FROM u
			COPY EVOLVE --exclude secret => committed & no new column is added
			--query SELECT id, secret AS s FROM u --mode overwrite --exclude s => committed
			--query SELECT id, secret AS z FROM u --mode overwrite EVOLVE --exclude s => committed & z was called s
			rows 1`,
		"both: a hashed key is renamed, and a new column takes its name": `
			sql CREATE TABLE t (id text PRIMARY KEY, at int, mail text); INSERT INTO t VALUES ('a', 1, 'm'), ('b', 1, NULL)
			UPSERT --hash id --hash mail --lookback 5 => committed read 2
			UPSERT --hash id --hash mail --lookback 5 => no_changes
			sql ALTER TABLE t RENAME id TO code; ALTER TABLE t RENAME mail TO old; UPDATE t SET old = 'n' WHERE code = 'b'
			UPSERT EVOLVE --hash id --hash mail --lookback 5 => committed read 1
			sql ALTER TABLE t ADD mail text DEFAULT 'o'; DELETE FROM t WHERE code = 'a'
			UPSERT EVOLVE --hash id --hash mail --lookback 5 => committed read 1
			sql ALTER TABLE t RENAME mail TO older; UPDATE t SET at = 2
			UPSERT EVOLVE --hash id --hash mail --lookback 5 => committed read 1
			columns code string, at int, old string, older string
			rows #a#,1,#m#,null #b#,2,#n#,#o#`,
		"both: a hashed number keeps its hash when its type changes": `
			sql CREATE TABLE t (id numeric PRIMARY KEY, at int); INSERT INTO t VALUES (1.50, 1), (100, 1)
			UPSERT --hash id => committed read 2
			sql ALTER TABLE t ALTER id TYPE numeric(9, 3); INSERT INTO t VALUES (7, 2)
			UPSERT --hash id => committed read 3
			sql ALTER TABLE t ALTER id TYPE numeric(9, 2) USING id + 1
			UPSERT --hash id => stops & changed or replaced the key
			UPSERT --hash id --mode overwrite EVOLVE --where at = 2 => committed read 1
			rows #8#,2
			sql ALTER TABLE t ALTER id TYPE float8
			UPSERT --hash id --mode overwrite EVOLVE --where at = 2 => committed read 1
			rows #8#,2`,
		"the text that is hashed": `
			sql CREATE TABLE t (b bytea, m money, z timestamptz, d date, r tstzrange); INSERT INTO t VALUES ('\xff00', 1000.5, '2020-01-01 01:00+01', 'infinity')
			COPY --hash b --hash m --hash z --hash d --hash r => stops & --exclude
			COPY --hash b --hash m --hash z --hash d --exclude r => committed
			rows #/wA=#,#1000.5#,#2020-01-01T00:00:00Z#,#infinity#`,
		"selected and tested columns work under their old names": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, a text, kind text); INSERT INTO t VALUES (1, 1, 'a', 'x'), (2, 2, 'b', 'y')
			APPEND --select id,at,a --where kind = 'x' => committed read 1
			sql ALTER TABLE t RENAME a TO b; ALTER TABLE t RENAME kind TO sort; INSERT INTO t VALUES (3, 3, 'c', 'x'), (4, 4, 'd', 'y')
			APPEND EVOLVE --select id,at,a --where kind = 'x' => committed read 1
			sql INSERT INTO t VALUES (5, 5, 'e', 'x')
			APPEND --select id,at,a --where sort='x' => committed read 1
			rows 1,1,"a" 3,3,"c" 5,5,"e"`,
		"a tested and excluded column hands its name on": `
			sql CREATE TABLE t (id int, secret text); INSERT INTO t VALUES (1, 's')
			COPY --exclude secret --where secret is not null => committed
			sql ALTER TABLE t RENAME secret TO old; ALTER TABLE t ADD secret text DEFAULT 't'
			COPY EVOLVE --exclude secret --where secret is not null => stops & write "old"
			COPY EVOLVE --exclude secret --where old is not null => committed
			COPY EVOLVE --exclude secret --where secret is not null => committed
			rows 1`,
		"both: a condition does not move to the column that takes its name": `
			sql CREATE TABLE t (id int, state text); INSERT INTO t VALUES (1, 'ok'), (2, 'private')
			COPY --where state = 'ok' => committed
			sql ALTER TABLE t RENAME state TO shown
			COPY EVOLVE --where state = 'ok' => committed read 1
			sql ALTER TABLE t ADD state text DEFAULT 'ok'
			COPY EVOLVE --where state = 'ok' => stops & write "shown"
			COPY EVOLVE --where shown = 'ok' => committed read 1
			COPY --where state = 'ok' => committed read 2
			COPY --where state = 'ok' => committed read 2
			sql ALTER TABLE t RENAME state TO third
			COPY EVOLVE --where state = 'ok' => stops & write "third"
			COPY EVOLVE --where third = 'ok' => committed read 2
			sql ALTER TABLE t DROP third, ADD third text DEFAULT 'ok'
			COPY --where third = 'ok' => committed read 2 & has taken its name`,
		"both: a check's column that is left out swaps its name": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, a int, b int); INSERT INTO t VALUES (1, 1, 1, 0)
			APPEND --select id,at --check a > 0 => committed
			sql ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b
			APPEND --select id,at --check a > 0 => stops & write "b"
			APPEND --select id,at --check b > 0 => read 0
			APPEND --select id,at --check a > 0 => read 0`,
		"both: a column that is not selected takes a selected name": `
			sql CREATE TABLE t (id int, name text, legal text); INSERT INTO t VALUES (1, 'nick', 'secret')
			COPY --select id,name => committed
			sql ALTER TABLE t RENAME name TO nick; ALTER TABLE t RENAME legal TO name
			COPY EVOLVE --select id,name => stops & --exclude legal
			COPY EVOLVE --select id,name --exclude legal => committed
			COPY EVOLVE --select id,name --exclude legal => committed
			rows 1,"nick"`,
		"a column that is not selected is renamed into a pattern": `
			sql CREATE TABLE t (gone int, at int PRIMARY KEY, pub_a text, b text); INSERT INTO t VALUES (0, 1, 'a', 'b')
			APPEND --select gone,at,pub_* => committed
			sql ALTER TABLE t ADD c text DEFAULT 'c', ADD d text DEFAULT 'd'
			APPEND --select at,pub_* => read 0
			sql ALTER TABLE t RENAME c TO pub_c; ALTER TABLE t RENAME b TO e
			APPEND EVOLVE --select at,pub_* => stops & add c to --select
			COPY EVOLVE --select at,pub_*,c,e => committed
			COPY EVOLVE --select at,pub_*,e => committed
			rows null,1,"a","b","c"`,
		"a withheld column is no cursor": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int); INSERT INTO t VALUES (1, 1)
			APPEND --exclude at => stops & cannot be the cursor & not in --exclude
			APPEND --select id --where at > 0 => stops & cannot be the cursor & name it in --select
			APPEND --hash at => stops & cannot be the cursor & --mode overwrite
			APPEND --select id,at => committed
			COPY --exclude at => committed & no longer follows its cursor
			rows 1,null`,
		"an excluded primary key identifies no row": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, code text); INSERT INTO t VALUES (1, 1, 'a')
			APPEND --exclude id => stops & --key
			APPEND --exclude id --where id > 0 => stops & --key
			APPEND --exclude id --key id => stops & left out
			APPEND --exclude id --key code => committed
			sql INSERT INTO t VALUES (2, 1, 'b')
			APPEND --exclude id --key code => committed read 1
			rows 1,"a" 1,"b"`,
		"the primary key gains a column that is not selected": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int); INSERT INTO t VALUES (1, 1)
			UPSERT --select id,at => committed
			sql ALTER TABLE t ADD shop int DEFAULT 1, DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, shop)
			UPSERT --select id,at => stops & has gained column "shop"`,
		"a wider choice fills the old rows": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int, a text); INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')
			UPSERT --select id,at --check a <> '' => committed
			UPSERT EVOLVE --select id,at --check a <> '' => no_changes
			UPSERT EVOLVE --check a <> '' => committed read 2
			sql UPDATE t SET at = 3 WHERE id = 2; INSERT INTO t VALUES (3, 4, 'c')
			UPSERT --exclude a --check a <> '' => committed read 2
			rows 1,1,"a" 2,3,null 3,4,null
			UPSERT => committed read 3
			rows 1,1,"a" 2,3,"b" 3,4,"c"`,
		"a hint keeps the cursor's value": `
			sql CREATE TABLE t (id int PRIMARY KEY, at date, secret text); INSERT INTO t VALUES (1, '2020-01-01')
			UPSERT --exclude secret => committed
			sql ALTER TABLE t ALTER id TYPE int USING id + 1
			UPSERT --exclude secret => stops & {"value": "2020-01-01"}`,
		"added columns are not dropped ones": `
			sql CREATE TABLE t (id int PRIMARY KEY, at int); INSERT INTO t VALUES (1, 1)
			UPSERT --add shop=a --key shop => committed
			UPSERT --add shop=a --key shop => no_changes
			sql ALTER TABLE t ADD n int DEFAULT 7
			UPSERT EVOLVE --add shop=a --key shop => committed read 1
			rows 1,1,"a",7`,
		"paths and patterns that leave nothing": `
			sql CREATE TABLE t (id int, doc jsonb); INSERT INTO t VALUES (1, '{"password": 1}')
			COPY --exclude doc.password => stops & whole column
			COPY --select idd => stops & matches no column
			COPY --exclude * => stops & no column
			COPY --exclude doc --flatten true => committed
			rows 1`,
	}))
}

func TestColumnGrantsSuffice(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id serial PRIMARY KEY, n numeric, kind text, secret text) PARTITION BY HASH (id);
		CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO t (n, kind, secret) SELECT i, 'k' || i % 2, 's' FROM generate_series(1, 3000) i; CREATE VIEW v AS TABLE t; CREATE TABLE other ()`)
	role := r.readAsGuest("other")
	r.exec("GRANT SELECT (id, n, kind) ON t, v TO " + role)
	const flags = "--source-table t --cursor id --mode upsert --key id --select id,n --where kind = 'k0'"
	r.fails("--source-table t", fault.Denied, "permission denied")
	r.fails("--source-table v --exclude kind", fault.Denied, "add --exclude secret, or have the owner run: GRANT SELECT (secret) ON public.v TO "+role)
	r.fails("--source-table t --exclude secret --where secret = ''", fault.Denied, "GRANT SELECT (secret) ON public.t")
	r.loads("--source-table v --mode overwrite --exclude secret,kind", 3000)
	r.loads("--source-table t --cursor id --mode overwrite --select id,n --where kind = 'k0'", 1500)
	r.exec(`INSERT INTO t (n, kind) VALUES (0, 'k0'), (0, 'k1')`)
	r.loads(flags, 2)
	r.loads(flags, 0)
	r.exec(`DROP VIEW v; ALTER TABLE t ALTER n TYPE numeric(9, 0)`)
	r.loads(flags, 1501)
	r.mirrors(`SELECT id || ',' || n FROM t WHERE kind = 'k0'`)

	r.exec(`INSERT INTO t VALUES (-6, 0, 'k0')`)
	r.fails(flags, fault.BadInput, "below the checkpoint")

	stream := testkit.Must(load.CreateStream(t.Context(), r.client, options.Of(t, "table="+table, "mode=overwrite", "writers=1")))
	given := options.Of(t, "source-table=t", "select=id,n", "where=kind = 'k1' and id < 4")
	testkit.Check(t, load.WriteSlot(t.Context(), r.client, stream, 0, load.Options{Sources: []string{r.url}, Given: given}, &load.Observer{}))
	report := load.Commit(t.Context(), stream, options.Of(t), &load.Observer{})
	testkit.Equal(t, "the rows that the slot has read", report.Rows.Read, 2)
	r.holds("1,1", "3,3")

}

// Without a grant on the table the lock comes after the snapshot, which must then be taken again.
func TestColumnGrantsWaitForAMigration(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int, a text, secret text); INSERT INTO t VALUES (1, 'a', 's'); CREATE TABLE other ()`)
	r.exec("GRANT SELECT (id, a, secret) ON t TO " + r.readAsGuest("other"))
	const flags = "--source-table t --mode overwrite --exclude secret --evolve true"
	r.loads(flags, 1)
	for _, migration := range []string{
		`ALTER TABLE t ALTER id TYPE bigint`,
		`ALTER TABLE t RENAME a TO b; ALTER TABLE t RENAME secret TO a`,
	} {
		run, done := r.session("BEGIN; "+migration), make(chan load.Report, 1)
		go func() { done <- r.load(flags) }()
		for waits := false; !waits && len(done) == 0; time.Sleep(5 * time.Millisecond) {
			testkit.Check(t, r.db.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted)`).Scan(&waits))
		}
		run("COMMIT")
		testkit.Check(t, (<-done).Err())
		r.holds(`1,"a"`)
	}
}

func TestNothingKeepsAWithheldValue(t *testing.T) {
	const marked = "7431977"
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, at int, secret text, day date);
		INSERT INTO t VALUES (`+marked+`, 1, 'x`+marked+`', 'infinity'); CREATE VIEW v AS SELECT at, secret, secret::int AS n FROM t;
		CREATE FUNCTION f(text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE 'bad %', $1 USING ERRCODE = '53000'; END $$`)
	const flags = "--source-table t --cursor at --hash id --exclude secret --check secret <> ''"
	for flags, want := range map[string]string{
		flags:                               "row with at=1",
		"--source-table v --exclude secret": "22P02",
		"--query SELECT secret, f(secret) FROM t --hash secret": "53000",
	} {
		if said := fmt.Sprint(r.load(flags).Error); strings.Contains(said, marked) || !strings.Contains(said, want) {
			t.Errorf("%s: %s", flags, said)
		}
	}
	r.exec(`INSERT INTO t VALUES (1` + marked + `, 1, 'y` + marked + `', NULL)`)
	r.loads(flags+" --max-bad-rows 1 --rejects "+filepath.Join(r.lake, "rejects"), 2)
	r.loads(flags, 0)
	testkit.Check(t, filepath.WalkDir(r.lake, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), marked) {
			t.Errorf("%s has the value", path)
		}
		return err
	}))

	// The window's list is packed, so what shows that it is keyed is that it depends on more than the rows.
	lists := map[string]bool{}
	for _, hashed := range []string{"id", "secret"} {
		r.open(engine.Config{Lake: t.TempDir()})
		r.loads("--source-table t --cursor at --exclude day --hash "+hashed, 2)
		_, list, _ := strings.Cut(string(testkit.Must(r.client.TableState(t.Context(), table, "public.t")).Checkpoint.Log[0]), "\n")
		lists[list] = true
	}
	testkit.Equal(t, "the different lists", len(lists), 2)
}
