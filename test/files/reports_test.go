package files

import (
	"fmt"
	"strings"
	"testing"
)

func TestClosingRows(t *testing.T) {
	const (
		three, threeWant = "item,qty,amt\nA,1,10\nB,4,25\n", "item string, qty long, amt long: A|1|10 / B|4|25"
		two, twoWant     = "item,amt\nA,10\nB,25\n", "item string, amt long: A|10 / B|25"
		filler           = "C,1,2\n"
	)
	closing := func(file string, count int, want string) story {
		return story{file: file, stops: "looks like a total or a note", follow: fmt.Sprint("--skip-footer ", count), want: want}
	}
	lateWant := fmt.Sprint(threeWant, " / C|1|2 ×", times(filler))
	tell(t, map[string]story{
		"a tax":              closing(three+"Subtotal,,35\nTax,,3\nTotal,,38\n", 3, threeWant),
		"in two columns":     closing(two+"Subtotal,35\nDiscount,5\nTotal,30\n", 3, twoWant),
		"a late tax":         closing(fmt.Sprint(three, many(filler), "Subtotal,,", 35+2*times(filler), "\nTax,,3\nTotal,,9\n"), 3, lateWant),
		"two totals":         closing(three+"Total: Account,--,35\nTotal: Search,--,35\n", 2, threeWant),
		"margins":            closing(three+"All,5,35\n", 1, threeWant),
		"late margins":       closing(fmt.Sprint(three, many(filler), "All,", 5+times(filler), ",", 35+2*times(filler), "\n"), 1, lateWant),
		"any label":          closing(three+"Saldo,,35\r\n", 1, threeWant),
		"above a note":       closing(three+"Saldo,,35\nSource: us,,\n", 2, threeWant),
		"a label further on": closing("day,text,amt\nMon,x,5\nTue,y,6\n,Closing balance,11\n", 1, "day string, text string, amt long: Mon|x|5 / Tue|y|6"),
		"a long sum":         closing(two+"C,101\nBalance,136\n", 1, twoWant+" / C|101"),
		"no sum":             closing(two+"Total,31\n", 1, twoWant),
		"no sums":            closing(three+"Total,3,31\r\n", 1, threeWant),
		"late, and no sum":   closing(three+many(filler)+"Total,3,31\n", 1, lateWant),
		"an unknown label":   closing(two+"C,101\nWorld,136\n", 1, twoWant+" / C|101"),
		"hours":              closing("item,hours\nnut,1:30\nbolt,2:45\nTotal,4:15\n", 1, "item string, hours string: bolt|2:45 / nut|1:30"),
		"an average":         closing(three+"Average,,17.5\n", 1, threeWant),
		"a rounded mean":     closing(two+"C,30\nMean,21.67\n", 1, twoWant+" / C|30"),
		"a bare mean":        closing(three+",,17.5\n", 1, threeWant),
		"a count of names":   closing("name,city\nAnn,Rome\nBob,Oslo\nTotal,2\n", 1, "name string, city string: Ann|Rome / Bob|Oslo"),
		"notes set apart":    closing(three+",,\nConfidential,,\nCopyright 2026 Acme,,\n", 2, threeWant),
		"of several lines":   closing(three+"\n\"Applied filters:\nYear is 2026\",,\n", 1, threeWant),
		"nothing to report":  closing("name,city\nNo data available,\n", 1, "name string, city string: "),
		"in a sheet":         closing(oneSheet("item|qty|amt", "A|#1|#10", "B|#4|#25", "Ergebnis||#35").String(), 1, threeWant),
		"below a sheet":      closing(oneSheet("item|amt", "A|#10", "B|#25", "", "No filters applied").String(), 1, twoWant),

		"counting up":           {file: "k,a,b\nA,1,10\nB,2,20\nC,3,30\n", want: "k string, a long, b long: A|1|10 / B|2|20 / C|3|30"},
		"one chance sum":        {file: two + "C,35\n", want: twoWant + " / C|35"},
		"one of two":            {file: three + "C,5,36\n", want: threeWant + " / C|5|36"},
		"a short row":           {file: three + "C,,\n", want: threeWant + " / C|NULL|NULL"},
		"spaced out":            {file: "item,amt\n\nA,10\n\nB,25\n\nC,\n", want: twoWant + " / C|NULL"},
		"Max":                   {file: three + "\nMax,,7\n", want: threeWant + " / Max|NULL|7"},
		"and a NULL":            {file: "k,n,s\nA,25,x\nB,35,y\nC,60,\n", want: "k string, n long, s string: A|25|x / B|35|y / C|60|NULL"},
		"no label":              {file: two + ",35\n", want: twoWant + " / NULL|35"},
		"a sum above the total": closing("k,n,s\nC,5,x\nD,7,y\nE,12,\nTotal,24,\n", 1, "k string, n long, s string: C|5|x / D|7|y / E|12|NULL"),
		"lists":                 {file: "k,j\nUp,[1]\nTotal Recall,[1]\n", want: "k string, j string: Total Recall|[1] / Up|[1]"},
		"statistics":            {file: "of,n\ncount,3\nmean,2\nmin,1\nmax,4\n", want: "of string, n long: count|3 / max|4 / mean|2 / min|1"},
		"data is dropped":       {file: two + "C,70\n", flags: "--skip-footer 1", note: `could be data, such as "C,70"`, want: twoWant},
	})
}

