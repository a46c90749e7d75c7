package condition

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

var everyColumn = append(randomrows.EveryScalar(),
	randomrows.MustSchema("other string, yes boolean, point struct<x double not null, label string, inner struct<n int>>, tags list<string>")...)

// author writes random conditions about some rows.
type author struct {
	*randomrows.Generator
	columns schema.Schema
	batch   *rows.Batch
	paths   []string
	values  map[string]*rows.Column
}

func newAuthor(seed uint64, n int) *author {
	a := &author{Generator: randomrows.New(seed), columns: everyColumn.Clone(), values: map[string]*rows.Column{}}
	a.columns.Walk(func(_ string, field *schema.Field) { field.ID = 0 })
	a.columns, a.NoZeroByte = a.columns.AssignIDs(0), true
	a.batch = a.Extremes(a.columns)
	randomrows.AppendBatch(a.batch, a.Batch(a.columns, n))
	a.columns.Walk(func(path string, field *schema.Field) {
		if at := positions(a.columns, field); at != nil {
			a.paths, a.values[path] = append(a.paths, path), a.batch.Columns[at[0]].Inner(at[1:])
		}
	})
	return a
}

func (a *author) oneOf(choices ...string) string { return choices[a.IntN(len(choices))] }

// Where DuckDB spells a thing in its own way, a condition has both spellings: \x01 ours \x02 theirs \x03.
func either(ours, theirs string) string { return "\x01" + ours + "\x02" + theirs + "\x03" }

func spelling(both string, side int) string {
	parts := strings.Split(both, "\x01")
	for i, part := range parts[1:] {
		choice, rest, _ := strings.Cut(part, "\x03")
		parts[i+1] = strings.Split(choice, "\x02")[side] + rest
	}
	return strings.Join(parts, "")
}

func (a *author) condition(depth int) string {
	switch choice := a.IntN(6); {
	case depth == 0 || choice < 2:
		return a.predicate()
	case choice == 2:
		return a.oneOf("not ", "NOT ") + a.condition(depth-1)
	case choice == 3:
		return "(" + a.condition(depth-1) + ")"
	default:
		return a.condition(depth-1) + a.oneOf(" and ", " or ") + a.condition(depth-1)
	}
}

func (a *author) predicate() string {
	path := a.oneOf(a.paths...)
	column, name := a.values[path], `"`+strings.ReplaceAll(path, ".", `"."`)+`"`
	kind, op, not := column.Type.Kind, a.oneOf(" = ", " != ", " <> ", " < ", " <= ", " > ", " >= "), a.oneOf("", " not")
	switch choice := a.IntN(10); {
	case kind.Nested() || choice == 0:
		return name + " is" + not + " null"
	case choice == 1:
		return name + not + " in (" + a.literal(column) + ", " + a.literal(column) + "," + a.literal(column) + ")"
	case choice == 2:
		return name + not + " between " + a.literal(column) + " and " + a.literal(column)
	case choice == 3:
		return a.literal(column) + op + name
	case choice < 6:
		other := a.oneOf(slices.DeleteFunc(slices.Clone(a.paths), func(p string) bool { return family(a.values[p].Type.Kind) != family(kind) })...)
		if isFloat(column) || isFloat(a.values[other]) {
			return either(name+op+other, asDouble(name, column)+op+asDouble(`"`+strings.ReplaceAll(other, ".", `"."`)+`"`, a.values[other]))
		}
		return name + op + `"` + strings.ReplaceAll(other, ".", `"."`) + `"`
	case choice < 9 && kind == schema.String:
		return name + not + " like " + a.pattern(column)
	case choice == 6 && kind == schema.Boolean:
		return name
	default:
		return name + op + a.literal(column)
	}
}

// asDouble is needed since DuckDB would compare a whole number with a float as floats, and rounds a decimal twice.
func asDouble(name string, column *rows.Column) string {
	if isFloat(column) {
		return name + "::double"
	}
	return name + "::varchar::double"
}

func (a *author) value(column *rows.Column) (*rows.Column, int) {
	if row := a.IntN(column.Len); !column.IsNull(row) && a.IntN(5) > 0 {
		return column, row
	}
	return a.Column(schema.Field{Type: column.Type, Required: true}, 1), 0
}

func (a *author) literal(column *rows.Column) string {
	from, row := a.value(column)
	text := string(scalar.AppendText(nil, from, row))
	switch kind := column.Type.Kind; {
	case kind == schema.Boolean:
		return text
	case isFloat(column) && strings.ContainsAny(text, "NI"):
		return literalOf(text)
	case isFloat(column):
		return either(text, literalOf(text))
	case family(kind) == schema.Decimal && a.IntN(3) == 0 && !strings.Contains(text, "."):
		return text + a.oneOf(".5", ".0", "0")
	case family(kind) == schema.Decimal:
		return text
	case family(kind) == schema.Binary:
		digits := hex.EncodeToString(from.Bytes(row))
		return either(`'\x`+digits+"'", "unhex('"+digits+"')")
	case (kind == schema.Timestamp || kind == schema.Timestamptz) && a.IntN(4) == 0:
		return a.oneOf("", "date ") + literalOf(text[:10])
	case kind == schema.UUID:
		return literalOf(text) + either("", "::uuid")
	default:
		return literalOf(text)
	}
}

func (a *author) pattern(column *rows.Column) string {
	from, row := a.value(column)
	letters, pattern := []rune(string(from.Bytes(row))), a.oneOf("", "", "%")
	for i := 0; i < min(len(letters), 30); i++ {
		switch a.IntN(8) {
		case 0:
			pattern += "_"
		case 1:
			pattern, i = pattern+"%", i+a.IntN(8)-1
		default:
			pattern += string(letters[i])
		}
	}
	return literalOf(pattern + a.oneOf("", "%", "%_"))
}

