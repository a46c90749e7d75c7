package files

import (
	"strings"
	"testing"
)

// pastTheSample repeats a row until what follows it lies beyond the first 2 MiB.
func pastTheSample(row string) string {
	return strings.Repeat(strings.Replace(row, "@", strings.Repeat("x", 1000), 1), 2500)
}

func TestContradictions(t *testing.T) {
	const (
		typo    = "price,revenue\n2.50,\"1,250\"\n3.75,\"12,400\"\n9.99,\"12,50\"\n"
		oddDay  = "a,b\n04/25/2026,03/06/2026\n04/26/2026,13/06/2026\n"
		oneWay  = "n\n2.5\n3.5\n\"4,5\"\n"
		latLike = "price;lat\n2,50;52.520\n"
	)
	tell(t, map[string]story{
		"a typo beside points": {
			file: typo, stops: `line 4: in column "revenue", "12,50"`, follow: "--decimal-comma=false --max-bad-rows 1",
			want: "price double, revenue long: 2.5|1250 / 3.75|12400",
		},
		"a typo kept as text": {
			file: typo, stops: `"2.50" (`, follow: "--type revenue=string", want: "price double, revenue string: 2.5|1,250 / 3.75|12,400 / 9.99|12,50",
		},
		"no typo after all": {
			file: typo, stops: `"1,250" (`, follow: "--decimal-comma --type price=double", want: "price double, revenue double: 2.5|1.25 / 3.75|12.4 / 9.99|12.5",
		},
		"a typo alone": {
			file: "k,n\na,\"1,250\"\nb,\"12,400\"\nc,\"12,50\"\n", stops: `"12,50"`, follow: "--decimal-comma=false --max-bad-rows 1", want: "k string, n long: a|1250 / b|12400",
		},
		"a typo in another column": {
			file: "a,b\n\"1,250\",950\n\"1,250\",950\n\"12,400\",\"12,50\"\n", stops: `"12,50"`, follow: "--type a=string",
			want: "a string, b double: 1,250|950.0 ×2 / 12,400|12.5",
		},
		"a point among semicolons": {
			file: "k;n\na;1.250\nb;12.400\nc;12.50\n", stops: `"12.50"`, follow: "--decimal-comma --max-bad-rows 1", want: "k string, n long: a|1250 / b|12400",
		},
		"both marks":         {file: "k,n\na,2.5\nb,3.5\nc,\"4,5\"\n", stops: `but "2.5"`, follow: "--decimal-comma=false --max-bad-rows 1", want: "k string, n double: a|2.5 / b|3.5"},
		"both marks as text": {file: oneWay, stops: `"4,5"`, follow: "--type n=string", want: "n string: 2.5 / 3.5 / 4,5"},
		"both orders": {
			file: "on\n13/04/2026\n14/04/2026\n04/15/2026\n", stops: `"04/15/2026" has the month first, but "13/04/2026"`, follow: "--date-format DD/MM/YYYY --max-bad-rows 1",
			want: "on date: 2026-04-13 / 2026-04-14",
		},
		"an odd day": {file: oddDay, stops: `"13/06/2026"`, follow: "--date-format MM/DD/YYYY --max-bad-rows 1", want: "a date, b date: 2026-04-25|2026-03-06"},
		"no odd day after all": {
			file: oddDay, stops: `"04/25/2026"`, follow: "--date-format DD/MM/YYYY", want: "a date, b date: 2026-04-25|2026-06-03 / 2026-04-26|2026-06-13",
		},
		"an odd day in JSON": {
			file: `{"a":"04/25/2026","b":"03/06/2026"}` + "\n" + `{"b":"13/06/2026"}`, stops: `line 2: in column "b", "13/06/2026"`,
			follow: "--date-format MM/DD/YYYY --max-bad-rows 1", want: "a date, b date: 2026-04-25|2026-03-06",
		},
		"a latitude beside a price": {file: latLike, stops: `"52.520"`, follow: "--decimal-comma=false --type price=double", want: "price double, lat double: 2.5|52.52"},
		"thousands beside a price":  {file: latLike, stops: `"2,50"`, follow: "--decimal-comma", want: "price double, lat long: 2.5|52520"},
		"dots beside slashes": {
			file: "a,b\n03.04.2026,04/25/2026\n03.04.2026,05/06/2026\n", stops: `"03.04.2026"`, follow: "--date-format DD.MM.YYYY",
			want: "a date, b date: 2026-04-03|2026-04-25 / 2026-04-03|2026-05-06",
		},
		"dots among slashes": {file: "a\n03.04.2026\n04/25/2026\n", stops: `"03.04.2026"`, follow: "--type a=string", want: "a string: 03.04.2026 / 04/25/2026"},
		"short beside padded": {
			file: "a,b\n3/4/2026,25/04/2026\n", stops: "spelled otherwise", follow: "--date-format MM/DD/YYYY", want: "a date, b date: 2026-03-04|2026-04-25",
		},

		"thousands beside points": {file: "a,b\n2.50,\"1,250\"\n", want: "a double, b long: 2.5|1250"},
		"thousands spelled alike": {file: "a;b\n1.250,50;2.000\n", want: "a double, b long: 1250.5|2000"},
		"commas spelled alike":    {file: "a;b\n2,50;1,250\n", want: "a double, b double: 2.5|1.25"},
		"points among semicolons": {file: "a;b\n2.5;1.125\n", want: "a double, b double: 2.5|1.125"},
		"each column speaks for itself": {
			file: "a;b\n1,50;52.52\n2,50;52.521\n3,50;52.5213\n2.000;52.5\n", want: "a double, b double: 1.5|52.52 / 2.5|52.521 / 2000.0|52.5 / 3.5|52.5213",
		},
	})
}

