package load

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// Each line of a script is one load: INPUT | OPTIONS | what its error or its notes must say. An error starts with "!".
// The last line is the table's columns, and then its rows in sorted order.
//
// In an input ";" ends a line, and " + " a file. "TYPES: " before a CSV makes it a Parquet file of those types, and
// "NAME/ " puts it in that folder. "…" stands for enough rows to end the sample. The option "slot" loads through a stream,
// and "refresh" as a full refresh.
var flatScripts = map[string]string{
	"a long becomes a double": `
		{"p":5}
		{"p":3.7} | max-bad-rows=9 | !line 1: in column "p", "3.7" does not fit the column's guessed type, long; let the column grow with --evolve
		p;5.0 | | !--evolve
		{"p":3.7} | evolve
		p double | 3.7;5.0`,
	"stored longs decide": `
		p;9007199254740993
		p;1.5 | evolve
		p;0.25 | | !--evolve
		p;0.50
		p;0.25 | evolve
		p decimal(38,2) | 0.25;0.50;1.50;9007199254740993.00`,
	"a double becomes a decimal": `
		p;1.25
		p;9007199254740993 | max-bad-rows=9 | !--evolve
		p;1152921504606846976 | | !--evolve
		p;9007199254740993 | evolve
		p decimal(38,2) | 1.25;9007199254740993.00`,
	"long whole numbers": `
		p;1
		p;10000000000000000000 | evolve
		p;1.5 | evolve
		p double | 1.0;1.5;1e+19`,
	"no number holds all": `
		p;NaN;1.5
		p;9007199254740993 | evolve | !--type p=string --evolve
		p;9007199254740993 | evolve type=p=string
		p string | 1.5;9007199254740993;NaN`,
	"a date becomes a timestamp": `
		d;2026-01-31
		d;2026-02-01 00:00 | | !--evolve
		d;20260201 | evolve | !--type d=string --evolve
		d;2026-02-01 10:00 | evolve
		d;2026-02-01T10:00+02:00 | evolve timezone=UTC | !--type d=timestamp --timezone ZONE
		d;2026-02-01T10:00+02:00 | evolve timezone=UTC type=d=timestamp
		d timestamp | 2026-01-31T00:00:00;2026-02-01T08:00:00;2026-02-01T10:00:00`,
	"codes": `
		zip;12345
		zip;01234 | evolve max-bad-rows=9 | !--type zip=string --evolve
		{"zip":"7"} | | !--type zip=string --evolve
		zip;01234 | type=zip=string | !--type zip=string --evolve
		zip;01234 | evolve type=zip=string
		zip;5
		zip string | 01234;12345;5`,
	"a key's code": `
		{"k":7,"v":1} | mode=upsert key=k
		{"k":"007","v":2} | mode=upsert key=k | !--type k=string --evolve
		{"k":"007","v":2} | mode=upsert key=k evolve type=k=string
		k string, v long | 007,2;7,1`,
	"a confirmed type converts": `
		n,b;1,true
		n,b;2,1 | | !--type b=boolean
		n,b;007,yes | type=n=long type=b=boolean
		n,b;008,0
		n long, b boolean | 1,true;7,true;8,false`,
	"stray text is a bad row": `
		n;1
		n;2;n/a | | !--null; to keep it as text, change the column with --type n=string --evolve
		n;2.5;n/a | evolve max-bad-rows=1
		n double | 1.0;2.5`,
	"first values": `
		id,ver,op | mode=upsert key=id order-by=ver
		id,ver,op;1,10,0;1,9,0;2,1,0;2,2,1 | mode=upsert key=id order-by=ver delete-when=op=1
		id long, ver long, op long | 1,10,0`,
	"first values in several formats": `
		a,b;1,
		a,b;2,3 + {"a":3,"b":1.5}
		a long, b double | 1,;2,3.0;3,1.5`,
	"a file that quotes every field": `
		"a","b";"1",""
		"a","b";"2","3"
		a long, b long | 1,;2,3`,
	"a column that a stream filled": `
		a,b;1,
		a,b;2,x | slot
		a,b;3,4
		a long, b string | 1,;2,x;3,4`,
	"a stream's first values": `
		id,ver,at,o
		id,ver;1,10;1,9 | slot mode=upsert key=id order-by=ver schema=id:long | !compared by column "ver"
		id,ver,at,o;1,10,2026-01-31,;1,9,, | slot mode=upsert key=id order-by=ver schema=id:long,ver:int max-bad-rows=9 | !create the stream with --type at=date
		{"o":{"a":1}} | slot | !--type o=string
		o:long: o;1 | slot | !--type o=long
		id,ver,at,o;1,10,2026-01-31,5;1,9,, | slot mode=upsert key=id order-by=ver schema=id:long,ver:int type=at=date type=o=string
		id long, ver int, at date, o string | 1,10,2026-01-31,5`,
	"streams after a column was filled": `
		a,b;1,
		a,b;2,x | slot
		a,b;3,4 | slot
		a long, b string | 1,;2,x;3,4`,
	"a stream alters nothing": `
		n,x;1,1.5
		n,x;007,2 | slot | !--retype n=string
		n,x;2,9007199254740993 | slot max-bad-rows=1 | !--retype 'x=decimal(38,0)'
		n,y;1,2 | slot evolve | !when the stream is created, with --schema and --evolve
		n,x;007,2 | slot type=n=long
		n long, x double | 1,1.5;7,2.0`,
	"keys and orders are never doubles": `
		k,o;1,1 | mode=upsert key=k order-by=o
		k,o;1.5,2.5 | mode=upsert key=k order-by=o evolve
		k,o;1,1.25 | mode=upsert key=k order-by=o
		k decimal(38,1), o decimal(38,2) | 1.0,1.25;1.5,2.50`,
	"a key with several spellings stays": `
		k,v;1,a;2.5,b | mode=upsert key=k
		k,v;1,c;A7,d | mode=upsert key=k evolve | !--mode overwrite and the same --key, adding --type k=string --evolve
		k,v;1,c;A7,d | mode=upsert key=k evolve type=k=string | !cannot become a string: it is a key
		k,v;1,a;2.5,b;1,c;A7,d | mode=overwrite key=k evolve type=k=string
		k string, v string | 1,c;2.5,b;A7,d`,
	"an order never becomes text": `
		k,o;1,9 | mode=upsert key=k order-by=o
		k,o;1,10;2,011 | mode=upsert key=k order-by=o evolve | !with --type o=long
		k,o;1,10;2,011 | mode=upsert key=k order-by=o evolve type=o=string | !cannot become a string: it orders
		k,o;1,10;2,011 | mode=upsert key=k order-by=o evolve type=o=long
		k long, o long | 1,10;2,11`,
	"nor is it guessed to be text": `
		k,o;1,9;1,10;2,n/a | mode=upsert key=k order-by=o | !make it a number with --type o=long
		k,o;1,9;2,n/a | mode=upsert key=k order-by=o
		k,o;1,10 | mode=upsert key=k order-by=o | !--retype o=long
		k,o;3,8 | mode=upsert key=k order-by=o
		k,o;1,10 | mode=upsert key=k order-by=o type=o=string
		k long, o string | 1,9;2,n/a;3,8`,
	"an empty column marks deletes": `
		k,gone,d;1,,1.5 | mode=upsert key=k
		k,op;1,D | mode=upsert key=k delete-when=op=D soft-delete=gone
		k,d;1,1.5 | mode=upsert key=d | !--retype 'd=decimal(38,9)'
		k long, gone boolean, d double | 1,true,1.5`,
	"a refresh guesses anew": `
		k,o,a,e,x,d;1,n/a,1,1,true,1 | mode=upsert key=k order-by=o type=d=int
		k,o,a,e,d;1,9,1,,1;1,10,05,,2;2,1,A7,,3 | mode=upsert key=k order-by=o evolve max-bad-rows=9 refresh
		k long, o long, a string, e long, x boolean, d int | 1,10,05,,,2;2,1,A7,,,3`,
	"nor in a first load": `
		k,o;1,1e300 | mode=upsert key=k order-by=o | !--type o=double
		k,o;1.5,2.5 | mode=upsert key=k order-by=o
		k decimal(38,1), o decimal(38,1) | 1.5,2.5`,
	"declared types": `
		a,b,c;1,9007199254740993,2026-01-01 | schema=a:int,b:long,c:date
		a;4.75 | evolve | !widen the column with --type 'a=decimal(38,2)' --evolve
		a;3000000000 | dry-run | !--type a=long --evolve
		c;2026-01-01 10:00 | | !--type c=timestamp --evolve
		a;4.75 | evolve type=a=decimal(38,2) type=c=timestamp
		b;007 | evolve type=b=double | b is long already, which wins over --type
		b;8 | evolve type=b=int | wins over --type
		a decimal(38,2), b long, c timestamp | ,7,;,8,;1.00,9007199254740993,2026-01-01T00:00:00;4.75,,`,
	"an overwrite": `
		a,b;9007199254740993,true
		a,b;1.5,7 | mode=overwrite evolve | !--type b=string --evolve
		a,b;1.5,7 | mode=overwrite evolve type=b=int
		a double, b int | 1.5,7`,
	"typed files": `
		a,b;1.5,1
		a:long,b:int: a,b;2,2
		a:long: a;9007199254740993 | max-bad-rows=1 | !row 1: in column "a"
		b:double: b;2.5 | max-bad-rows=1 | !--evolve
		b:string: b;007 | evolve | !--type b=string --evolve
		a:long,b:double: a,b;9007199254740993,2.5 | evolve
		a decimal(38,1), b double | 1.5,1.0;2.0,2.0;9007199254740993.0,2.5`,
	"a typed file declares": `
		a,b;1,
		b:int: b;2
		b;2.5 | evolve | !--type 'b=decimal(38,1)'
		a long, b int | ,2;1,`,
	"a typed file's types alter nothing": `
		a:float,b:long: a,b;0.5,1
		a:int: a;16777217 | evolve
		a:long: a;9007199254740993 | evolve max-bad-rows=1 | !--type a=string --evolve
		a;9007199254740993 | evolve | !--type a=double
		b:string: b;007 | evolve | !--type b=string --evolve
		a:long,b:string: a,b;9007199254740993,007 | evolve type=a=double type=b=string
		a double, b string | 0.5,1;16777217.0,;9.007199254740992e+15,007`,
	"a typed file's types alter no text": `
		a:long,b:boolean,c:date,d:double: a,b,c,d;7,true,2026-01-31,0.5
		a;007 | evolve max-bad-rows=1 | !--type a=string --evolve
		{"a":"7"} | evolve | !--type a=string --evolve
		b;1 | evolve | !--type b=string --evolve
		c;20260131 | evolve | !--type c=string --evolve
		d;01.5 | evolve | !--type d=string --evolve
		a,b,c,d;8,FALSE,31.01.2026,NaN | evolve
		a;009 | evolve type=a=long
		a long, b boolean, c date, d double | 7,true,2026-01-31,0.5;8,false,2026-01-31,NaN;9,,,`,
	"a refresh forgets a typed file's types": `
		a:long,b:long,c:int: a,b,c;7,1,1
		a:long,b:double: a,b;7,5.5 + a;007 | evolve refresh
		a string, b double, c int | 007,,;7,5.5,`,
	"a key that doubles have made a decimal": `
		id;1 | mode=upsert key=id
		id:double: id;2 | mode=upsert key=id evolve
		id;A | mode=upsert key=id evolve type=id=string | !spelled otherwise
		id decimal(38,0) | 1;2`,
	"a partition's value": `
		a,p;1,1;2,2
		a;3 | mode=overwrite partition=p=01 | !--type p=string --evolve
		a long, p long | 1,1;2,2`,
	"folders": `
		z=1/ a;1
		z=01/ a;2 | | !--type z=string --evolve
		z=1.5/ a;2 | evolve
		a long, z double | 1,1.0;2,1.5`,
}

