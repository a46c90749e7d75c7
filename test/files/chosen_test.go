package files

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// keepsSecret fails if a load has said the word that the tests' withheld values have.
func (r result) keepsSecret() result {
	r.site.t.Helper()
	if said := fmt.Sprint(r.Error, r.Notes) + r.site.read(); strings.Contains(strings.ToLower(said), "hunter") {
		r.site.t.Fatalf("load %s shows the secret: %s", r.command, said)
	}
	return r
}

func TestSkippedFieldsRaiseNoDoubts(t *testing.T) {
	const formula = "<c><f>A1</f></c>"
	tell(t, map[string]story{
		"dates and marks": {file: "id;day;sum\n1;01/02/2026;1.250\n2;03/04/2026;1,250\n", flags: "--select id", want: "id long: 1 / 2"},
		"NULL marks":      {file: "id,pw\n1,\\N\n", flags: "--exclude pw", want: "id long: 1"},
		"other bytes":     {file: "id,pw\n1,\xff\n", flags: "--exclude pw --encoding utf-8", want: "id long: 1"},
		"one name twice":  {file: "pw,id,pw,PW\nx,1,y,z\n", flags: "--exclude pw", want: "id long: 1"},
		"names alike":     {file: "a b,id,A-B\nx,1,y\n", flags: "--select id", want: "id long: 1"},
		"the second one":  {file: "a,a\n1,2\n", flags: "--select a_2", want: "a_2 long: 2"},
		"a typo":          {file: "id,pw\n1,x\n", flags: "--select di --exclude pw --rename id=di", want: "di long: 1"},
		"cells":           {file: oneSheet("id|pw|f", "#1|"+stored(` t="b"`, "x")+"|"+formula).String(), flags: "--select id", want: "id long: 1"},
		"a chosen cell": {
			file: oneSheet("pw|id|f", formula+"|#1|#2", "x|#2|"+formula).String(), flags: "--exclude pw",
			stops: "cell C3 has a formula", follow: "--null =", want: "id long, f long: 1|2 / 2|NULL",
		},
		"JSON in a field": {
			file:  "id,user\n" + `1,"{""name"":""Ann"",""pw"":""x""}"` + "\n" + `2,"""{\""pw\"":\""x\""}"""` + "\n3,\n",
			flags: "--exclude user.pw --type 'user=struct<name string>'",
			want:  `id long, user struct<name string>: 1|{"name":"Ann"} / 2|{"name":null} / 3|NULL`,
		},
		"a part of JSON": {
			file:  "id,user,more\n" + `1,"[{""name"":""Ann"",""pw"":""x""}]",y` + "\n",
			flags: "--select user.name --type 'user=list<struct<name string>>'",
			want:  `user list<struct<name string>>: [{"name":"Ann"}]`,
		},
	})
}

func TestJSONInAFieldLosesAPartThatTheTableHas(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a.csv", "id,u\n"+`1,"{""in"":{""n"":1,""pw"":""x""}}"`+"\n")
	s.write("b.csv", "id,u\n"+`2,"{""in"":{""n"":2,""pw"":""hunter2""}}"`+"\n"+`3,"{""in"":""{\""pw\"":\""hunter2\""}""}"`+"\n4,hunter2\n")
	s.load("a.csv --type 'u=struct<in struct<n long, pw string>>'")
	s.stops("b.csv --exclude u.in.pw").keepsSecret()
	s.load("b.csv --exclude u.in.pw --max-bad-rows 2").keepsSecret()
}

func TestATableThatHasFewOfTheColumnsStillFindsTheHeader(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a.csv", "id,name,a,b,c,d\n1,Ann,1,2,3,4\n")
	s.write("preamble.csv", "from,Monday\nto,Friday\n\nid,name,a,b,c,d\n2,Bo,1,2,3,4\n")
	s.write("numbers.csv", "id,name,5,7,6,8\nx3,Cy,1,2,3,4\n")
	s.load("a.csv --select id,name --type id=string")
	s.load("preamble.csv --select id,name")
	s.load("numbers.csv --select id,name")
	s.stops("a.csv --select id,name --no-header", "looks like a header")
	s.expect("id string, name string: 1|Ann / 2|Bo / x3|Cy")
}

