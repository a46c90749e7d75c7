package files

import (
	"fmt"
	"strings"
	"testing"
)

// many is rows that reach past the sample and several blocks.
func many(row string) string { return strings.Repeat(row, 3<<20/len(row)) }

func times(row string) int { return 3 << 20 / len(row) }

func TestQuotes(t *testing.T) {
	const films = "id\ttitle\tyear\n1\t\"Heat\t1995\n2\tAlien\t1979\n3\tDisk 12\"\t1999\n4\tUp\t2009\n"
	const wanted = `id long, title string, year long: 1|"Heat|1995 / 2|Alien|1979 / 3|Disk 12"|1999 / 4|Up|2009`
	const filler = "7\tRan\t1985\n"
	commas := strings.ReplaceAll(films, "\t", ",")
	tell(t, map[string]story{
		"swallowed rows":   {file: films, stops: "line 2: a quoted field takes in 2 more lines", follow: "--quote none", want: wanted},
		"with commas":      {file: strings.ReplaceAll(commas, "\n", "\r\n"), stops: "line 2", follow: "--quote none", want: wanted},
		"one field indeed": {file: commas, stops: "line 2", follow: `--quote '"'`, want: "id long, title string, year long: 1|Heat,1995\n2,Alien,1979\n3,Disk 12|1999 / 4|Up|2009"},
		"swallowed late": {
			file: strings.Replace(films, "\n", "\n"+many(filler), 1), stops: fmt.Sprint("line ", times(filler)+2), follow: "--quote none",
			want: fmt.Sprint(wanted, " / 7|Ran|1985 ×", times(filler)),
		},
		"closed in another column is no bad row": {
			file: "id,a,b\n1,\"x,y\n2,v,w\n3,s,t\"\n", flags: "--max-bad-rows 5", stops: "line 2", follow: "--quote none",
			want: `id long, a string, b string: 1|"x|y / 2|v|w / 3|s|t"`,
		},
		"never closed":                {file: "id,title\n1,\"Heat\n2,Up\n", stops: "never closes", follow: "--quote none", want: `id long, title string: 1|"Heat / 2|Up`},
		"text after quote":            {file: "id\ttitle\n1\tUp\n2\t\"Heat\" II\n", stops: "line 3", follow: "--quote none", want: `id long, title string: 1|Up / 2|"Heat" II`},
		"an address":                  {file: "id,at\n1,\"1 Elm St\nSalem,OR\"\n", want: "id long, at string: 1|1 Elm St\nSalem,OR"},
		"prose":                       {file: "who,said,n\nAl,\"Yes, sir\nNo, madam\",5\n", want: "who string, said string, n long: Al|Yes, sir\nNo, madam|5"},
		"prose comes first":           {file: "at,who\n\"1 Elm St, Apt 2\nSalem, OR\nUSA\",Al\n", want: "at string, who string: 1 Elm St, Apt 2\nSalem, OR\nUSA|Al"},
		"a letter":                    {file: "who,said\nAl,\"Hi\nThanks,\nBo\"\n", want: "who string, said string: Al|Hi\nThanks,\nBo"},
		"JSON":                        {file: "who,doc\nAl,\"[\n1,\n2,\n3]\"\n", want: "who string, doc string: Al|[\n1,\n2,\n3]"},
		"indented code":               {file: "id\tcode\n1\t\"if x:\n\treturn\"\n", want: "id long, code string: 1|if x:\n\treturn"},
		"single quotes that are text": {file: "id,name\n1,'Al'\n", stops: "line 2", follow: `--quote '"'`, want: "id long, name string: 1|'Al'"},
		"apostrophes":                 {file: "song,by\n'Round Midnight,Monk\n'Tis,'n'\n", want: "song string, by string: 'Round Midnight|Monk / 'Tis|'n'"},
	})
}

func TestSingleQuotes(t *testing.T) {
	for file, want := range map[string]string{
		"'id','name'\n'1','O''Neil, Al'\n":  "1|O'Neil, Al",
		"id,name\n1,'Al'\n":                 "1|Al",
		"id,name\n1,Al\n2,'Li, Bo'\n3,Cy\n": "1|Al / 2|Li, Bo / 3|Cy",
	} {
		s := start(t)
		s.write("input", file)
		s.stops("input", `--quote "'"`)
		s.load("input --quote ''''")
		s.expect("id long, name string: " + want)
	}
}