func spell(truths []Truth) (text string) {
	for _, truth := range truths {
		text += string("FNT"[truth])
	}
	return text
}

func TestDuckDBAgrees(t *testing.T) {
	const judge = `
		import duckdb
		db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
		db.register("data", data)
		db.execute("set timezone = 'UTC'; create table t as select * replace (uid::uuid as uid) from data")
		for condition in args[0]:
			try:
				print("".join({False: "F", None: "N", True: "T"}[row[0]] for row in db.execute(f"select {condition} from t").fetchall()))
			except duckdb.ConversionException:
				print("overflow")`
	for seed := range uint64(2) {
		a, overflows := newAuthor(seed, 60), 0
		var ours, theirs []string
		for range 350 {
			both := a.condition(a.IntN(4))
			ours, theirs = append(ours, spelling(both, 0)), append(theirs, spelling(both, 1))
		}
		script := pyiceberg.Script{Code: judge, Args: []any{theirs}, Data: &pyiceberg.Table{Schema: a.columns, Rows: a.batch}}
		verdicts := strings.Fields(script.Run(t))
		testkit.Equal(t, "the number of verdicts", len(verdicts), len(ours))
		for i, want := range verdicts {
			if got := spell(mustBind(t, a.columns, ours[i]).Eval(a.batch)); want == "overflow" {
				overflows++
			} else if got != want {
				t.Fatalf("seed %d: %.500s\n got %s\nwant %s", seed, ours[i], got, want)
			}
		}
		if overflows > len(ours)/20 {
			t.Fatalf("seed %d: DuckDB could not judge %d conditions", seed, overflows)
		}
	}
}

// DuckDB gives up past 38 digits, and reads 1e3 as a double.
func TestNumbersCompareAsFractionsDo(t *testing.T) {
	g := randomrows.New(1)
	exact := func(text string) *big.Rat {
		value, _ := new(big.Rat).SetString(text)
		return value
	}
	for range 60 {
		var columns schema.Schema
		for len(columns) < 2 {
			if found := g.Type(0); found.Kind == schema.Int || found.Kind == schema.Long || found.Kind == schema.Decimal {
				columns = append(columns, schema.Field{Name: string("ab"[len(columns)]), Type: found, Required: true})
			}
		}
		batch := g.Extremes(columns)
		randomrows.AppendBatch(batch, g.Batch(columns, 10))
		at := func(column, row int) string { return string(scalar.AppendText(nil, batch.Columns[column], row)) }
		some := at(g.IntN(2), g.IntN(batch.Len))
		if g.IntN(3) == 0 {
			numerals := rows.NewColumn(schema.Of(schema.String))
			for row := range batch.Len {
				numerals.AppendBytes([]byte(at(0, row)))
			}
			columns[0].Type, columns[0].Native, batch.Columns[0] = numerals.Type, "numeric", numerals
		}
		for _, right := range []string{"b", some, fmt.Sprintf("%se%d", some, g.IntN(7)-3), "-1e400", "1e400", "1e-400"} {
			for op, results := range outcomesOf {
				for row, got := range mustBind(t, columns, "a"+string(op)+right).Eval(batch) {
					other := right
					if right == "b" {
						other = at(1, row)
					}
					if got != results[1+exact(at(0, row)).Cmp(exact(other))] {
						t.Fatalf("%s: %s %s %s is %v", columns, at(0, row), op, other, got)
					}
				}
			}
		}
	}
}

func TestAnExcludedFileHasNoRowForWhichTheTestIsTrue(t *testing.T) {
	a, folder := newAuthor(3, 60), t.TempDir()
	var batches []*rows.Batch
	var files []*datafile.Live
	for from := 0; from < a.batch.Len; {
		batch := &rows.Batch{Len: min(1+a.IntN(4), a.batch.Len-from)}
		for _, column := range a.batch.Columns {
			batch.Columns = append(batch.Columns, column.Slice(from, from+batch.Len))
		}
		out := writer.NewFiles(writer.FilesConfig{Storage: staging.New(staging.Options{}), Prefix: fmt.Sprint(folder, "/", from), Schema: a.columns})
		testkit.Check(t, out.Write(t.Context(), batch))
		whole := testkit.Must(out.Finish(t.Context()))[0]
		// Other writers leave out any of the statistics, and one row is a partition by all its columns.
		sparse := datafile.Live{File: whole, Constants: map[int][]byte{}}
		sparse.Columns = slices.Clone(whole.Columns)
		for i := range sparse.Columns {
			s := &sparse.Columns[i]
			*[]*int64{&s.Nulls, &s.NaNs, &s.Values}[a.IntN(3)], *[]*[]byte{&s.Lower, &s.Upper}[a.IntN(2)] = -1, nil
		}
		for i, field := range a.columns {
			if batch.Len == 1 && !field.Type.Kind.Nested() {
				sparse.Constants[field.ID] = batch.Columns[i].Single(0)
			}
		}
		batches, files, from = append(batches, batch, batch), append(files, &datafile.Live{File: whole}, &sparse), from+batch.Len
	}
	needless, excluded := 0, 0
	for range 1000 {
		text := spelling(a.condition(a.IntN(3)), 0)
		test := mustBind(t, a.columns, text)
		for i, file := range files {
			switch needed := slices.Contains(test.Eval(batches[i]), True); {
			case needed && test.Excludes(file):
				t.Fatalf("%.500s excludes %+v with the rows %.2000s", text, file, randomrows.Lines(batches[i]))
			case test.Excludes(file):
				excluded++
			case !needed:
				needless++
			}
		}
	}
	if excluded < needless {
		t.Errorf("%d files were excluded, and %d read in vain", excluded, needless)
	}
}
