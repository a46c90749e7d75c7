package format_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

// choosing takes rules like "exclude a.b", and "flatten".
func choosing(request source.Request, words ...string) source.Request {
	var rules []schema.Rule
	request.Types = map[string]schema.Type{}
	for _, word := range words {
		if use, text, isRule := strings.Cut(word, " "); isRule {
			if rules = append(rules, schema.Rule{Use: schema.Use(use), Text: text}); use == "hash" {
				request.Types[text] = schema.Of(schema.String)
			}
		}
	}
	request.Choice = schema.NewChoice(rules, slices.Contains(words, "flatten"), nil).Against(request.Known, request.Mapping)
	return request
}

const chosenFiles = `
import datetime, decimal, fastavro, pyarrow.feather, uuid
def record(name, /, **fields):
    return ["null", {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}]
def save(name, table, avro=None, rows=None):
    pyarrow.feather.write_feather(table, f"{args[0]}/{name}.arrow")
    if avro:
        pq.write_table(table, f"{args[0]}/{name}.parquet", compression="none")
        with open(f"{args[0]}/{name}.avro", "wb") as out:
            fastavro.writer(out, avro[1], rows or table.to_pylist())
text = ["null", "string"]
save("nested", pa.Table.from_pylist([
    {"id": 1, "actor": {"pw": "s1", "name": "Ann", "geo": {"lat": 1.5, "lon": 2.5}}, "items": [{"pw": "s2", "n": 3}, None], "actor_pw": "x"},
    {"id": 2, "actor": {"pw": "s3", "name": None, "geo": None}, "items": None, "actor_pw": "y"},
    {"id": 3, "actor": None, "items": [], "actor_pw": "z"}]),
    record("r", id="long", actor=record("a", pw=text, name=text, geo=record("g", lat="double", lon="double")),
           items=["null", {"type": "array", "items": record("i", pw=text, n="long")}], actor_pw=text))
one = {"n": 7, "day": datetime.date(2026, 1, 2), "price": decimal.Decimal("1.50"), "raw": b"\xff\x00", "in": {"raw": b"a"}, "id": "0a0a0a0a-0000-0000-0000-00000000000b"}
save("typed", pa.Table.from_pylist([one]).set_column(5, "id", pa.array([uuid.UUID(one["id"]).bytes], pa.uuid())),
    record("r", n="long", day={"type": "int", "logicalType": "date"}, price={"type": "bytes", "logicalType": "decimal", "precision": 3, "scale": 2},
           raw="bytes", **{"in": record("i", raw="bytes")}, id={"type": "string", "logicalType": "uuid"}), [one | {"id": one["id"].upper()}])
numbers = {"a": (7.0, pa.float64(), "double"), "b": (1e15, pa.float64(), "double"), "c": (1e-7, pa.float32(), "float"), "d": (-0.0, pa.float64(), "double")}
for name, digits in ("e", 12), ("f", 50):
    numbers[name] = decimal.Decimal("70.00"), (pa.decimal256 if digits > 38 else pa.decimal128)(digits, 2), {"type": "bytes", "logicalType": "decimal", "precision": digits, "scale": 2}
numbers["g"] = "7.0", pa.string(), "string"
numbers["h"] = [{"n": 7.0}], pa.list_(pa.struct({"n": pa.float64()})), {"type": "array", "items": record("h", n="double")}
save("numbers", pa.table({n: pa.array([v], t) for n, (v, t, _) in numbers.items()}), record("r", **{n: t for n, (_, _, t) in numbers.items()}))
save("bad", pa.table({"id": [1], "at": pa.array([1001], pa.timestamp("ns")), "text": ["QQQQ"], "actor": [{"name": "Ann", "pw": "QQQQ"}]}),
    record("r", id="long", at={"type": "long", "logicalType": "timestamp-nanos"}, text="string", actor=record("a", name=text, pw=text)),
    [{"id": 1, "at": 1001, "text": "QQQQ", "actor": {"name": "Ann", "pw": "QQQQ"}}])
save("odd", pa.table({"id": [1], "took": [datetime.timedelta(1)], "in": [{"took": datetime.timedelta(1), "n": 2}]}))
with open(f"{args[0]}/union.avro", "wb") as out:
    fastavro.writer(out, record("r", v=["null", "long", "string", record("p", x="long", pw="string")[1]])[1], [{"v": v} for v in (None, 1, "s", {"x": 2, "pw": "s"})])
chunks = pq.read_metadata(f"{args[0]}/nested.parquet").row_group(0)
with open(f"{args[0]}/chunks.json", "w") as out:
    json.dump({c.path_in_schema: [c.dictionary_page_offset, c.total_compressed_size] for c in map(chunks.column, range(chunks.num_columns))}, out)
`