var icebergScripts = map[string]string{
	"values after the sample": `
		pad,n,u;x,9007199254740993,
		pad,n,u;x,1.5,;…;x,1.25,7 | evolve
		pad string, n decimal(38,2), u long | x,1.25,7;x,1.50,;x,9007199254740993.00,`,
	"first nested values": `
		{"amt":null,"o":null,"l":[],"m":[null],"e":{},"s":{"x":null}}
		{"amt":9.5,"o":{"b":2},"l":[{"k":1}],"m":[true],"e":{"f":1},"s":{"x":"2026-01-01"}}
		amt double, o struct<b long>, l list<struct<k long>>, m list<boolean>, e struct<f long>, s struct<x date> | ,,[],[null],{"f":null},{"x":null};9.5,{"b":2},[{"k":1}],[true],{"f":1},{"x":"2026-01-01"}`,
	"a stream's first nested values": `
		{"o":null,"l":[],"s":{"x":null}}
		{"l":[1]} | slot | !--type l.element=long
		{"o":{"b":2},"l":[1],"s":{"x":true}} | slot schema=o:struct<b:long>,s:struct<x:boolean> type=l.element=long
		o struct<b long>, l list<long>, s struct<x boolean> | ,[],{"x":null};{"b":2},[1],{"x":true}`,
	"empty objects and then a number": `
		{"e":{}}
		{"e":5}
		e string | 5;{}`,
	"empty objects and then a map": `
		{"e":{}}
		{"e":{"a":"b"}} | type=e=map<string,string>
		e map<string, string> | {"a":"b"};{}`,
	"JSON in a CSV field": `
		{"o":{"z":1},"l":[true]}
		o;"{""z"":""01""}" | evolve | !--type o.z=string --evolve
		l;[1] | evolve | !--type l.element=string --evolve
		o,l;"{""z"":2}",[null]
		o struct<z long>, l list<boolean> | {"z":1},[true];{"z":2},[null]`,
	"a string that spells an object": `
		{"o":{"a":1}}
		{"o":"{}"} | evolve | !--type o=string --evolve
		{"o":"{}"} | evolve type=o=string
		o string | {"a":1};{}`,
	"nested growth": `
		{"o":{"p":1},"l":[{"q":9007199254740993}]}
		{"o":{"p":"01"}} | evolve | !--type o.p=string --evolve
		{"o":{"p":1.5},"l":[{"q":0.5}]} | evolve
		o struct<p double>, l list<struct<q decimal(38,1)>> | {"p":1.0},[{"q":9007199254740993.0}];{"p":1.5},[{"q":0.5}]`,
	"nested paths": `
		{"o":{"unitPrice":1},"l":[{"a":1,"b":2,"c":3}],"n":[1]} | type=o.unitPrice=double type=l.a=int type=l.element.b=string type=n.element=int
		{"o":{"unitPrice":9007199254740993}} | evolve type=l.c=string
		{"o":{}} | type=o.x=long | !--type names column "o.x"
		o struct<unit_price double>, l list<struct<a int, b string, c string>>, n list<int> | {"unit_price":1.0},[{"a":1,"b":"2","c":"3"}],[1];{"unit_price":9.007199254740992e+15},,`,
	"a refresh of nested values": `
		{"o":{"a":1,"b":1},"p":{"a":1},"l":[{"a":1}],"n":[1],"s":"x"}
		{"o":{"a":"x"},"p":5,"l":[{"a":"y"}],"n":[],"s":{"a":1}} | evolve refresh
		o struct<a string, b long>, p long, l list<struct<a string>>, n list<long>, s struct<a long> | {"a":"x","b":null},5,[{"a":"y"}],[],{"a":1}`,
	"a name with a dot wins over a path": `
		{"o":{"p":1,"q":2}};{"o.p":3,"o.q":4} | rename=o.p=x type=o.q=int
		{"o":{"p":5}} | rename=o.p=x | !matches no column
		{"o":{"p":6},"o.p":7} | rename=o.p=x
		o struct<p long, q long>, x long, o_q int | ,3,4;{"p":1,"q":2},,;{"p":6,"q":null},7,`,
	"a column that is truncated": `
		a,p;1, | partition-by=truncate(2,p)
		a,p;2,2026-01-01 | | !--type p=string
		a,p;2,2026-01-01 | type=p=string
		a long, p string | 1,;2,2026-01-01`,
	"a partition column": `
		a,p | partition-by=p
		a,p;1,5
		a long, p long | 1,5`,
}

