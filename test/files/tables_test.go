package files

import "testing"

func TestWhatTheTableSaysAboutAFirstRow(t *testing.T) {
	const texts, columns = "--schema 'name string, size string'", "name string, size string: "
	tell(t, map[string]story{
		"a word in a string": {file: "name,size\n,XL\nZoe,38\nBob,40\n", flags: texts, want: columns + "Bob|40 / NULL|XL / Zoe|38"},
		"two of them":        {file: "name,size\nASAP,free\n1,5\n2,6\n", flags: texts, want: columns + "1|5 / 2|6 / ASAP|free"},
		"a unit":             {file: "name,size\n,cm\nZoe,38\n", flags: texts, stops: secondRow, follow: "--header-rows 2", want: columns + "Zoe|38"},
		"no header":          {file: "Ann,big\nBo,small\n", flags: texts, stops: "no column", follow: "--no-header", want: columns + "Ann|big / Bo|small"},
		"one column":         {file: "Li, Bo\n", flags: "--no-header --schema 's string'", stops: "no column", follow: "--delimiter tab", want: "s string: Li, Bo"},
	})
}
