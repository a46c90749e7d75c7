package load

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// namesLake loads texts as files.
type namesLake struct {
	t      *testing.T
	client *engine.Client
}

func newNamesLake(t *testing.T, database string) namesLake {
	client := testkit.Must(engine.Open(engine.Config{Lake: filepath.Join(t.TempDir(), "lake"), Database: database}))
	t.Cleanup(func() { _ = client.Close() })
	return namesLake{t, client}
}

func (l namesLake) load(table string, contents []string, given ...string) error {
	folder := l.t.TempDir()
	for i, content := range contents {
		testkit.WriteFile(l.t, folder, fmt.Sprint(i), content)
	}
	return Run(l.t.Context(), l.client, Options{Sources: []string{folder}, Given: options.Of(l.t, append(given, "table=public."+table)...)}, &Observer{}).Err()
}

func (l namesLake) must(table, content string, given ...string) {
	l.t.Helper()
	testkit.Check(l.t, l.load(table, []string{content}, given...))
}

func (l namesLake) show(table string) string {
	columns := testkit.Must(l.client.Table(l.t.Context(), "public."+table)).Schema
	return strings.Join(append([]string{columns.String()}, randomrows.Scan(l.t, l.client, "public."+table, "", randomrows.Lines)...), "; ")
}

// hinted returns the first option of a name that an error's hint gives a value.
func hinted(t *testing.T, err error, name string) string {
	t.Helper()
	found := regexp.MustCompile(`--` + name + ` (?:'([^']*)'|([^A-Z ]\S*))`).FindStringSubmatch(fault.From(err).Hint)
	if found == nil {
		t.Fatalf("no --%s in %v", name, err)
	}
	return name + "=" + found[1] + found[2]
}

// arrowFile has one row of the values.
func arrowFile(columns string, values ...string) string {
	fields, batch := randomrows.MustSchema(columns), &rows.Batch{Len: 1}
	for i, field := range fields {
		batch.Columns = append(batch.Columns, rows.NewColumn(field.Type))
		_ = scalar.Parse(batch.Columns[i], []byte(values[i])) // A mistake shows in the rows.
	}
	var file bytes.Buffer
	record := randomrows.ToArrow(fields, batch)
	w := ipc.NewWriter(&file, ipc.WithSchema(record.Schema()))
	_, _ = w.Write(record), w.Close()
	return file.String()
}

func TestNamesWithOtherSignsShareNoColumnHoweverTheInputIsCut(t *testing.T) {
	t.Parallel()
	iceberg, postgres := newNamesLake(t, ""), newNamesLake(t, services.Postgres(t))
	for i, c := range []struct {
		lake                namesLake
		first, second, want string
	}{
		{postgres, "id,Margin\n1,5000\n", "id,Margin %\n2,12\n", "id long, margin long, margin_2 long; 1, 5000, NULL; 2, NULL, 12"},
		{iceberg, "id,Margin %\n1,12\n", `{"id":2,"margin":5000}`, "id long, margin long, margin_2 long; 1, 12, NULL; 2, NULL, 5000"},
		{iceberg, `{"id":1,"Price ($)":3}`, `{"id":2,"Price (€)":4}`, "id long, price long, price_2 long; 1, 3, NULL; 2, NULL, 4"},
		{iceberg, `{"l":[{"A+":3}]}`, `{"l":[{"A-":4}]}`, "l list<struct<a long, a_2 long>>; [(3, NULL)]; [(NULL, 4)]"},
		{
			iceberg, arrowFile(`o struct<"C#" long>`, `{"C#":3}`), arrowFile(`o struct<"C++" long>`, `{"C++":4}`),
			"o struct<c long, c_2 long>; (3, NULL); (NULL, 4)",
		},
	} {
		l, cut, whole := c.lake, fmt.Sprint("cut", i), fmt.Sprint("whole", i)
		l.must(cut, c.first)
		l.must(cut, c.first, "mode=overwrite")
		err := l.load(cut, []string{c.second}, "evolve")
		testkit.WantError(t, err, fault.SchemaMismatch, "would both be column")
		l.must(cut, c.second, "evolve", hinted(t, err, "rename"))
		testkit.Equal(t, "two loads", l.show(cut), c.want)

		both := []string{c.first, c.second}
		if c.first[0] == '{' {
			both = []string{c.first + "\n" + c.second}
		}
		err = l.load(whole, both)
		testkit.WantError(t, err, fault.SchemaMismatch, "would both be column")
		testkit.Check(t, l.load(whole, both, hinted(t, err, "rename")))
		testkit.Equal(t, "one load", l.show(whole), c.want)
	}
}