func TestAHeaderThatIsMetLateIsChosenFromToo(t *testing.T) {
	t.Parallel()
	s := start(t)
	for i := range 130 {
		s.write(fmt.Sprintf("in/%03d.csv", i), "id,pw\n1,hunter2\n")
	}
	s.write("in/001.csv", "pw,pw_old,id\nhunter2,hunter2,2\n")
	s.load("in --exclude pw*").keepsSecret()
	s.expect("id long: 1 ×129 / 2")
}

func TestARenamedSecretInALaterFileAddsNoColumn(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a.csv", "id,pw\n1,hunter2\n")
	s.write("b.csv", "id,pass\n2,hunter2\n")
	s.load("a.csv --exclude pw")
	s.load("a.csv b.csv --exclude pw --evolve").keepsSecret()
	s.expect("id long: 1 ×2 / 2")
}

func TestFieldsWithoutAHeaderNeverShift(t *testing.T) {
	t.Parallel()
	const flags = " --no-header --exclude column_2 --evolve"
	s := start(t)
	s.write("three", "1,hunter2,Ann\n")
	s.write("two", "hunter2,Bo\n")
	s.write("four", "0,3,hunter2,Cy\n")
	s.write("one", "hunter2\n")
	s.stops("three four"+flags, "load them apart").keepsSecret()
	s.load("three" + flags)
	s.stops("two"+flags, "if need be empty").keepsSecret()
	s.stops("one"+flags, "may have moved").keepsSecret()
	s.stops("four"+flags, "no column for field 4").keepsSecret()
	s.write("two", "2,hunter2,\n")
	s.write("four", "3,hunter2,Cy,x\n")
	s.load("two" + flags)
	s.stops("four" + flags).follow("--schema 'column_4 string'")
	s.expect("column_1 long, column_3 string, column_4 string: 1|Ann|NULL / 2|NULL|NULL / 3|Cy|x")
}

func TestAnOptionByNumberRulesOutTheTablesOrder(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a.csv", "id,name,pw\nk1,Ann,hunter2\n")
	s.write("b.csv", "k2,hunter2\n")
	s.write("c.csv", "k3,hunter2,Cy\n")
	s.write("d.csv", "k4,Di\n")
	s.load("a.csv --exclude pw --add day=1")
	s.stops("b.csv --no-header --exclude pw --add day=2", "give --exclude the field's present place").keepsSecret()
	s.stops("c.csv --no-header --exclude pw --add day=2 --where 'pw is not null'").keepsSecret()
	s.stops("c.csv --no-header --exclude column_2", "--rename column_1=NAME").keepsSecret()
	s.load("c.csv --no-header --exclude column_2 --rename column_1=id --rename column_3=name")
	s.load("d.csv --no-header --add day=4")
	s.expect("id string, name string, day string: k1|Ann|1 / k3|Cy|NULL / k4|Di|4")
}

func TestARowOfDataNeverNamesColumns(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("in/a.csv", "name,pw\nAnn,hunter2\n")
	s.write("in/b.csv", "Bo,hunter\nCy,hunters\n")
	s.stops("in --exclude pw", "b.csv", "could be data").keepsSecret()
	s.stops("in --select name", "b.csv", "could be data").keepsSecret()
	s.stops("in --exclude pw,*ter", "shares no column").keepsSecret()
	s.load("in --exclude pw --on-bad-file skip").keepsSecret()
	s.stops("in/b.csv --exclude pw --evolve --skip-rows 0", "--no-header").keepsSecret()
	s.write("in/b.csv", "name,pw\nBo,hunter\n")
	s.load("in/b.csv --exclude pw")
	s.write("c.csv", "who,secret\nCy,hunter\n")
	s.stops("c.csv --exclude pw --evolve").follow("--rename + who=name").keepsSecret()
	s.expect("name string: Ann / Bo / Cy")
}

