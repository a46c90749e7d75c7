package partition

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

var orders = columnsOf(`id long, region string, ts timestamptz, d date, ts_year int, "odd, name" double, tags list<string>`)

func wantUsage(t *testing.T, input string, err error, want string) {
	t.Helper()
	if !errors.Is(err, fault.Usage) || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got error %v, want one with %q", input, err, want)
	}
}

func TestParseSpec(t *testing.T) {
	spec := testkit.Must(ParseSpec(` years(ts), BUCKET(16, id), Region, truncate(region,4), "odd, name"`, orders))
	want := []Field{
		{1000, 3, "ts_year_2", "year"}, {1001, 1, "id_bucket", "bucket[16]"}, {1002, 2, "region", "identity"},
		{1003, 2, "region_trunc", "truncate[4]"}, {1004, 6, "odd, name", "identity"},
	}
	if !reflect.DeepEqual(spec.Fields, want) {
		t.Errorf("got %v, want %v", spec.Fields, want)
	}
	if again := testkit.Must(ParseSpec(spec.Text(orders), orders)); !reflect.DeepEqual(again, spec) {
		t.Errorf("%s reads back as %v", spec.Text(orders), again)
	}
	for text, want := range map[string]string{
		"nope": `no column "nope"`, "week(ts)": `unknown transform "week"`, "hour(d)": "needs a timestamp", "bucket(id)": "needs a column and a number",
		"bucket(0,id)": "from 1 to", "bucket(4294967297,id)": "from 1 to", "day(ts": `expected ")"`, "id,": "expected a column", "day(ts) x": "unexpected",
		"id,id": "repeats", "day(ts),hour(ts)": "repeats", "tags": "plain type", "tags.element": "no column", `"id`: "never closes",
	} {
		_, err := ParseSpec(text, orders)
		wantUsage(t, text, err, want)
	}
}

func TestDescribeReadsBackAsAFilter(t *testing.T) {
	for _, text := range []string{
		"region=eu,day(ts)=2026-12-24", "year(ts)=1969", "month(d)=1969-02", "hour(ts)=1969-12-31T22", "region=null", "region='null'",
		"region=''", "region='a,b'", "region='it''s'", "region=' x'", "region=a=b", "bucket(16,id)=15,truncate(10,id)=-20",
	} {
		spec, values := testkit.Must(ParseFilter([]string{text}, orders)).asPartition()
		if got := spec.Describe(orders, values); got != text {
			t.Errorf("%s is described as %s", text, got)
		}
	}
}

func TestParseFilterRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"region": `expected "="`, "region=": "has no value", "id=x": "no value of id", "month(ts)=2026": "like 2026-12", "bucket(4,id)=4": "from 0 to 3",
		"truncate(10,id)=15": "partition 10", "region=a,region=b": "same thing", "region='a'b": "unexpected", "": "expected a column",
	} {
		_, err := ParseFilter([]string{text}, orders)
		wantUsage(t, text, err, want)
	}
}

func TestFits(t *testing.T) {
	spec := testkit.Must(ParseSpec("hour(ts),day(d),bucket(16,id),truncate(3,region)", orders))
	for text, fits := range map[string]bool{
		"day(ts)=2026-12-24": true, "d=2026-12-24": true, "bucket(4,id)=1": true, "truncate(2,region)=eu": true,
		"id=1": false, "bucket(5,id)=1": false, "region=eu": false, "ts=2026-12-24T00:00:00Z": false, "ts_year=1": false,
	} {
		if err := testkit.Must(ParseFilter([]string{text}, orders)).Fits(spec, orders); (err == nil) != fits {
			t.Errorf("%s: got %v", text, err)
		}
	}
	wantUsage(t, "no spec", testkit.Must(ParseFilter([]string{"id=1"}, orders)).Fits(Spec{}, orders), "not partitioned")
}