func TestTheChoiceOfTypedFields(t *testing.T) {
	folder := t.TempDir()
	pyiceberg.Run(t, chosenFiles, folder)
	content := func(name string) []byte { return testkit.ReadFile(t, filepath.Join(folder, name)) }
	file := func(name string) format.File { return inMemory(name, content(name)) }
	for ending := range formats {
		t.Run(ending, func(t *testing.T) {
			nested := file("nested" + ending)
			load(t, choosing(newTable, "exclude *pw", "exclude actor.geo.lon"), nested).expect(t,
				"id long, actor struct<name string, geo struct<lat double>>, items list<struct<n long>>",
				`1, ("Ann", (1.5)), [(3), NULL]`, "2, (NULL, NULL), NULL", "3, NULL, []")
			load(t, choosing(newTable, "flatten", "exclude actor.pw", "exclude items.pw"), nested).expect(t,
				"id long, actor_name string, actor_geo_lat double, actor_geo_lon double, items list<struct<n long>>",
				`1, "Ann", 1.5, 2.5, [(3), NULL]`, "2, NULL, NULL, NULL, NULL", "3, NULL, NULL, NULL, []")

			refused(t, fault.SchemaMismatch, "--rename actor.pw=actor_pw_2", choosing(newTable, "flatten"), nested)
			renaming := newTable
			renaming.Naming.Renames = map[string]string{"actor.pw": "actor_pw_2"}
			load(t, choosing(renaming, "flatten", "select *pw*"), nested).expect(t, "actor_pw_2 string, actor_pw string", `"s1", "x"`, `"s3", "y"`, `NULL, "z"`)

			documents := source.Request{Known: schema.Schema{schema.Field{Name: "actor"}.AsDocument()}}
			load(t, choosing(documents, "select actor.name"), nested).expect(t, "", `"{\"name\":\"Ann\"}"`, `"{\"name\":null}"`, "NULL")

			load(t, choosing(newTable, "select n"), nested, file("typed"+ending)).expect(t, "n long", "NULL", "NULL", "NULL", "7")
			load(t, choosing(newTable, "hash n", "hash day", "hash price", "hash raw", "hash in.raw", "hash id"), file("typed"+ending)).
				expect(t, "", `"7", "2026-01-02", "1.5", "/wA=", ("YQ=="), "0a0a0a0a-0000-0000-0000-00000000000b"`)
			load(t, choosing(newTable, "hash a", "hash b", "hash c", "hash d", "hash e", "hash f", "hash g", "hash h.n"), file("numbers"+ending)).
				expect(t, "", `"7", "1000000000000000", "0.0000001", "0", "70", "70", "7.0", [("7")]`)
		})
	}
	t.Run("values that would be bad rows", func(t *testing.T) {
		for _, name := range []string{"bad.parquet", "bad.avro"} {
			bad := inMemory(name, bytes.ReplaceAll(content(name), []byte("QQQQ"), []byte("\xff\xff\xff\xff")))
			load(t, choosing(newTable, "select id", "select actor.name"), bad).expect(t, "", `1, ("Ann")`)
		}
		load(t, choosing(newTable, "select id"), file("bad.arrow")).expect(t, "", "1")
	})
	t.Run("types that no table holds", func(t *testing.T) {
		refused(t, fault.Unsupported, `"in.took"`, choosing(newTable, "exclude took"), file("odd.arrow"))
		load(t, choosing(newTable, "exclude *took"), file("odd.arrow")).expect(t, "id long, in struct<n long>", "1, (2)")
	})
	t.Run("the members of a union", func(t *testing.T) {
		load(t, choosing(newTable, "select v.p.x"), file("union.avro")).expect(t, "v struct<p struct<x long>>", "NULL", "(NULL)", "(NULL)", "((2))")
		load(t, choosing(newTable, "flatten", "exclude v.string", "exclude v.p.pw"), file("union.avro")).
			expect(t, "v_long long, v_p_x long", "NULL, NULL", "1, NULL", "NULL, NULL", "NULL, 2")
	})
	t.Run("damaged pages", func(t *testing.T) {
		var chunks map[string][2]int
		testkit.Check(t, json.Unmarshal(content("chunks.json"), &chunks))
		data := content("nested.parquet")
		for path, chunk := range chunks {
			if path != "actor.name" && path != "items.list.element.n" {
				copy(data[chunk[0]:], bytes.Repeat([]byte{0xff}, chunk[1]))
			}
		}
		damaged := inMemory("damaged.parquet", data)
		refused(t, fault.BadInput, "damaged", choosing(newTable, "select actor"), damaged)
		load(t, choosing(newTable, "select actor.name", "select items.n"), damaged).expect(t, "", `("Ann"), [(3), NULL]`, "(NULL), NULL", "NULL, []")
		load(t, choosing(into("n long"), "select n"), damaged).expect(t, "", "NULL", "NULL", "NULL")
	})
}