const dump = `--escape '\' --quote none`

func TestEscapes(t *testing.T) {
	const escape = `--escape '\' --quote '"'`
	tell(t, map[string]story{
		"escaped quotes": {
			file: "id,said\n1,\"say \\\"hi\\\"\"\n2,\"a\\\\\"\n3,\n", flags: "--max-bad-rows 5", stops: "line 2", follow: escape,
			want: `id long, said string: 1|say "hi" / 2|a\ / 3|NULL`,
		},
		"at a field's end":   {file: "id,size\n1,\"5\\\"\"\n2,\"6\\\"\"\n", stops: "line 2", follow: escape, want: `id long, size string: 1|5" / 2|6"`},
		"before a separator": {file: "id,said\n1,\"a\\\",b\"\n", stops: "line 2", follow: escape, want: `id long, said string: 1|a",b`},
		"with tabs":          {file: "id\tsaid\n1\t\"say \\\"hi\\\"\"\n", stops: "line 2", follow: escape, want: `id long, said string: 1|say "hi"`},
		"Windows paths":      {file: `id,path` + "\n" + `1,"C:\dir\"` + "\n" + `2,C:\New\`, want: `id long, path string: 1|C:\dir\ / 2|C:\New\`},
		"JSON with quotes":   {file: "id,doc\n" + `1,"[""a\""b""]"`, want: `id long, doc string: 1|["a\"b"]`},
		"a null mark":        {file: "id,n\n1,\\N\n2,5\n", stops: `line 2: a field is \N`, follow: `--null '\N'`, want: "id long, n long: 1|NULL / 2|5"},
		"that is text":       {file: "id,n\n1,\\N\n", stops: "line 2", follow: "--escape none", want: `id long, n string: 1|\N`},
		"or quoted":          {file: "id,n\n1,\"\\N\"\n", want: `id long, n string: 1|\N`},
		"an escaped comma":   {file: "id,name\n1,Li\\, Bo\n2,Al\n3,Cy\n", stops: "line 2", follow: escape, want: "id long, name string: 1|Li, Bo / 2|Al / 3|Cy"},
		"MySQL with quotes": {
			file: "1,\"a\\\nb\",\\N\n2,\"\",3\n", flags: "--no-header", stops: "line 1", follow: escape,
			want: "column_1 long, column_2 string, column_3 long: 1|a\nb|NULL / 2||3",
		},
		"a dump without quotes": {
			file: "id|s\n1|\"a\\|b\n2|\n", flags: dump, want: `id long, s string: 1|"a|b / 2|`,
		},
	})
}

func TestDumps(t *testing.T) {
	const escape, filler = `--escape '\'`, "7\tx\n"
	const columns = "column_1 long, column_2 string: "
	tell(t, map[string]story{
		"PostgreSQL": {
			file:  strings.Join([]string{`1	\N`, `2	\\N`, `3	`, `4	"a" b\tc\n\\`, `5	"x"`, `6	"open`, `\N	\N`, `\.`, ""}, "\n"),
			flags: "--no-header", stops: "line 1", follow: dump,
			want: columns + "1|NULL / 2|\\N / 3| / 4|\"a\" b\tc\n\\ / 5|\"x\" / 6|\"open / NULL|NULL",
		},
		"MySQL": {
			file: "1\ta\r\\\nb\\\tc\\0\\Z\n2\t\\N\n3\tz\r\n", flags: "--no-header " + escape, want: columns + "1|a\r\nb\tc\x00\x1a / 2|NULL / 3|z\r",
		},
		"saved on Windows": {file: "id\ts\r\n1\ta\\\\\r\n2\t\\N\r\n", flags: escape, want: `id long, s string: 1|a\ / 2|NULL`},
		"only its end shows it": {
			file: "id\ts\n1\ta\\tb\n\\.\n", flags: "--max-bad-rows 5", stops: "line 3", follow: dump, want: "id long, s string: 1|a\tb",
		},
		"a late null mark": {
			file: "id\ts\n" + many(filler) + "8\t\\N\n", stops: fmt.Sprint("line ", times(filler)+2), follow: dump,
			want: fmt.Sprint("id long, s string: 7|x ×", times(filler), " / 8|NULL"),
		},
		"a late quoted field": {
			file: "id\ts\n" + many(filler) + "8\t\"\\\"\"\n", flags: escape, stops: "could be a quoted field", follow: `--quote '"'`,
			want: fmt.Sprint("id long, s string: 7|x ×", times(filler), ` / 8|"`),
		},
		"a quote that is text": {file: "id\ts\n1\ta\n2\t\"x\"\n", flags: escape, note: "whose quotes are text", want: `id long, s string: 1|a / 2|"x"`},
		"quoted throughout":    {file: "1\t\"a\"\n2\t\\N\n", flags: "--no-header " + escape, want: columns + "1|a / 2|NULL"},
		"with commas":          {file: "1,\n2,\\N\n3,a\\,b\n", flags: "--no-header " + escape, want: columns + "1| / 2|NULL / 3|a,b"},
	})
}

