//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// searchFor lists the files in the site's folder, but for its inputs, that hold a text: plain, in hex or base64, or packed.
const searchFor = `
	import base64, fastavro, gzip, pathlib
	mark = args[1].encode()
	forms = [mark, mark.hex().encode()] + [base64.b64encode(b"x" * n + mark)[4:-4] for n in range(3)]
	for path in sorted(pathlib.Path(args[0]).rglob("*")):
		if not path.is_file() or "in" in path.relative_to(args[0]).parts:
			continue
		content = path.read_bytes()
		if content.startswith(b"PAR1"):
			content += repr(pq.read_table(path).to_pylist()).encode()
		elif content.startswith(b"Obj\x01"):
			content += repr(list(fastavro.reader(path.open("rb")))).encode()
		elif content.startswith(b"\x1f\x8b"):
			content = gzip.decompress(content)
		if any(form in content for form in forms):
			print(path.name)`

func TestAWithheldValueIsWrittenNowhere(t *testing.T) {
	t.Parallel()
	// Each process fails the test if it prints the secret.
	const mark = secret + "-marked"
	s, database := onLake(t), services.Postgres(t)
	marked := func(name string, lines ...string) string {
		return s.file("in/"+name, strings.ReplaceAll(strings.Join(lines, "\n"), "§", mark))
	}
	pyiceberg.Run(t, `
		table = pa.table({"id": ["1", "2", "x"], "mail": [args[1]] * 3, "password": [args[1]] * 3, "n": [1, -1, 1]})
		import os; os.makedirs(args[0] + "/in"); pq.write_table(table, args[0] + "/in/rows.parquet")`, s.folder, mark)
	services.Query(t, database, "create table users (mail text primary key, password text, id text, n int, version serial)")
	services.Query(t, database, strings.ReplaceAll("insert into users values ('§', '§', '1', 1), ('§2', '§', '2', -1), ('§3', '§', 'x', 1)", "§", mark))
	sources := map[string]string{
		"csv": marked("rows.csv", "id,mail,password,n", "1,§,§,1", "2,§,§,-1", "§,§,§,1", "4,§,§,1,§", "5,§,§,1") + " --incremental",
		"json": marked("rows.jsonl", `{"id":1,"mail":"§","password":"§","n":1}`, `{"id":2,"mail":"§","password":{"a":"§"},"n":-1}`,
			`{"id":3,"mail":"§","password":§}`, `["§"]`),
		"parquet":  "in/rows.parquet",
		"postgres": database + " --source-table users --cursor version --lookback 100 --type version=long",
	}
	load := func(table, words string, more ...string) *process {
		p := s.command(slices.Concat([]string{"load", "--table", table, "--hash", "mail", "--exclude", "password", "--check", "n > 0", "--type", "id=long"}, strings.Fields(words), more)...)
		p.Env = append(p.Env, "LAKELOAD_HASH_KEY="+mark)
		return p
	}
	for name, words := range sources {
		words += " --mode upsert --key mail --missing null"
		load("a."+name, words).exits(1)
		load("a."+name, words, "--dry-run").exits(1)
		load("a."+name, words, "--max-bad-rows", "9", "--rejects", name+".jsonl", "--where", "password is not null").succeeds()
		rejects := string(testkit.ReadFile(t, s.folder+"/"+name+".jsonl"))
		if !strings.Contains(rejects, `\"n\":-1`) || !strings.Contains(rejects, `"shaped":true`) || !strings.Contains(rejects, "n > 0") {
			t.Errorf("the rejects of %s lack the shaped row: %s", name, rejects)
		}
	}
	for name, lines := range map[string][]string{
		"headless.csv": {"1,§,§,1", "2,§,§,1"},
		"preamble.csv": {"key: §", "", "id,mail,password,n", "1,§,§,1"},
		"quote.csv":    {"id,mail,password,n", `1,"§,§,1`, "2,§,§,1"},
		"latin.csv":    {"id,mail,password,n", "1,§,§\xe9,1"},
		"cut.json":     {`[{"id":1,"mail":"§","password":"§`},
	} {
		load("b.new", marked(name, lines...)).wait()
		load("a.csv", "in/rows.parquet in/"+name, "--max-bad-rows", "2", "--evolve", "--on-bad-file", "skip", "--label", name).wait()
	}
	testkit.Equal(t, "the files that hold it", pyiceberg.Run(t, searchFor, s.folder, mark), "")

	s.load("in/rows.parquet")
	if pyiceberg.Run(t, searchFor, s.folder, mark) == "" {
		t.Error("the search misses a value that was loaded")
	}
}

func TestAConditionCannotLookIntoADocument(t *testing.T) {
	t.Parallel()
	s := onPostgres(t)
	s.file("a.jsonl", `{"id":1,"u":{"n":5,"pin":"`+secret+`"}}`, `{"id":2,"u":{"n":-5}}`)
	s.loading("a.jsonl --where u.n>0").exits(1, "--flatten")
	s.load("a.jsonl --where u.n>0 --flatten --exclude u.pin")
	s.wantRows("1, 5")
}

func TestASharedStreamShapesEverySlot(t *testing.T) {
	t.Parallel()
	for _, s := range []*site{onLake(t), onPostgres(t)} {
		run := func(key, words string) *process {
			p := s.run(words + " --table " + s.table + " --label night")
			p.Env = append(p.Env, "LAKELOAD_HASH_KEY="+key)
			return p
		}
		s.file("a.csv", "id,mail,pin", "1,x,"+secret, "2,x,"+secret)
		s.file("b.csv", "id,mail,pin", "3,,"+secret)
		s.command("table", "create", s.table, "--schema", "id long, mail string").succeeds()
		const create = "stream create --writers 2 --evolve --hash mail --exclude pin --where id<>2 --add site=eu --load-time-column at"
		run("k", create).succeeds()
		run("other", "stream write a.csv --slot 0").exits(1, "another key")
		run("k", "stream write a.csv --slot 0").succeeds()
		run("k", "stream write b.csv --slot 1 --add site=us").succeeds()
		run("k", "stream commit").succeeds(`"filtered":1`)
		run("k", create).succeeds()

		got := s.rows()
		_, stamp, _ := strings.Cut(got[0], `"eu"`)
		// The digest is that of: printf x | openssl dgst -sha256 -hmac k
		testkit.Equal(t, "the rows", strings.Join(got, " / "), `1, "c38edc8815c8489f64738978f44008f8596345545f0baa68ef6fcf5c53e57189", "eu"`+stamp+` / 3, NULL, "us"`+stamp)
	}
}