func TestADeclaredColumnIsKeptForTheFirstNameThatFillsIt(t *testing.T) {
	t.Parallel()
	for _, l := range []namesLake{newNamesLake(t, ""), newNamesLake(t, services.Postgres(t))} {
		testkit.Must(l.client.CreateTable(t.Context(), "public.t", testkit.Must(schema.Parse("price long")), "", nil))
		found := testkit.Must(l.client.TableState(t.Context(), "public.t", ""))
		claimed := found.Table.Schema.Clone()
		testkit.Check(t, schema.Naming{}.Claim("", claimed, 0, "Price (£)"))
		rival, _, err := l.client.CreateStream(t.Context(), found, engine.StreamOptions{Table: "public.t", Operation: commit.Append, Schema: claimed, Resolved: true})
		testkit.Check(t, err)
		testkit.Check(t, WriteSlot(t.Context(), l.client, rival, 0, Options{Sources: []string{"-"}, Stdin: strings.NewReader("Price (£)\n9\n")}, &Observer{}))
		l.must("t", "Price ($)\n1\n")
		testkit.WantError(t, Commit(t.Context(), rival, option.Set{}, &Observer{}).Err(), fault.SchemaMismatch, "Price ($)")
		testkit.WantError(t, l.load("t", []string{"Price (€)\n2\n"}), fault.SchemaMismatch, `"Price ($)" and "Price (€)"`)
		l.must("t", "Price (€)\n2\n", "rename=Price (€)=price")
		l.must("t", "3\n", "no-header")
		l.must("t", `{"PRICE_$":4}`)
		testkit.Equal(t, "the table", l.show("t"), "price long; 1; 2; 3; 4")
	}
}

func TestATableWithoutRecordsMatchesLoosely(t *testing.T) {
	t.Parallel()
	database := services.Postgres(t)
	services.Query(t, database, "CREATE TABLE t (margin bigint)")
	l := newNamesLake(t, database)
	l.must("t", "Margin\n1\n")
	l.must("t", `{"Margin %":2}`)
	testkit.Equal(t, "the table", l.show("t"), "margin long; 1; 2")
}

func TestNamesInOneLoad(t *testing.T) {
	t.Parallel()
	l := newNamesLake(t, "")
	for i, c := range []struct {
		content string
		given   []string
		want    string
	}{
		{`{"userId":1}` + "\n" + `{"userid":2}`, nil, "user_id long; 1; 2"},
		{`{"a_b":1}` + "\n" + `{"ab":2,"a_b":3}`, nil, "a_b long, ab long; 1, NULL; 3, 2"},
		{`{"C":1}` + "\n" + `{"C#":2}` + "\n" + `{"c":3}`, []string{"names=keep"}, `C long, "C#" long; 1, NULL; 3, NULL; NULL, 2`},
		{`{"O":{"a":1,"b":2}}`, []string{"rename=O.a=O.b", "rename=o.b=a"}, "o struct<b long, a long>; (1, 2)"},
		{`{"l":[{"Old":{"x":1}}]}`, []string{"rename=l.Old=new", "rename=l.element.Old.x=y"}, "l list<struct<new struct<y long>>>; [((1))]"},
		{"o\n\"{\"\"p\"\":1}\"\n", []string{"schema=o struct<q long>", "rename=o.p=q"}, "o struct<q long>; (1)"},
		{"o.p\n1\n", []string{"rename=o.p=q"}, "q long; 1"},
	} {
		table := fmt.Sprint("t", i)
		l.must(table, c.content, c.given...)
		testkit.Equal(t, c.content, l.show(table), c.want)
	}
	languages := []string{`{"C":1}` + "\n" + `{"C#":2}` + "\n" + `{"C++":3}`}
	first := hinted(t, l.load("c", languages), "rename")
	l.must("c", languages[0], first, hinted(t, l.load("c", languages, first), "rename"))
	testkit.Equal(t, "after two hints", l.show("c"), "c long, c_2 long, c_3 long; 1, NULL, NULL; NULL, 2, NULL; NULL, NULL, 3")
	testkit.WantError(t, l.load("typo", []string{`{"o":{"p":1}}`}, "rename=o.x=y"), fault.SchemaMismatch, "matches no column")
}

func TestInputThatSharesNoColumnIsRefused(t *testing.T) {
	t.Parallel()
	const wrong = `{"error":"unauthorized"}`
	l := newNamesLake(t, "")
	l.must("t", "id,x\n1,2\n", "file-column=file")
	before := l.show("t")
	for _, given := range [][]string{{"mode=overwrite"}, {"file-column=file"}, {"mode=upsert", "key=error"}} {
		testkit.WantError(t, l.load("t", []string{wrong}, append(given, "evolve")...), fault.SchemaMismatch, "no column matches")
	}
	testkit.WantError(t, l.load("t", []string{"{}"}, "mode=overwrite"), fault.SchemaMismatch, "no column matches")
	testkit.Equal(t, "the table", l.show("t"), before)

	l.must("t", "other,names\n", "evolve")
	err := l.load("t", []string{wrong}, "mode=overwrite", "evolve")
	l.must("t", wrong, "mode=overwrite", "evolve", hinted(t, err, "schema"))
}