func TestAFooterThatHasGrown(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("input", "item,amt\nA,1\nB,2\nTotal,3\nPrinted 2026-12-30,\n")
	s.stops("input --skip-footer 1", "line 4").advises("--skip-footer 2 to leave out the last 2 rows of each file")
	s.load("input --skip-footer 2")
	s.expect("item string, amt long: A|1 / B|2")
}

func TestRowsBetweenSubtotalsAreData(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("input", "item,amt\nA,1\nB,4\nSubtotal,5\nC,2\nD,6\nSubtotal,8\nTotal,\n")
	s.stops("input", `"Subtotal,5" further up`).advises("--skip-footer 2")
	s.write("input", "item,amt\nA,1\nB,4\nC,2\nD,6\nSubtotal,8\nTotal,\n")
	s.load("input --skip-footer 2")
	s.expect("item string, amt long: A|1 / B|4 / C|2 / D|6")
}

func TestJoinedExportsAreSplit(t *testing.T) {
	t.Parallel()
	const first, want = "id,name,amt\n1,a,10\n2,b,20\n", "id long, name string, amt long"
	for _, c := range []struct{ upper, lower, flags, want string }{
		{first, "id,name,amount\n3,c,4\n", "", want + ", amount long: 1|a|10|NULL / 2|b|20|NULL / 3|c|NULL|4"},
		{first, "id,name,amt,more\n3,c,4,5\n4,d,6,7\n", "", want + ", more long: 1|a|10|NULL / 2|b|20|NULL / 3|c|4|5 / 4|d|6|7"},
		{"id,amt\n1,10\n", "id,sum\n2,20\n", "", "id long, amt long, sum long: 1|10|NULL / 2|NULL|20"},
		{"k,n\nA,1\nB,2\nTotal,3\n", "k,n\nC,4\nTotal,4\n", "--skip-footer 1", "k string, n long: A|1 / B|2 / C|4"},
		{"Report,\nk,v\nA,x\n", "Report,\nk,v\nB,y\n", "--skip-rows 1", "k string, v string: A|x / B|y"},
	} {
		s := start(t)
		s.write("joined", c.upper+c.lower)
		s.stops("joined " + c.flags).advises("split the file")
		s.stops("joined --repeated-header skip " + c.flags).advises("split the file")
		s.write("parts/a", c.upper)
		s.write("parts/b", c.lower)
		s.load("parts " + c.flags)
		s.expect(c.want)
	}
}

func TestJoinedFiles(t *testing.T) {
	const want, filler = "order_id long, full_name string: 1|a / 2|b", "pin,2\n"
	again := func(header string) story {
		return story{file: "order_id,full_name\n1,a\n" + header + "\n2,b\n", stops: "repeats the header", follow: "--repeated-header skip", want: want}
	}
	const tables = "name,amt\nAnn,1\nBob,2\n\nproduct,qty\nnut,3\n"
	tell(t, map[string]story{
		"names with spaces": again("Order ID,Full Name"),
		"or with none":      again("OrderId,FullName"),
		"a company above the header": {
			file: "k,n\nTotal,3\nk,n\nC,4\n", stops: "line 3", follow: "--repeated-header skip --skip-footer 0", want: "k string, n long: C|4 / Total|3",
		},
		"a mark":           {file: "k,v\nA,x\n\ufeffB,y\n\ufeff\"C,\nc\",z\n", note: "byte-order mark", want: "k string, v string: A|x / B|y / C,\nc|z"},
		"marks all along":  {file: "k,v\n" + many("\ufeff\"A\na\",x\n"), want: fmt.Sprint("k string, v string: A\na|x ×", times("\ufeff\"A\na\",x\n"))},
		"a mark in quotes": {file: "k,v\n\"\ufeffA\",x\n", want: "k string, v string: \ufeffA|x"},
		"the upper table":  {file: tables, stops: "line 5", follow: "--skip-rows 0 --skip-footer 2", want: "name string, amt long: Ann|1 / Bob|2"},
		"the lower table":  {file: tables, stops: "line 5", follow: "--skip-rows 4", want: "product string, qty long: nut|3"},
		"a late table": {
			file: "name,amt\n" + many(filler) + ",\nproduct,qty\nnut,3\n", stops: "a second table", follow: "--repeated-header keep",
			want: fmt.Sprint("name string, amt string: nut|3 / pin|2 ×", times(filler), " / product|qty"),
		},
		"a key above":   {file: "Report:,Sales,\na,b,c\nx,y,z\nu,v,w\n", stops: "line 2", follow: "--skip-rows 1", want: "a string, b string, c string: u|v|w / x|y|z"},
		"Hive":          {file: "id\x01name\n1\x01Li, Bo\n", want: "id long, name string: 1|Li, Bo"},
		"Hive in doubt": {file: "a\x01b,c\nx\x01y,z\n", stops: "could be separated", follow: `--delimiter '\x01'`, want: "a string, b_c string: x|y,z"},
	})
}