func TestComments(t *testing.T) {
	const filler = "# it's \"odd,\"\n7,x\n"
	tell(t, map[string]story{
		"among rows": {
			file: "id,s\n1,\"a\n# kept\"\n#2,\"b\n3,#c\n#4,d\n#", flags: "--comment #", want: "id long, s string: 1|a\n# kept / 3|#c",
		},
		"in every block": {file: "id,s\n" + many(filler), flags: "--comment #", want: fmt.Sprint("id long, s string: 7|x ×", times(filler))},
		"not declared":   {file: "id,s\n1,a\n# so far\n2,b\n3,c\n", stops: "line 3", follow: "--comment '#'", want: "id long, s string: 1|a / 2|b / 3|c"},
		"of two letters": {file: "id,s\n/1,a\n//2,b\n", flags: "--comment //", want: "id string, s string: /1|a"},
		"Ctrl-Z":         {file: "id,n\r\n1,2\r\n\x1a", want: "id long, n long: 1|2"},
		"after a value":  {file: "id,n\n1,2\x1a", want: "id long, n long: 1|2"},
	})
}

func TestMarksThatClash(t *testing.T) {
	s := start(t)
	s.write("input", "a;b\n1;2\n")
	for _, flags := range []string{"--quote ;", "--escape ^ --delimiter ^", "--quote ab", "--escape n", "--comment ; --delimiter ;"} {
		s.stops("input "+flags, strings.Fields(flags)[0])
	}
}

func TestRepeatedHeaders(t *testing.T) {
	const skip, filler = "--repeated-header skip", "7,Rom\n"
	const wanted = "id long, city string: 1|Bonn / 2|Ulm"
	again := func(header string) story {
		return story{file: "id,city\n1,Bonn\n" + header + "\n2,Ulm\n", flags: "--max-bad-rows 5", stops: "line 3", follow: skip, want: wanted}
	}
	tell(t, map[string]story{
		"the same":        again("id,city"),
		"quoted":          again(`"id","city"`),
		"marked":          again("\ufeffid,city"),
		"marked, quoted":  again("\ufeff\"id\",\"city\""),
		"in capitals":     again("ID ,City"),
		"with one more ,": again("id,city,"),
		"data":            {file: "name,city\nA,Bonn\nname,city\n", stops: "line 3", follow: "--repeated-header keep", want: "name string, city string: A|Bonn / name|city"},
		"late": {
			file: "id,city\n1,Bonn\n" + many(filler) + "id,city\n2,Ulm\n", stops: fmt.Sprint("line ", times(filler)+3), follow: skip,
			want: fmt.Sprint(wanted, " / 7|Rom ×", times(filler)),
		},
		"in another order": {
			file: "name,city\nA,Bonn\ncity,name\n", flags: skip, stops: "another order", follow: "--repeated-header keep",
			want: "name string, city string: A|Bonn / city|name",
		},
		"a name as a value": {file: "name,type\nname,text\ntype,type\n", want: "name string, type string: name|text / type|type"},
	})
}

