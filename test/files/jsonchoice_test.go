package files

import (
	"fmt"
	"strings"
	"testing"
)

// pastSample is more JSON than a sample takes.
func pastSample(record string) string {
	return strings.Repeat(record+strings.Repeat(" ", 30_000)+"\n", 100)
}

func TestJSONKeysThatAreSkipped(t *testing.T) {
	var endless strings.Builder
	for i := range 10_100 {
		fmt.Fprintf(&endless, `{"id":1,"u":{"a":2},"k%d":{"x":1}}`+"\n", i)
	}
	tell(t, map[string]story{
		"at any depth": {
			file:  `{"id":1,"pw":"03/04/2020","u":{"pw":1,"a":2},"l":[[{"b":3,"pw":[]}]]}`,
			flags: "--exclude pw,u.pw,l.pw", want: `id long, u struct<a long>, l list<list<struct<b long>>>: 1|{"a":2}|[[{"b":3}]]`,
		},
		"late": {
			file:  pastSample(`{"id":1,"u":{"a":2}}`) + `{"id":1,"pw":1,"u":{"a":2,"pw":2},"v":{"pw":3}}`,
			flags: "--exclude *pw", want: `id long, u struct<a long>: 1|{"a":2} ×101`,
		},
		"late and null": {file: pastSample(`{"id":1,"pw":1}`) + `{"id":1,"pw":1,"n":null}`, flags: "--exclude *pw", want: "id long, n string: 1|NULL ×101"},
		"all of an object": {
			file:  `{"id":1,"u":null,"l":[]} {"id":2,"u":{"pw":1},"l":[{"pw":1}]} {"id":3,"u":{}}`,
			flags: "--exclude u.pw,l.pw", want: "id long: 1 / 2 / 3",
		},
		"parts only": {
			file:  `{"u":"secret","l":[7,{"a":1,"b":2}],"x":{"a":1}} {"u":{"b":1},"l":{"b":1}} {"u":{"a":2,"b":3}} {"u":[1]}`,
			flags: "--select u.a,l.a", want: `l list<struct<a long>>, u struct<a long>: NULL|NULL / NULL|{"a":2} / NULL|{"a":null} / [null,{"a":1}]|NULL`,
		},
		"mixed kinds": {
			file:  `{"u":1} {"u":{ "pw":1, "a" : 1.50,"p\u0077":2, "l":[ {"pw":3} ],"pw":4 }}`,
			flags: "--exclude u.pw,u.l.pw", want: `u string: 1 / { "a" : 1.50, "l":[ {} ] }`,
		},
		"a string":               {file: `{"u":{"a":1,"pw":2}}`, flags: "--exclude u.pw --type u=string", want: `u string: {"a":1}`},
		"selected from a string": {file: `{"u":{"a":{"x":1,"y":2},"b":2}} {"u":"s"}`, flags: "--select u.a.x --type u=string", want: `u string: NULL / {"a":{"x":1}}`},
		"a map": {
			file:  `{"m":{"a":1,"pw":2}} {"m":"{\"b\":3,\"pw\":4}"}`,
			flags: "--exclude m.pw --type m=map<string,long>", want: `m map<string, long>: {"a":1} / {"b":3}`,
		},
		"a map of structs": {
			file:  `{"m":{"pw":{"a":1,"pw":2}}}`,
			flags: "--exclude m.pw --type 'm=map<string,struct<a long>>'", want: `m map<string, struct<a long>>: {"pw":{"a":1}}`,
		},
		"only empty objects at first": {
			file:  pastSample(`{"id":1,"u":{},"pw":1}`) + `{"id":1,"u":{"pw":1}}`,
			flags: "--exclude *pw", want: "id long: 1 ×101",
		},
		"without number":            {file: endless.String(), flags: "--select id,u.a", want: `id long, u struct<a long>: 1|{"a":2} ×10100`},
		"without number, flattened": {file: endless.String(), flags: "--select id,u_a --flatten", want: "id long, u_a long: 1|2 ×10100"},
	})
}

func TestAJSONFieldInsideATextCannotBeHashed(t *testing.T) {
	t.Setenv("LAKELOAD_HASH_KEY", "k")
	s := start(t)
	s.write("a", `{"u":{"a":1,"pw":2}} {"u":1}`)
	s.stops("a --hash u.pw", "u.pw")
	s.load("a --exclude u.pw")
	s.expect(`u string: 1 / {"a":1}`)

	s = start(t)
	s.write("a", `{"u":{"a":1,"pw":2}} {"u":1}`)
	s.stops("a --hash u.pw").follow("--flatten")
}