func TestSignsOfDecimalCommas(t *testing.T) {
	tell(t, map[string]story{
		"dotted dates": {
			file: "Datum\tUmsatz\n25.03.2026\t1.250\n", stops: "dates with dots", follow: "--decimal-comma", want: "datum date, umsatz long: 2026-03-25|1250",
		},
		"short dotted dates":  {file: "d\tn\n25.03.26\t1.250\n", stops: "25.03.26", follow: "--decimal-comma", want: "d string, n long: 25.03.26|1250"},
		"an amount":           {file: "p\tn\n2,50 €\t1.250\n", stops: "2,50 €", follow: "--decimal-comma", want: "p string, n long: 2,50 €|1250"},
		"small whole numbers": {file: "k\tn\na\t1.250\nb\t950\n", stops: "under 1000", follow: "--decimal-comma", want: "k string, n long: a|1250 / b|950"},
		"small whole numbers that mislead": {
			file: "k,n\na,1.250\nb,950\n", stops: "under 1000", follow: "--decimal-comma=false", want: "k string, n double: a|1.25 / b|950.0",
		},
		"a point elsewhere does not outweigh two signs": {
			file: "v;n\n1.5;1.250\n1.5;950\n", stops: "semicolons", follow: "--decimal-comma --type v=double", want: "v double, n long: 1.5|1250 / 1.5|950",
		},
		"three decimals":           {file: "k,n\na,1.250\nb,2.375\nc,3\n", want: "k string, n double: a|1.25 / b|2.375 / c|3.0"},
		"three decimals with tabs": {file: "id\tn\n950\t1.250\n951\t52.520\n952\t0\n", want: "id long, n double: 950|1.25 / 951|52.52 / 952|0.0"},
		"shortest forms with tabs": {file: "k\tn\na\t1.234\nb\t5\n", want: "k string, n double: a|1.234 / b|5.0"},
	})
}

func TestSignsPastTheSample(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ early, late, flags string }{
		"a whole number":       {early: "1.250\t\t@\n", late: "950\t\tx\n"},
		"one in a decimal":     {early: "1.250\t\t@\n", late: "950\t\tx\n", flags: "--type n=decimal(9,3)"},
		"a point after wholes": {early: "950\t\t@\n", late: "1.250\t\tx\n", flags: "--type n=double"},
		"a dotted date":        {early: "1.250\t2026-03-24\t@\n", late: "1.250\t25.03.2026\tx\n"},
		"a decimal comma":      {early: "1.250\t7\t@\n", late: "1.250\t2,50\tx\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.write("input", "n\tother\tpad\n"+pastTheSample(c.early)+c.late)
			s.stops("input "+c.flags, `"1.250" could have`)
		})
	}
}

func TestLookalikes(t *testing.T) {
	tell(t, map[string]story{
		"lists":                  {file: "a,b\n\"1,2\",\"101,102\"\n", note: "lists", want: "a string, b string: 1,2|101,102"},
		"lists between tabs":     {file: "a\tb\n1,2\t101,102\n", want: "a string, b string: 1,2|101,102"},
		"lists beside a price":   {file: "p,ids\n2.50,\"101,102\"\n3.50,\"101,102,103\"\n4.50,7\n", want: "p double, ids string: 2.5|101,102 / 3.5|101,102,103 / 4.5|7"},
		"no lists, by the flag":  {file: "k,n\na,\"1,2\"\n", flags: "--decimal-comma", want: "k string, n double: a|1.2"},
		"no lists, by another":   {file: "p,n\n\"19,99\",\"1,2\"\n", want: "p double, n double: 19.99|1.2"},
		"no lists, by the value": {file: "k,n\na,\"1,2\"\nb,\"7,1\"\n", want: "k string, n double: a|1.2 / b|7.1"},
		"phone numbers":          {file: "a;b\n612 345 678;555.123.456\n", want: "a string, b string: 612 345 678|555.123.456"},
		"large numbers":          {file: "k;n\na;612 345 678\nb;12 345 678\n", want: "k string, n long: a|612345678 / b|12345678"},
		"versions":               {file: "p;v\n2,5;1.10\n", flags: "--decimal-comma", want: "p double, v string: 2.5|1.10"},
		"far years":              {file: "a,b\n20-11-1234,4711/11/20\n", want: "a string, b string: 20-11-1234|4711/11/20"},
		"far years in JSON":      {file: `{"a":"20-11-1234"}`, want: "a string: 20-11-1234"},
		"a far year among dates": {file: "a\n20/11/2026\n20/11/1026\n", note: "far from ours", want: "a string: 20/11/1026 / 20/11/2026"},
		"a far year declared":    {file: "a\n20-11-1234\n", flags: "--type a=date", want: "a date: 1234-11-20"},
		"always and never":       {file: "a,b\n01.01.0001,31.12.9999\n", want: "a date, b date: 0001-01-01|9999-12-31"},
	})
}