func TestFlagsLeftStanding(t *testing.T) {
	t.Parallel()
	const want = "name string, city string: Ann|Rome / Bob|Oslo"
	for _, c := range []struct{ file, flags, advice, instead string }{
		{"name,city\nBob,Oslo\n", "--header-rows 2", "--header-rows 1", "--header-rows 1"},
		{"city,name\nOslo,Bob\n", "--no-header", "leave out --no-header", ""},
		{"name,city\nBob,Oslo\n", "--skip-rows 1", "--skip-rows 0", "--skip-rows 0"},
		{"Staff,2026-12-30\nname,city\nBob,Oslo\n", "--evolve", "--skip-rows 1", "--skip-rows 1"},
	} {
		s := start(t)
		s.write("first", "name,city\nAnn,Rome\n")
		s.write("second", c.file)
		s.load("first")
		s.stops("second " + c.flags).advises(c.advice)
		s.load("second " + c.instead)
		s.expect(want)
	}
}

func TestThePartsOfASplitFile(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("in/xaa", "name,amt\nA,1\nB,2\n")
	s.write("in/xab", "C,3\nD,4\n")
	s.stops("in", "xab").advises("load files with a header apart")
	s.stops("in --no-header", "xaa, line 1").advises("load files with a header apart")
	s.load("in/xaa")
	s.load("in/xab --no-header")
	s.expect("name string, amt long: A|1 / B|2 / C|3 / D|4")
	s.stops("in/xaa --no-header --schema 'name string, amt long'").advises("--skip-rows 0")
}

func TestBackslashes(t *testing.T) {
	const quoted, columns = `--escape '\' --quote '"'`, "column_1 long, column_2 string: "
	tell(t, map[string]story{
		"in the header":        {file: `id,"say \"hi\""` + "\n1,a\n", stops: "line 1", follow: quoted, want: "id long, say_hi string: 1|a"},
		"at its end":           {file: `"size 5\"",id` + "\na,1\n", stops: "line 1", follow: quoted, want: "size_5 string, id long: a|1"},
		"paths beside quotes":  {file: "id,s\n" + `1,"\"C:\temp\""` + "\n" + `2,C:\new`, stops: "line 2", follow: quoted, want: `id long, s string: 1|"C:\temp" / 2|C:\new`},
		"a dump without NULL":  {file: "1\ta\\nb\\\\\n2\t\n", flags: "--no-header", stops: "line 1", follow: dump, want: columns + "1|a\nb\\ / 2|"},
		"that is none":         {file: "1\ta\\nb\n", flags: "--no-header", stops: "line 1", follow: "--escape none", want: columns + `1|a\nb`},
		"below a header":       {file: "id\ts\n1\ta\\nb\n", note: dump, want: `id long, s string: 1|a\nb`},
		"paths":                {file: "1\tC:\\temp\\new\n", flags: "--no-header", want: columns + `1|C:\temp\new`},
		"a dump of one column": {file: "Li, Bo\nWu, Al\n", flags: "--no-header " + dump, stops: "one value or several", follow: "--delimiter tab", want: "column_1 string: Li, Bo / Wu, Al"},
		"or of two":            {file: "1,a\n2,b\n", flags: "--no-header " + dump, stops: "one value or several", follow: "--delimiter ','", want: columns + "1|a / 2|b"},
		"a dump with commas":   {file: "1,\\N\n2,\n", flags: "--no-header", stops: "line 1", follow: dump, want: columns + "1|NULL / 2|"},
	})
}

func TestQuotesAsPHPWritesThem(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("input", "id,j\n"+`1,"{""a"":""say \"hi\"""}"`+"\n")
	s.stops("input", "line 2").advises(`escape: ""`)
	s.write("input", "id,j\n"+`1,"{""a"":""say \""hi\""""}"`+"\n")
	s.load("input")
	s.expect(`id long, j string: 1|{"a":"say \"hi\""}`)
}

func TestASCIIAfterUTF16(t *testing.T) {
	t.Parallel()
	wide := "\xff\xfe" + strings.Join(strings.Split("name,city\r\nAnn,Rome\r\n", ""), "\x00") + "\x00"
	for _, added := range []string{"Bob,Oslo\r\n", "Bob,Oslo\n"} {
		s := start(t)
		s.write("in/a", wide+added)
		s.stops("in", "line 3", "UTF-16").advises("a file of their own")
		s.write("in/a", wide)
		s.write("in/b", "name,city\n"+added)
		s.load("in")
		s.expect("name string, city string: Ann|Rome / Bob|Oslo")
	}
}

func TestAFirstRowOfAnotherWidth(t *testing.T) {
	tell(t, map[string]story{
		"is the header": {file: "x\nReport,Sales\na,b,c\n", flags: "--skip-rows 1 --header-rows 1", stops: "line 3", follow: "--skip-rows 2", want: "a string, b string, c string: "},
	})
}