func TestSkippedJSONKeysOnLaterNights(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a", `{"id":1,"u":{"a":1},"v":{"pw":1}}`)
	s.write("b", `{"id":2,"u":{"pw":1},"v":null,"new_pw":1} {"id":2,"u":{}}`)
	s.write("c", `{"id":3,"v":{"pw":1,"b":2}}`)
	s.load("a --exclude *pw")
	s.load("b --exclude *pw")
	s.stops("c --exclude *pw", `no column "v"`).follow("--evolve")
	s.expect(`id long, u struct<a long>, v struct<b long>: 1|{"a":1}|NULL / 2|{"a":null}|NULL ×2 / 3|NULL|{"b":2}`)
}

func TestASkippedJSONKeyThatIsRenamedPartWay(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a", `{"u":{"id":1,"pw":1}}`)
	s.write("b", `{"u":{"id":2,"pw":1}} {"u":{"id":3,"word":1}}`)
	s.load("a --exclude u.pw")
	s.load("b --exclude u.pw --evolve").notes("u.word")
	s.expect(`u struct<id long>: {"id":1} / {"id":2} / {"id":3}`)
}

func TestFlatJSON(t *testing.T) {
	tell(t, map[string]story{
		"any depth": {
			file:  `{"id":1,"actor":null} {"id":2,"actor":{"geo":{"lat":1.5},"tags":[{"a":1}]}} {"id":3,"actor":{},"none":{}}`,
			flags: "--flatten", want: `id long, actor_geo_lat double, actor_tags list<struct<a long>>: 1|NULL|NULL / 2|1.5|[{"a":1}] / 3|NULL|NULL`,
		},
		"objects and scalars": {file: `{"a":{"b":1}} {"a":"x"}`, flags: "--flatten", want: "a string, a_b long: NULL|1 / x|NULL"},
		"a late scalar":       {file: pastSample(`{"a":{"b":1}}`) + `{"a":7}`, flags: "--flatten", want: "a long, a_b long: 7|NULL / NULL|1 ×100"},
		"a late object":       {file: pastSample(`{"a":null}`) + `{"a":{"b":1}}`, flags: "--flatten", want: "a_b long: 1 / NULL ×100"},
		"a late key and type": {
			file: pastSample(`{"a":{"b":1}}`) + `{"a":{"b":1.5,"c":true}}`, flags: "--flatten", want: "a_b double, a_c boolean: 1.0|NULL ×100 / 1.5|true",
		},
		"kept whole":   {file: `{"a":{"b":1},"m":{"k":2}}`, flags: "--flatten --type m=map<string,long>", want: `a_b long, m map<string, long>: 1|{"k":2}`},
		"chosen":       {file: `{"a":{"b":1,"c":2,"d":3}}`, flags: "--flatten --exclude a.c,a_d", want: "a_b long: 1"},
		"a clash":      {file: `{"a":{"b":2},"a_b":1}`, flags: "--flatten", stops: `"a_b" and "a.b"`, follow: "--rename a.b=a_b_2", want: "a_b_2 long, a_b long: 2|1"},
		"a deep clash": {file: `{"a":{"b_c":1},"a_b":{"c":2}}`, flags: "--flatten", stops: "would both be", follow: "--rename a_b.c=a_b_c_2", want: "a_b_c long, a_b_c_2 long: 1|2"},
		"a dotted key": {file: `{"a.b":1,"a":{"b":2}}`, flags: "--flatten", stops: "would both be", follow: "--rename a_b=a_b_2", want: "a_b long, a_b_2 long: 1|2"},
		"a key twice":  {file: `{"a":{"b":1},"a":{"b":2}}` + "\n" + `{"a":{"b":3}}`, flags: "--flatten", stops: "twice", follow: "--max-bad-rows + 1", want: "a_b long: 3"},
	})
}

func TestFlatJSONOnLaterNights(t *testing.T) {
	t.Parallel()
	const upsert = " --flatten --mode upsert --key id --missing keep"
	s := start(t)
	var first string
	for id := range 5 {
		first += fmt.Sprintf(`{"id":%d,"actor":{"n":1,"geo":{"day":"13/01/2020"}},"actor_id":7}`, id)
	}
	s.write("a", first)
	s.write("b", `{"id":0,"actor":null}`)
	s.write("c", `{"id":1} {"id":2,"actor":{}} {"id":3,"actor":{"n":2.5}} {"id":4,"actor":{"geo":{"day":"02/01/2020"}}}`)
	s.load("a" + upsert)
	s.load("b" + upsert)
	s.load("b --evolve" + upsert)
	s.load("c --evolve" + upsert)
	s.expect("id long, actor_n double, actor_geo_day date, actor_id long: 0|NULL|NULL|7 / 1|1.0|2020-01-13|7 / 2|NULL|NULL|7 / 3|2.5|NULL|7 / 4|NULL|2020-01-02|7")
}

func TestFlatJSONThatIsAListInSomeRows(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a", `{"a":[1]} {"a":{"b":2}}`)
	s.load("a --flatten")
	s.load("a --flatten")
	s.expect("a list<long>, a_b long: NULL|2 ×2 / [1]|NULL ×2")
}