func TestTypesFollowTheInput(t *testing.T) {
	lake := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer lake.Close()
	database := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir(), Database: services.Postgres(t)}))
	defer database.Close()
	tables := 0
	run := func(target string, client *engine.Client, scripts map[string]string) {
		for name, script := range scripts {
			tables++
			t.Run(target+"/"+name, func(t *testing.T) {
				site := typesSite{t: t, client: client, table: fmt.Sprintf("public.t%d", tables)}
				lines := strings.Split(strings.TrimSpace(script), "\n")
				for _, line := range lines[:len(lines)-1] {
					site.load(strings.TrimSpace(line))
				}
				testkit.Equal(t, "the table", site.read(), strings.TrimSpace(lines[len(lines)-1]))
			})
		}
	}
	run("Iceberg", lake, flatScripts)
	run("Iceberg", lake, icebergScripts)
	// The target matters only where its rows are read or converted.
	reading := map[string]string{}
	for _, name := range []string{"stored longs decide", "a double becomes a decimal", "first values", "a column that a stream filled", "declared types",
		"a stream's first values", "streams after a column was filled", "a refresh guesses anew", "an empty column marks deletes"} {
		reading[name] = flatScripts[name]
	}
	run("PostgreSQL", database, reading)
}

func TestAResumedLoadComesToTheSameTypes(t *testing.T) {
	client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer client.Close()
	site := typesSite{t: t, client: client, table: "a.b"}
	site.load("k,n,u,z;1,9007199254740993,,1")
	given := Options{
		Sources: []string{site.files("k,n,u,z;1.5,0.25,true,01")},
		Given:   options.Of(t, "table=a.b", "mode=upsert", "key=k", "evolve", "type=z=string"),
	}
	first, second := testkit.Must(prepare(t.Context(), client, &given, &Observer{})), testkit.Must(prepare(t.Context(), client, &given, &Observer{}))
	defer first.source.Close()
	defer second.source.Close()
	found := testkit.Must(first.tableState(t.Context()))
	stream, _, err := first.create(t.Context(), client, found, first.options)
	testkit.Check(t, err)
	defer stream.Close()
	columns, err := second.restore(t.Context(), found, stream, testkit.Must(attachmentOf(stream)))
	testkit.Check(t, err)
	testkit.Equal(t, "the columns", columns.String(), "k decimal(38,1), n decimal(38,2), u boolean, z string")
}

