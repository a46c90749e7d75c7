package partition

import (
	"reflect"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

const fuzzColumns = `id long, n int, s string, ts timestamp, tz timestamptz, d date, clock time, p decimal(9,2), f double, ok boolean,
	u uuid, raw binary, pair fixed[2], "a,b" int, "7" int, "null" string, home struct<zip string>, tags list<int>`

// FuzzSpec wants an accepted partitioning to survive being printed.
func FuzzSpec(f *testing.F) {
	for _, text := range []string{"day(ts),bucket(16,id),s", `truncate(s, 4), hours(tz), "a,b", home.zip`, `bucket(2,"7"),null`, "void(n),tags"} {
		f.Add(text)
	}
	columns := randomrows.MustSchema(fuzzColumns)
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := ParseSpec(text, columns)
		if err != nil || slices.ContainsFunc(spec.Fields, func(field Field) bool { return field.Transform == Void }) {
			return
		}
		if again, err := ParseSpec(spec.Text(columns), columns); err != nil || !reflect.DeepEqual(again, spec) {
			t.Fatalf("%q is %v, but its text %q is %v, %v", text, spec, spec.Text(columns), again, err)
		}
	})
}

// FuzzFilter wants accepted values to survive being printed, both as they were given and as partitions are described.
func FuzzFilter(f *testing.F) {
	for _, text := range []string{
		"s=eu,day(ts)=2026-12-24", "hour(tz)=1969-12-31T23,month(d)=0001-01,year(ts)=9999", `s='a,''b',"a,b"=-1,"null"=null,home.zip=''`,
		"truncate(10,p)=-0.10,bucket(4,u)=3,truncate(2,s)=äö", "f=NaN,ok=yes,clock=23:59:59.5,raw=AA==,pair=AAE=,tz=2026-01-01T00:00+01",
		"truncate(10,n)=-2147483648", "day(d)=+5881580-07-11", `bucket(2,"7")=1`,
	} {
		f.Add(text)
	}
	columns := randomrows.MustSchema(fuzzColumns)
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := ParseFilter([]string{text}, columns)
		if err != nil || slices.ContainsFunc(filter, func(term Term) bool { return term.Transform == Void }) {
			return
		}
		spec, values := filter.asPartition()
		for _, printed := range []string{filter.String(), spec.Describe(columns, values)} {
			again, err := ParseFilter([]string{printed}, columns)
			if otherSpec, otherValues := again.asPartition(); err != nil || !reflect.DeepEqual(otherSpec, spec) || !reflect.DeepEqual(otherValues, values) {
				t.Fatalf("%q is %v, but %q is %v, %v", text, values, printed, otherValues, err)
			}
		}
	})
}
