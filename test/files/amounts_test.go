package files

import (
	"strings"
	"testing"
)

func TestAmounts(t *testing.T) {
	const declared, typed = "--type v=decimal(9,2)", "id long, v decimal(9,2): "
	column := func(values ...string) string { return "id\tv\n1\t" + strings.Join(values, "\n1\t") + "\n" }
	tell(t, map[string]story{
		"dollars": {
			file: column("$5.00", "-$1,250.50", "$-2", "($3.10)", "$ (4)", "$.50", "6"), flags: declared,
			want: typed + "1|-1250.50 / 1|-2.00 / 1|-3.10 / 1|-4.00 / 1|0.50 / 1|5.00 / 1|6.00",
		},
		"euros":     {file: column("1 250,00 €", "2.000\u00a0€", "3,50- €"), flags: declared, want: typed + "1|-3.50 / 1|1250.00 / 1|2000.00"},
		"accounts":  {file: column("$1,250", " $950 ", " $-   "), flags: declared, want: typed + "1|0.00 / 1|1250.00 / 1|950.00"},
		"negatives": {file: column("(12.50)", "12.50-"), flags: declared, want: typed + "1|-12.50 ×2"},
		"percent":   {file: column("7%", "-0.5 %", "+3%"), flags: declared, want: typed + "1|-0.50 / 1|3.00 / 1|7.00"},
		"a code":    {file: column("CHF 1'250.50", "3 CHF"), flags: declared, want: typed + "1|1250.50 / 1|3.00"},
		"no amounts": {
			file: column("1", "5 M€", "$5k", "-(5)", "$5€", "12,-", "$", "1-2", "5 PCS"), flags: declared + " --max-bad-rows 8", want: typed + "1|1.00",
		},
		"a guess keeps the sign": {file: column("$5.00"), note: "--type", want: "id long, v string: 1|$5.00"},
		"two signs": {
			file: column("$5", "5 €"), flags: declared + " --max-bad-rows 9", stops: `line 3: in column "v", "5 €" has another sign than "$5"`, follow: "--type v=string",
			want: "id long, v string: 1|$5 / 1|5 €",
		},
		"a second sign after the sample": {
			file: column(strings.Repeat("$5\n1\t", 600_000) + "£5"), flags: declared, stops: "line 600002", follow: "--type v=string",
			want: "id long, v string: 1|$5 ×600000 / 1|£5",
		},
		"money with three digits": {file: "id,v\n1,1.250 €\n", flags: declared, stops: "1.250", follow: "--decimal-comma", want: typed + "1|1250.00"},
		"strings of JSON": {
			file: `[{"id":1,"v":"$1,250.50"},{"id":1,"v":"(2,5)"},{"id":1,"v":1.75}]`, flags: declared, want: typed + "1|-2.50 / 1|1.75 / 1|1250.50",
		},
		"a string with two readings": {file: `{"id":1,"v":"€1.250"}`, flags: declared, stops: "€1.250", follow: "--decimal-comma", want: typed + "1|1250.00"},
		"two signs in JSON": {
			file: `[{"id":1,"v":"$1"},{"id":1,"v":"1%"}]`, flags: declared, stops: "another sign", follow: "--type v=string", want: "id long, v string: 1|$1 / 1|1%",
		},
	})
}

func TestAColumnRemembersItsSign(t *testing.T) {
	s := start(t)
	s.write("plain.csv", "id,v\n1,4\n")
	s.write("dollars.csv", "id,v\n2,$5\n")
	s.write("euros.csv", "id,v\n3,€6\n")
	s.load("plain.csv")
	s.stops("dollars.csv", "would be altered").follow("--type v=long")
	s.stops("euros.csv", "the $ of earlier loads").follow("--rename v=v_2 --evolve")
	s.expect("id long, v long, v_2 string: 1|4|NULL / 2|5|NULL / 3|NULL|€6")
	s.load("euros.csv --mode overwrite --rename v=v")
	s.stops("dollars.csv", "the € of earlier loads").follow("--type v=string --evolve")
	s.expect("id long, v string, v_2 string: 2|$5|NULL / 3|6|NULL")
}
