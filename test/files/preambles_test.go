package files

import (
	"strings"
	"testing"
)

func TestCommentsAboveTheHeader(t *testing.T) {
	const (
		doubt, comment = "could be a comment", "--comment '#'"
		units          = "# units: kg, m\n"
		want           = "id long, w long: 1|2"
	)
	tell(t, map[string]story{
		"as wide as the table": {file: units + "id,w\n1,2\n", stops: doubt, follow: comment, want: want},
		"or the header":        {file: units + "a,b\n1,2\n", stops: doubt, follow: "--skip-rows 0 --header-rows 1", want: "units_kg string, m string: 1|2 / a|b"},
		"narrower":             {file: units + "id,w,h\n1,2,3\n", note: "on line 2", want: "id long, w long, h long: 1|2|3"},
		"other separators":     {file: "# a, b\n# c| d\n#\nid;w\n1;2\n", want: want},
		"given":                {file: "# a;b\n# c;d\n# e;f\nid,w\n1,2\n", flags: comment, want: want},
		"above text":           {file: units + "name,city\nAnn,Bonn\n", stops: doubt, follow: comment, want: "name string, city string: Ann|Bonn"},
		"above one column":     {file: "# a list\nname\nAnn\n", stops: doubt, follow: comment, note: `"name", below the comments`, want: "name string: Ann"},
		"above units":          {file: units + "id,w\n,kg\n1,2\n", stops: doubt, follow: comment + " --header-rows 2", want: "id long, w_kg long: 1|2"},
		"above no header":      {file: units + "1,2\n", stops: doubt, follow: comment + " --no-header", want: "column_1 long, column_2 long: 1|2"},
		"without a header":     {file: units + "a,b\n", flags: "--no-header", stops: doubt, follow: comment, want: "column_1 string, column_2 string: a|b"},
		"also further down":    {file: "# top\nid,w\n# x, y\n1,2\n", stops: doubt, follow: comment, want: want},
		"longer than the head": {file: strings.Repeat(units, 9000) + "id,w\n1,2\n", stops: doubt, follow: comment, want: want},
		"and rows with a #":    {file: units + "c,n\nred,1\n#fff,2\n", stops: doubt, follow: "--skip-rows 1", want: "c string, n long: #fff|2 / red|1"},

		"a header with a #":    {file: "#id,w\n1,2\n", want: want},
		"one below comments":   {file: "##made=1,2,3\n#id\tw\n1\t2\n", want: want},
		"one below a like one": {file: units + "# id,w\n1,2\n", stops: doubt, follow: "--skip-rows 1", want: want},
		"one among comments":   {file: units + "#id,w\n1,2\n# end\n", flags: comment, note: "last comment", want: want},
		"one above text":       {file: "#by,me\nname,city\nAnn,Bonn\n", flags: comment, stops: "a header that is a comment", follow: "--header-rows 1", want: "name string, city string: Ann|Bonn"},
		"a name that has a #":  {file: "# of items,w\n1,2\n", want: "of_items long, w long: 1|2"},
		"values that have one": {file: "#hex,name\n#fff,white\nred,red\n", want: "hex string, name string: #fff|white / red|red"},
	})
}

func TestACommentedHeaderAboveText(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"#name,city\nAnn,Bonn\n":  "name string, city string: Ann|Bonn ×2",
		"# name,city\nAnn,Bonn\n": "name string, city string: Ann|Bonn ×2",
		"# name\nAnn\n":           "name string: Ann ×2",
	} {
		s := start(t)
		s.write("input", file)
		s.stops("input --comment '#'", "leave out --comment and pass --skip-rows 0")
		s.load("input --skip-rows 0")
		s.load("input --comment '#'")
		s.expect(want)
	}
}

