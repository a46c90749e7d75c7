package files

import (
	"slices"
	"strings"
	"testing"
)

func formula(text, result string) string { return "<c><f>" + text + "</f><v>" + result + "</v></c>" }

func TestAWorkbookTellsItsTotals(t *testing.T) {
	const data = "item string, n long: a|10 / b|30"
	below := func(rows ...string) book {
		return oneSheet(slices.Concat([]string{"item|n", "a|#10", "b|#30"}, rows)...)
	}
	inTable := func(b book, attributes string) string {
		return b.with("xl/worksheets/_rels/sheet1.xml.rels", `<Relationships><Relationship Id="a" Type="x/table" Target="../tables/table1.xml"/></Relationships>`).
			with("xl/tables/table1.xml", `<?xml version="1.0"?><table `+attributes+`><tableColumns/></table>`).String()
	}
	average := below("Mittel|" + formula("ROUND(AVERAGE($B$2:$B$3),2)", "20")).String()
	tell(t, map[string]story{
		"no result":    {file: below("Total|" + formula("SUM(B2:B3)", "")).String(), flags: "--null =", stops: "row 4", follow: "--skip-footer 1", want: data},
		"added up":     {file: below("|" + formula("B2+B3", "")).String(), stops: "cell B4", follow: "--skip-footer 1", want: data},
		"an average":   {file: average, stops: "row 4", follow: "--skip-footer 1", want: data},
		"it is data":   {file: average, stops: "row 4", follow: "--skip-footer 0", want: "item string, n long: Mittel|20 / a|10 / b|30"},
		"a Table":      {file: inTable(below("Ergebnis|#7"), `ref="A1:B4" totalsRowCount="1"`), stops: "row 4", follow: "--skip-footer 1", want: data},
		"no totals":    {file: inTable(below(), `ref="A1:B3" totalsRowShown="0"`), want: data},
		"a subtotal":   {file: below("x|"+formula("SUBTOTAL(9,B2:B3)", "40"), "c|#5").String(), note: "row 4", want: "item string, n long: a|10 / b|30 / c|5 / x|40"},
		"across a row": {file: oneSheet("a|b|c", "#1|#2|"+formula("SUM(A2:B2)", "3"), "#3|#4|"+formula("SUM(A$2:A2)", "1")).String(), want: "a long, b long, c long: 1|2|3 / 3|4|1"},
		"numbering":    {file: oneSheet("n|v", formula("COUNTA(A$1:A1)", "1")+"|a", formula("MAX(A1:A2)+1", "2")+"|b").String(), want: "n long, v string: 1|a / 2|b"},
		"more below": {
			file:  below("", "Net|"+formula("SUBTOTAL(109,B2:B3)", "40"), "Tax|"+formula("B5/5", "8"), " ", "// x", "Thanks").String(),
			flags: "--comment //", stops: "row 5", follow: "--skip-footer 3", want: data,
		},
	})
}

func TestPlaceholdersAreFoundInEachColumn(t *testing.T) {
	uncalculated := func(rows ...string) string {
		return oneSheet(rows...).replacing("<calcPr", `<calcPr fullCalcOnLoad="1"`).String()
	}
	zero, array := formula("A2*2", "0"), `<c><f t="array" ref="B2:C3">A2:A3*2</f><v>0</v></c>`
	tell(t, map[string]story{
		"beside results": {file: uncalculated("f|g", zero+"|"+formula("1+2", "3")), stops: "cell A2", follow: "--null =", want: "f string, g long: NULL|3"},
		"above a total":  {file: uncalculated("id|f", "#1|"+zero, "|"+formula("SUM(B2:B2)", "2")), flags: "--skip-footer 1", stops: "cell B2", follow: "--null =", want: "id long, f string: 1|NULL"},
		"an array": {
			file: uncalculated("id|f|g|h", "#1|"+array+"|#0|#0", "#2|#0|#0|#0", "#3|#0|#0|#0"), stops: "cell B2", follow: "--null =",
			want: "id long, f long, g long, h long: 1|NULL|NULL|0 / 2|NULL|NULL|0 / 3|0|0|0",
		},
	})
}

func TestPercentCellsDoNotMixWithPercentText(t *testing.T) {
	tell(t, map[string]story{
		"both":      {file: oneSheet("v", stored(asPercent, "0.25"), "25%").String(), flags: "--type v=double", stops: "both number cells", follow: "--type v=string", want: "v string: 0.25 / 25%"},
		"only text": {file: oneSheet("v", "25%", "#0").String(), flags: "--type v=double", want: "v double: 0.0 / 25.0"},
	})
}

func TestOnlyTimeCellsMakeATime(t *testing.T) {
	noon, long := stored(asTime, "0.5"), strings.Repeat("x", 1000)
	late := oneSheet(slices.Concat([]string{"v|w"}, slices.Repeat([]string{noon + "|" + long}, 3000), []string{stored(asTime, "1.5") + "|y"})...)
	tell(t, map[string]story{
		"short durations": {file: oneSheet("Hours", "who|v", "a|"+stored(asDuration, "0.25")).String(), note: "is on row 2", want: "who string, v string: a|06:00:00"},
		"text":            {file: oneSheet("v", "12:00:00").String(), want: "v string: 12:00:00"},
		"ISO":             {file: sheetColumn(` t="d"`+asTime, "14:30:00").String(), want: "v time: 14:30:00"},
		"past a day":      {file: late.String(), want: "v string, w string: 12:00:00|" + long + " ×3000 / 36:00:00|y"},
	})
}

func TestADoubtShowsARowAsItsCells(t *testing.T) {
	tell(t, map[string]story{
		"again": {file: oneSheet("item|n", "a|#1", "item|n", "b|#2").String(), stops: `"item | n" repeats`, follow: "--repeated-header skip", want: "item string, n long: a|1 / b|2"},
		"units": {file: oneSheet("w|h", "kg|cm", "#1|#2").String(), stops: `"kg | cm" could be`, follow: "--header-rows 2", want: "w_kg long, h_cm long: 1|2"},
	})
}