func TestFooters(t *testing.T) {
	const rows, wanted = "item,note,n\nnut,a,10\ncog,b,20\n", "item string, note string, n long: cog|b|20 / nut|a|10"
	const filler = "pin,c,2\n"
	closing := func(footer string, count int) story {
		return story{file: rows + footer, flags: "--max-bad-rows 5", stops: "line 4", follow: fmt.Sprint("--skip-footer ", count), want: wanted}
	}
	late := func(label string) story {
		return story{
			file: fmt.Sprint(rows, many(filler), label, 30+2*times(filler), "\n"), stops: fmt.Sprint("line ", times(filler)+4), follow: "--skip-footer 1",
			want: fmt.Sprint(wanted, " / pin|c|2 ×", times(filler)),
		}
	}
	last := func(row string) story {
		return story{file: rows + row, want: strings.Replace(wanted, ": ", ": "+strings.ReplaceAll(row, ",", "|")+" / ", 1)}
	}
	tell(t, map[string]story{
		"a total":                   closing("Total,,30\n", 1),
		"in German":                 closing("Summe,,31.5\r\n\r\n,,\r\n", 1),
		"bare sums":                 {file: rows + "pin,c,2\n,,32", stops: "line 5", follow: "--skip-footer 1", want: wanted + " / pin|c|2"},
		"all filled":                closing("Total,all,30\n", 1),
		"a longer label":            closing("Total parts,,30\n\x1a", 1),
		"narrow":                    closing("Grand Total,30\n", 1),
		"a count":                   closing("(2 rows)\n", 1),
		"a padded count":            closing("2 rows selected.,,\n", 1),
		"a padded source":           closing("Source: the shop,,\n", 1),
		"with notes":                closing("Subtotal,,30\nTotal,,30\n\n\"As of May\nAll rights reserved\n", 4),
		"an average too":            closing("Total,all,30\nAverage,all,15\n", 2),
		"with a currency":           closing("Total,,USD 30\n", 1),
		"sums and a count":          {file: rows + "pin,c,2\n,,32\n(3 rows)\n", stops: "line 5", follow: "--skip-footer 2", want: wanted + " / pin|c|2"},
		"data":                      {file: rows + "Total,,30\n", stops: "line 4", follow: "--skip-footer 0", want: strings.Replace(wanted, ": ", ": Total|NULL|30 / ", 1)},
		"footnotes":                 {file: rows + "* estimated\n\nby Al, Bo, Cy, Di\n", stops: "line 4", follow: "--skip-footer 2", want: wanted},
		"a note that opens a quote": {file: rows + "\"As of May\nAl\n", stops: "never closes", follow: "--skip-footer 2", want: wanted},
		"a late total":              late("Total,,"),
		"late sums":                 late(",,"),
		"late and no sum": {
			file: rows + many(filler) + ",,9000000\n", want: fmt.Sprint(strings.Replace(wanted, ": ", ": NULL|NULL|9000000 / ", 1), " / pin|c|2 ×", times(filler)),
		},
		"below ids":      {file: "id,n\n1,10\n2,20\nTotal,35\n", stops: "line 4", follow: "--skip-footer 1", want: "id long, n long: 1|10 / 2|20"},
		"decimal commas": {file: "item;n\nnut;1.000,5\ncog;2,25\n;1.002,75\n", stops: "line 4", follow: "--skip-footer 1", want: "item string, n double: cog|2.25 / nut|1000.5"},
		"the company":    last("Total,oil,200"),
		"its new name":   last("TotalEnergies,oil,30"),
		"a film":         last("Total Recall,film,1990"),
		"more than a block": {
			file: rows + many("a note\n"), flags: fmt.Sprint("--skip-footer ", times("a note\n")), want: wanted,
		},
	})
}

func TestEachFileLosesItsFooter(t *testing.T) {
	s := start(t)
	s.write("in/a.csv", "id,n\n1,5\nTotal,5\n")
	s.write("in/b.csv", "id,n\n2,6\n3,7\nTotal,13\n")
	s.stops("in", "a.csv, line 3").follow("--skip-footer 1")
	s.stops("in/b.csv", "line 4").follow("--skip-footer 1")
	s.expect("id long, n long: 1|5 / 2|6 ×2 / 3|7 ×2")
}
