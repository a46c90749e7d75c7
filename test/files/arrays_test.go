package files

import (
	"strings"
	"testing"
)

// postgresCSV is what COPY TO STDOUT CSV HEADER gave.
const postgresCSV = `id,b,n,s,m,bs,ts,f,j
1,\x48656c,"{1,2,NULL}","{""a b"",""c\""d"",""e\\f"","""",""NULL"",NULL,007,""x
y"",""{z}"",é,it's}","{{1.5,NaN},{-Infinity,NULL}}","{""\\x48656c"",""\\x""}","{""2026-01-31 10:00:00+00""}","{t,f}","{""{\""k\"": [1]}""}"
2,\x,{},{},{},{},{},{},{}
3,,,,,,,,
`

func TestPostgresBytesAndArrays(t *testing.T) {
	const declared = "id long, b binary, n list<int>, s list<string>, m list<list<double>>, bs list<binary>, ts list<timestamptz>, f list<boolean>, j list<string>"
	tell(t, map[string]story{
		"declared": {
			file: postgresCSV, flags: "--schema '" + declared + "'",
			want: declared + `: 1|SGVs|[1,2,null]|["a b","c\"d","e\\f","","NULL",null,"007","x\ny","{z}","é","it's"]|[[1.5,"NaN"],["-Infinity",null]]|` +
				`["SGVs",""]|["2026-01-31T10:00:00Z"]|[true,false]|["{\"k\": [1]}"] / 2||[]|[]|[]|[]|[]|[]|[] / 3` + strings.Repeat("|NULL", 8),
		},
		"guessed": {file: "id,b,n\n1,\\x48,\"{1,2}\"\n", want: `id long, b string, n string: 1|\x48|{1,2}`},
		"a JSON object is no list": {
			file: `{"n":{}} {"n":[1]}`, flags: "--schema 'n list<long>' --max-bad-rows 1", want: "n list<long>: [1]",
		},
	})
}