func TestPreambles(t *testing.T) {
	const (
		doubt       = "could be the header, below lines"
		sales, want = "id,net,tax\n1,2,3\n", "id long, net long, tax long: 1|2|3"
	)
	skipped := func(rows, file, want string) story {
		return story{file: file, stops: doubt, follow: "--skip-rows " + rows, want: want}
	}
	tell(t, map[string]story{
		"pairs":             skipped("2", "Account,123\nOwner,Jo\n"+sales, want),
		"one pair":          skipped("1", "Report,Sales\n"+sales, want),
		"an empty line":     skipped("3", "Report,Sales\r\nOwner,Jo\r\n\r\n"+sales, want),
		"padded":            skipped("3", "Report,Sales,\nYear,2026,\n,,\n"+sales, want),
		"below sep":         skipped("1", "sep=,\nReport,Sales\n"+sales, want),
		"of two lines":      skipped("2", "Report,\"all\nshops\"\n"+sales, want),
		"long":              skipped("700", strings.Repeat("key,7\n", 700)+sales, want),
		"long, padded":      skipped("700", strings.Repeat("key,7,\n", 700)+sales, want),
		"long, as wide":     skipped("80", strings.Repeat("key,on 7\n", 80)+"t,v\n1,2\n", "t long, v long: 1|2"),
		"as wide":           skipped("2", "Instrument,X\nSerial,123\nnm,abs\n200,1\n", "nm long, abs long: 200|1"),
		"with a date":       skipped("2", "Report,Sales\nDay,2026-01-01\nname,n\nAnn,1\nBob,2\n", "name string, n long: Ann|1 / Bob|2"),
		"above text":        skipped("2", "Report,Staff\nBy,Jo\na,b,c\nx,y,z\n", "a string, b string, c string: x|y|z"),
		"padded above text": skipped("2", "Report,Staff,\nBy,Jo,\na,b,c\nx,y,z\n", "a string, b string, c string: x|y|z"),
		"above no rows":     skipped("2", "Account,123\n\na,b,c\n", "a string, b string, c string: "),
		"a small table":     skipped("3", "Account,Balance\n1,5\n\n"+sales, want),
		"a wider one":       skipped("3", "lat,lon,zone\n52,13,GMT\n\nhour,temp\n0,1\n1,2\n", "hour long, temp long: 0|1 / 1|2"),
		"the upper table":   {file: "a,b\n1,2\n\n" + sales, stops: doubt, follow: "--skip-rows 0 --skip-footer 2", want: "a long, b long: 1|2"},
		"with units":        skipped("2", "Key,Value,Unit\nTemp,20,C\n"+sales, want),
		"names of types":    skipped("2", "Report,X\n\ndate,text,number\n2026-01-01,a,1\n", "date date, text string, number long: 2026-01-01|a|1"),
		"above no header":   skipped("2 --no-header", "Rate,10\n\n1,2,3\n1,2,3\n", "column_1 long, column_2 long, column_3 long: 1|2|3 ×2"),
		"a logger":          skipped("1 --header-rows 3", "TOA5,st,CR1000,9\nn,T\nRN,Deg C\n,Avg\n0,3\n1,4\n", "n_rn long, t_deg_c_avg long: 0|3 / 1|4"),
		"and a footer":      skipped("1 --skip-footer 1", "Account,123\n"+sales+"End of report\n", want),
		"a bank": skipped("3", "\"Konto:\";\"DE12\";\n\"Stand:\";\"1.234,56\";\n\n\"Tag\";\"Text\";\"Betrag\";\n\"13.01.2026\";\"Miete, Jan\";\"-500,50\";\n",
			"tag date, text string, betrag double: 2026-01-13|Miete, Jan|-500.5"),
		"no preamble": {file: "a,b\nx,y\n\nc,d\n1,2\n", stops: doubt, follow: "--skip-rows 0 --header-rows 1", want: "a string, b string: 1|2 / c|d / x|y"},
		"a heading":   {file: "Id,Money,,\nno.,net,tax,sum\n1,2,3,5\n", stops: doubt, follow: "--header-rows 2", want: "id_no long, money_net long, money_tax long, money_sum long: 1|2|3|5"},

		"a title with commas": {file: "Orders, all, shops\nid;a;b\n1;2,5;3,5\n2;2,5;3,5\n", want: "id long, a double, b double: 1|2.5|3.5 / 2|2.5|3.5"},
		"a title above text":  {file: "Staff\nname,city\nAnn,Bonn\n", stops: "could be a title", follow: "--skip-rows 1", want: "name string, city string: Ann|Bonn"},
		"a title above data":  {file: "Runs,,\n1,2,3\n", stops: "could be a title", follow: "--skip-rows 1 --no-header", want: "column_1 long, column_2 long, column_3 long: 1|2|3"},
		"one name above data": {file: "n,,\n1,2,3\n", stops: "could be a title", follow: "--skip-rows 0", want: "n long, column_2 long, column_3 long: 1|2|3"},
		"one column":          {file: "kg\n1,5\n2,25\n", stops: "could be a title", follow: "--delimiter ';'", want: "kg double: 1.5 / 2.25"},
	})
}

func TestTheTableSettlesWhereAPreambleEnds(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a", "Account,1\nid,net,tax\n1,2,3\n")
	s.write("b", "Account,1\nOwner,Jo\n\nid,net,tax\n4,5,6\n")
	s.stops("a").follow("--skip-rows 1")
	s.load("b").notes("on line 4")
	s.expect("id long, net long, tax long: 1|2|3 / 4|5|6")
}