func TestARollbackTakesBackAGuess(t *testing.T) {
	client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer client.Close()
	site := typesSite{t: t, client: client, table: "a.b"}
	site.load("id;1")
	site.load("id,v;2,oops | evolve label=bad")
	testkit.Must(client.Rollback(t.Context(), "a.b", commit.Rollback{Before: "bad"}))
	site.load("id,v;2,5")
	testkit.Equal(t, "the table", site.read(), "id long, v long | 1,;2,5")
}

func TestADoubleThatMadeRoomRoundsNothing(t *testing.T) {
	client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer client.Close()
	site := typesSite{t: t, client: client, table: "a.b"}
	site.load("v;1")
	testkit.Must(client.AlterTable(t.Context(), "a.b", engine.TableEdits{Columns: schema.Edits{Retype: []string{"v=double"}}}))
	site.load("v;1.5 | evolve")
	site.load("v;9007199254740993 | evolve | !--type v=string --evolve")
	site.load("v;9007199254740993 | evolve type=v=decimal(38,1)")
	testkit.Equal(t, "the table", site.read(), "v decimal(38,1) | 1.0;1.5;9007199254740993.0")
}

type typesSite struct {
	t      *testing.T
	client *engine.Client
	table  string
}

func (s typesSite) load(line string) {
	parts := strings.Split(line+"||", "|")
	flags := strings.Fields(parts[1])
	slot, refresh := slices.Contains(flags, "slot"), slices.Contains(flags, "refresh")
	flags = append(slices.DeleteFunc(flags, func(flag string) bool { return flag == "slot" || flag == "refresh" }), "table="+s.table)
	given := Options{Sources: []string{s.files(strings.TrimSpace(parts[0]))}, Given: options.Of(s.t, flags...)}
	if refresh {
		given = given.ForRefresh(Refresh{})
	}
	var report Report
	if slot {
		stream, err := CreateStream(s.t.Context(), s.client, options.Of(s.t, append(flags, "writers=1")...))
		if err == nil {
			defer stream.Close()
			err = WriteSlot(s.t.Context(), s.client, stream, 0, given, &Observer{})
		}
		if err != nil {
			report.Error = Explain(err)
		} else {
			report = Commit(s.t.Context(), stream, options.Of(s.t), &Observer{})
		}
	} else {
		report = Run(s.t.Context(), s.client, given, &Observer{})
	}
	said := strings.Join(report.Notes, "\n")
	if report.Error != nil {
		said = fmt.Sprintf("%s: %s; %s", report.Error.Location, report.Error.Message, report.Error.Hint)
	}
	if want, fails := strings.CutPrefix(strings.TrimSpace(parts[2]), "!"); fails != (report.Error != nil) || !strings.Contains(said, want) {
		s.t.Fatalf("%s\nsaid: %s", line, said)
	}
}