func TestOutside(t *testing.T) {
	columns := orders[:3]
	checker := testkit.Must(NewChecker(testkit.Must(ParseFilter([]string{"region=''", "day(ts)=1969-12-31"}, columns)), columns))
	inside := []string{"1", "", "1969-12-31T23:59:59Z"}
	if misses := checker.Outside(batchOf(t, columns, inside, inside)); len(misses) != 0 {
		t.Errorf("got misses %v", misses)
	}
	var got []string
	for _, miss := range checker.Outside(batchOf(t, columns, inside, []string{"2", "NULL", inside[2]}, inside, []string{"4", "", "1970-01-01T00:00:00Z"})) {
		got = append(got, string(rune('0'+miss.Row))+" "+miss.Column+" "+miss.Term.Text)
	}
	if want := []string{"1 region region=''", "3 ts day(ts)=1969-12-31"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClassifyByPartition(t *testing.T) {
	for _, c := range []struct {
		file, filter string
		want         Overlap
	}{
		{"region=eu,id=1", "region=eu", Inside},
		{"region=us", "region=eu,id=1", Outside},
		{"region=eu", "region=eu,id=1", Straddles},
		{"region=null", "region=''", Outside},
		{"region=null", "region=null", Inside},
		{"hour(ts)=1969-12-31T23", "day(ts)=1969-12-31", Inside},
		{"hour(ts)=1969-12-31T23", "year(ts)=1970", Outside},
		{"month(d)=1969-12", "year(d)=1969", Inside},
		{"day(d)=2026-12-24", "d=2026-12-24", Inside},
		{"month(ts)=2026-12", "day(ts)=2026-12-24", Straddles},
		{"month(ts)=2026-11", "hour(ts)=2026-12-01T00", Outside},
		{"month(ts)=null", "day(ts)=2026-12-24", Outside},
		{"bucket(16,id)=7", "bucket(4,id)=3", Inside},
		{"bucket(4,id)=2", "bucket(16,id)=7", Outside},
		{"bucket(5,id)=2", "bucket(16,id)=7", Straddles},
		{"truncate(10,id)=-10", "truncate(100,id)=-100", Inside},
		{"truncate(2,region)=eu", "region=europe", Straddles},
		{"truncate(2,region)=us", "region=europe", Outside},
	} {
		spec, values := testkit.Must(ParseFilter([]string{c.file}, orders)).asPartition()
		set := testkit.Must(testkit.Must(ParseFilter([]string{c.filter}, orders)).Set(orders))
		if got := set.Classify(spec, &datafile.File{Rows: 1, Partition: values}); got != c.want {
			t.Errorf("a file of %s against %s: got %d, want %d", c.file, c.filter, got, c.want)
		}
	}
}

func TestDynamicOverwriteAfterTheSpecGrew(t *testing.T) {
	columns := columnsOf("shop string, channel string, n int")
	set := testkit.Must(NewSet(testkit.Must(ParseSpec("shop,channel", columns)), columns))
	if err := set.Add([][]byte{[]byte("s1"), []byte("web")}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		shop, lower, upper string
		nulls              int64
		want               Overlap
	}{
		{"s1", "till", "web", 0, Straddles}, {"s2", "till", "web", 0, Outside}, {"s1", "app", "till", 1, Outside},
		{"s1", "web", "web", 0, Inside}, {"s1", "web", "web", 1, Straddles}, {"s1", "web", "web", -1, Straddles},
	} {
		file := &datafile.File{Rows: 2, Partition: [][]byte{[]byte(c.shop)},
			Columns: []datafile.Stats{{ID: 2, Nulls: c.nulls, Lower: []byte(c.lower), Upper: []byte(c.upper)}}}
		if got := set.Classify(testkit.Must(ParseSpec("shop", columns)), file); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestClassifyAValueStoredBeforeWidening(t *testing.T) {
	set := testkit.Must(testkit.Must(ParseFilter([]string{"id=-1"}, orders)).Set(orders))
	if got := set.Classify(testkit.Must(ParseSpec("id", orders)), &datafile.File{Rows: 1, Partition: [][]byte{{255, 255, 255, 255}}}); got != Inside {
		t.Errorf("got %d", got)
	}
}