func TestRememberedSpelling(t *testing.T) {
	t.Parallel()
	const german, open = "k\tn\na\t1.250,50\n", "k\tn\nb\t2.000\n"
	begin := func(t *testing.T, first, flags string) *site {
		s := start(t)
		s.write("first", first)
		s.write("open", open)
		s.load("first " + flags)
		return s
	}
	for name, flags := range map[string]string{"guessed": "", "declared": "--type n=double"} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, german, flags)
			s.load("open").notes("remembers")
			s.expect("k string, n double: a|1250.5 / b|2000.0")
			s.load("open --mode overwrite")
			s.expect("k string, n double: b|2000.0")
		})
	}
	t.Run("from a flag", func(t *testing.T) {
		s := begin(t, "k\tn\na\t950\n", "--decimal-comma")
		s.load("open")
		s.expect("k string, n long: a|950 / b|2000")
	})
	t.Run("from a later load", func(t *testing.T) {
		s := begin(t, "k\tn\na\t7\n", "--type n=double")
		s.write("german", german)
		s.load("german")
		s.load("open")
		s.expect("k string, n double: a|1250.5 / a|7.0 / b|2000.0")
	})
	t.Run("a flag wins", func(t *testing.T) {
		s := begin(t, german, "")
		s.load("open --decimal-comma=false")
		s.expect("k string, n double: a|1250.5 / b|2.0")
	})
	t.Run("both ways", func(t *testing.T) {
		s := begin(t, german, "")
		s.write("plain", "k\tn\nc\t2.5\nd\t1.125\n")
		s.write("open", open+"e\t950\n")
		s.load("plain")
		s.load("first")
		s.stops("open", "2.000").follow("--decimal-comma")
		s.expect("k string, n double: a|1250.5 ×2 / b|2000.0 / c|2.5 / d|1.125 / e|950.0")
	})
	for name, other := range map[string]string{"another separator": "k,n\nb,2.000\n", "another header": "n\tk\n2.000\tb\n"} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, german, "")
			s.write("other", other)
			s.stops("other", "earlier loads had a decimal comma").follow("--decimal-comma")
			s.load("other")
			s.expect("k string, n double: a|1250.5 / b|2000.0 ×2")
		})
	}
	t.Run("an export that has changed", func(t *testing.T) {
		s := begin(t, "p\tn\n1,5\t1.250,50\n", "")
		s.write("next", "p\tn\n2.5\t2.000\n")
		s.stops("next", `"2.5"`).follow("--decimal-comma=false")
		s.expect("p double, n double: 1.5|1250.5 / 2.5|2.0")
	})
	t.Run("columns that differ", func(t *testing.T) {
		s := begin(t, "price;lat\n2,50;52.520\n", "--decimal-comma=false --type price=double")
		s.write("next", "price;lat\n3,50;48.137\n")
		s.load("next")
		s.expect("price double, lat double: 2.5|52.52 / 3.5|48.137")
	})
	t.Run("dates in JSON", func(t *testing.T) {
		s := begin(t, `{"at":[{"on":"25/04/2026"}]}`, "")
		s.write("next", `{"at":[{"on":"03/04/2026"}]}`)
		s.load("next --mode overwrite").notes("remembers")
		s.expect(`at list<struct<on date>>: [{"on":"2026-04-03"}]`)
	})
	t.Run("a key with separators", func(t *testing.T) {
		s := begin(t, "k,n\n\"1,000\",1\n", "--mode upsert --key k --decimal-comma=false")
		s.write("next", "k,n\n\"1,000\",2\nx,3\n")
		s.stops("next --mode upsert --key k --type k=string --evolve", "spelled otherwise").advises("--mode overwrite")
		s.load("next --mode overwrite --key k --type k=string --evolve")
		s.expect("k string, n long: 1,000|2 / x|3")
	})
}