// files returns a folder that holds the input.
func (s typesSite) files(input string) string {
	folder := s.t.TempDir()
	for i, content := range strings.Split(input, " + ") {
		name := fmt.Sprint(i)
		if inner, rest, found := strings.Cut(content, "/ "); found {
			name, content = filepath.Join(inner, name), rest
		}
		content = strings.Replace(content, "…", strings.Repeat(strings.Repeat("…", 30_000)+",,;", 30), 1)
		content = strings.ReplaceAll(content, ";", "\n") + "\n"
		if types, rest, found := strings.Cut(content, ": "); found {
			content = s.parquet(types, rest)
		}
		testkit.WriteFile(s.t, folder, name, content)
	}
	return folder
}

func (s typesSite) parquet(types, csv string) string {
	folder := s.t.TempDir()
	scratch := testkit.Must(engine.Open(engine.Config{Lake: folder}))
	defer scratch.Close()
	given := Options{Sources: []string{"-"}, Stdin: strings.NewReader(csv), Given: options.Of(s.t, "table=a.b", "schema="+types)}
	testkit.Check(s.t, Run(s.t.Context(), scratch, given, &Observer{}).Err())
	var content []byte
	testkit.Check(s.t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") {
			content = testkit.ReadFile(s.t, path)
		}
		return err
	}))
	return string(content)
}

// read leaves out the rows that only fill the sample.
func (s typesSite) read() string {
	var columns schema.Schema
	var lines []string
	testkit.Check(s.t, s.client.Scan(s.t.Context(), s.table, rows.Selection{}, func(found schema.Schema) error {
		columns = found
		return nil
	}, func(batch *rows.Batch) error {
		for row := range batch.Len {
			values := make([]string, len(batch.Columns))
			for i, column := range batch.Columns {
				values[i] = string(scalar.AppendText(nil, column, row))
			}
			if !strings.HasPrefix(values[0], "…") {
				lines = append(lines, strings.Join(values, ","))
			}
		}
		return nil
	}))
	slices.Sort(lines)
	return strings.ReplaceAll(columns.String(), " not null", "") + " | " + strings.Join(lines, ";")
}