func TestNoMessageShowsARowOfAPrivateLoad(t *testing.T) {
	t.Parallel()
	for says, file := range map[string]string{
		"line 1 could be the header or a row":   "1,hunter2\n2,hunter3\n",
		"line 4 could be the header, below":     "key,hunter\nby,hunter2\n\nid,pw,n\n1,hunter2,3\n2,hunter2,4\n",
		"line 2 could be a second row":          "id,pw,n\nhunter,hunter,kg\n1,x,3\n2,y,4\n",
		"a row looks like a total":              "id,pw\n1,x\n2,y\nTotal,hunter2,3\n",
		"a row looks like a header with other":  "id,pw,n\n1,x,3\npw,id,n,hunter\n2,y,4\n",
		"the row has 1 field":                   "id,pw\n1,x\nhunter2\n2,y\n3,z\n",
		"has no name in the header":             "id,n,m,pw,\n" + strings.Repeat("1,2,3,x,\n", 60) + "2,2,3,y,hunter2\n3,2,3,z,\n",
		"takes in 1 more line":                  "id,pw\n1,\"hunter2\n2,hunter2\"\n",
		"the text is not UTF-8":                 "id,pw\n1,hunter\xff\n",
		"as R writes them":                      "Ann,hunter\nBo,1,y\nCy,2,y\n",
		"so it could be data and is not shown":  "Ann,hunter\nBo,01/02/2026\nCy,03/04/2026\n",
		"matches no column":                     "Ann,hunter\nBo,hunter\n",
		"holds a value that is not of its type": oneSheet("id|pw", stored(` t="b"`, "hunter2")+"|x").String(),
	} {
		t.Run(says, func(t *testing.T) {
			s := start(t)
			s.write("in/a.csv", file)
			s.stops("in --exclude pw", says).keepsSecret()
			s.write("in/b.csv", "id,pw,n\n1,hunter2,3\n")
			s.run("in --exclude pw --on-bad-file skip").keepsSecret()
		})
	}
}

func TestFoldersObeyTheChoice(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("in/day=1/who=Ann/a.csv", "id,pw\n1,x\n")
	s.stops("in --exclude who --file-column path", "leave out --file-column")
	s.load("in --exclude who,pw").notes("part of the files' paths")
	s.load("in --select id")
	s.expect("id long, day long: 1|1 / 1|NULL")
}

func TestTheTextThatIsHashed(t *testing.T) {
	t.Setenv("LAKELOAD_HASH_KEY", "key")
	hashed := func(texts ...string) string {
		for i, text := range texts {
			mac := hmac.New(sha256.New, []byte("key"))
			mac.Write([]byte(text))
			texts[i] = fmt.Sprintf("%x", mac.Sum(nil))
		}
		return strings.Join(texts, "|")
	}
	s := start(t)
	s.write("in/k=007/a.xlsx", oneSheet("n|day|at", "#7.0|"+stored(asDate, "46023")+"|"+stored(asDateAndTime, "46023.5")).String())
	s.write("in/k=007/b.csv", "n,day,at\n7,2026-01-01,2026-01-01T12:00:00\n")
	s.load("in --hash n --hash day --hash at --hash k")
	s.expect("n string, day string, at string, k string: " + hashed("7", "2026-01-01", "2026-01-01T12:00:00", "007") + " ×2")

	s = start(t)
	s.write("a.csv", "pw,pw\na,b\n")
	s.stops("a.csv --hash pw", "more than once").follow("--hash pw_2")
	s.expect("pw string, pw_2 string: " + hashed("a", "b"))
}
