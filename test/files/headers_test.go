package files

import (
	"fmt"
	"strings"
	"testing"
)

const secondRow = "could be a second row of the header"

func TestHeadersOfSeveralRows(t *testing.T) {
	const (
		units  = "name,weight\n,kg\nAnn,60\nBob,70\n"
		labels = "Q1,Q2\nName,Age\nAnn,30\nBob,40\n"
		sales  = "north,1,2,3,4\n"
	)
	joined := func(rows int, file, want string) story {
		return story{file: file, stops: secondRow, follow: fmt.Sprint("--header-rows ", rows), want: want}
	}
	tell(t, map[string]story{
		"units":           {file: units, stops: `line 2: ",kg"`, follow: "--header-rows 2", want: "name string, weight_kg long: Ann|60 / Bob|70"},
		"units are data":  {file: units, stops: secondRow, follow: "--header-rows 1", want: "name string, weight string: Ann|60 / Bob|70 / NULL|kg"},
		"labels":          joined(2, labels, "q1_name string, q2_age long: Ann|30 / Bob|40"),
		"labels alone":    {file: labels, stops: secondRow, follow: "--skip-rows 1", want: "name string, age long: Ann|30 / Bob|40"},
		"units as codes":  joined(2, "area;speed\r\nm2;m/s2\r\n1,5;2\r\n", "area_m2 double, speed_m_s2 long: 1.5|2"),
		"a dash for none": joined(2, "n,mass\n-,[kg]\n1,2\n", "n long, mass_kg long: 1|2"),
		"only dashes":     joined(2, "item,qty\n,-\nnut,2\n", "item string, qty long: nut|2"),
		"a short row":     joined(2, "a,b,c\nkg,m\n1,2,3\n", "a_kg long, b_m long, c long: 1|2|3"),
		"below a title":   {file: "Lab\n\n" + units, stops: "line 4", follow: "--header-rows 2", want: "name string, weight_kg long: Ann|60 / Bob|70"},
		"above a total": {
			file: units + "Total,all\n", flags: "--skip-footer 1", stops: secondRow, follow: "--header-rows 2", want: "name string, weight_kg long: Ann|60 / Bob|70",
		},
		"merged cells": joined(2, "Region,Sales,,Cost,\n,Q1,Q2,Q1,Q2\n"+sales,
			"region string, sales_q1 long, sales_q2 long, cost_q1 long, cost_q2 long: north|1|2|3|4"),
		"years": joined(2, ",In,,Out,\nRegion,2025,2026,2025,2026\n"+sales,
			"region string, in_2025 long, in_2026 long, out_2025 long, out_2026 long: north|1|2|3|4"),
		"above text": joined(2, "Name,,Home,\nfirst,last,street,city\nAnn,Li,Elm,Bonn\n",
			"name_first string, name_last string, home_street string, home_city string: Ann|Li|Elm|Bonn"),
		"pandas":     joined(3, ",A,A\n,x,y\nid,,\n0,1,2\n", "id long, a_x long, a_y long: 0|1|2"),
		"types":      joined(2, "name,city\nstring,varchar(9)\nAnn,Bonn\n", "name_string string, city_varchar_9 string: Ann|Bonn"),
		"three rows": joined(3, "id,w\n,kg\nint64,float64\n1,2.5\n", "id_int64 long, w_kg_float64 double: 1|2.5"),
		"a rule":     joined(2, "name,city\n----,----\nAnn,Bonn\n", "name string, city string: Ann|Bonn"),
		"psql": {
			file: " id | name\n----+------\n  1 | Ann\n  2 | Bob\n(2 rows)\n\n", stops: secondRow, follow: "--header-rows 2 --skip-footer 1",
			want: "id long, name string: 1|Ann / 2|Bob",
		},

		"one heading":      {file: "Name,\nfirst,last\nAnn,Li\n", flags: "--header-rows 2", want: "name_first string, name_last string: Ann|Li"},
		"empty rows":       {file: "a,b\n\nkg,m\n\n1,2\n", flags: "--header-rows 2", want: "a_kg long, b_m long: 1|2"},
		"no units at all":  {file: "a,b\n,\n1,2\n", flags: "--header-rows 2", want: "a long, b long: 1|2"},
		"a comment inside": {file: "a,b\n# it's \"x\nkg,m\n1,2\n", flags: "--header-rows 2 --comment '#'", want: "a_kg long, b_m long: 1|2"},
		"too few rows":     {file: "a,b\n", flags: "--header-rows 9", want: "a string, b string: "},
		"names of numbers": {file: "a,b\n1,2\n3,4\n", flags: "--header-rows 2", stops: "looks like data", follow: "--skip-rows 0", want: "a_1 long, b_2 long: 3|4"},
	})
}

func TestFirstRowsThatAreData(t *testing.T) {
	stories := map[string]story{
		"settings":    {file: "key,value\nhost,db\nport,5432\nttl,30\n", want: "key string, value string: host|db / port|5432 / ttl|30"},
		"a code":      {file: "code,n\nA12,x\n13,y\n14,z\n", want: "code string, n string: 13|y / 14|z / A12|x"},
		"a lone code": {file: "c,n\n,A17\nx,1002\ny,1003\n", want: "c string, n string: NULL|A17 / x|1002 / y|1003"},
		"JSON":        {file: "c;j\n;{}\nx;[1]\ny;[2]\n", want: "c string, j string: NULL|{} / x|[1] / y|[2]"},
		"a word":      {file: "id,qty\n1,many\n2,3\n3,4\n", want: "id long, qty string: 1|many / 2|3 / 3|4"},
		"a null":      {file: "n,a\nAnn,void\nBob,1\nCy,2\n", flags: "--null void", want: "n string, a long: Ann|NULL / Bob|1 / Cy|2"},
		"types":       {file: "a,b\nint,long\nfloat,double\n", want: "a string, b string: float|double / int|long"},
		"a gap":       {file: "name,city\nAnn,Bonn\n\nBob,Ulm\nCy,Kiel\n", want: "name string, city string: Ann|Bonn / Bob|Ulm / Cy|Kiel"},
	}
	for _, none := range []string{"NA", "n/a", "N.A.", "-", "..", "#N/A", "#DIV/0!", "NULL", "None", "unknown", "not measured", "<5", "x", "３"} {
		stories[none] = story{
			file: fmt.Sprintf("n,a,b\nAnn,%s,%[1]s\nBob,1,2\nCy,3,4\n", none),
			want: fmt.Sprintf("n string, a string, b string: Ann|%s|%[1]s / Bob|1|2 / Cy|3|4", none),
		}
	}
	tell(t, stories)
}

func TestASecondHeaderRowInALaterLoad(t *testing.T) {
	t.Parallel()
	const units = "name,weight\n,kg\nBob,70\n"
	for first, want := range map[string]string{
		"name,weight\nAnn,60\n":    "name string, weight long: Ann|60 / Bob|70",
		"name,weight kg\nAnn,60\n": "name string, weight_kg long: Ann|60 / Bob|70",
	} {
		s := start(t)
		s.write("first", first)
		s.write("second", units)
		s.load("first")
		s.stops("second --max-bad-rows 5", "second, line 2", secondRow).follow("--header-rows 2")
		s.expect(want)
	}
}

func TestHeaderRowsTakeNoDataOfAnotherFile(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a", "name,weight\n,kg\nAnn,60\n")
	s.write("b", "name,weight\nBob,70\nCy,80\n")
	s.stops("a b --header-rows 2", "b, line 2", "--header-rows 1")
	s.load("b --header-rows 1")
	s.load("a --header-rows 2")
	s.expect("name string, weight long: Ann|60 / Bob|70 / Cy|80")
}

func TestHeaderOrData(t *testing.T) {
	const doubt = "could be the header or a row of data"
	tell(t, map[string]story{
		"data":                  {file: "1,nut\n2,bolt\n", stops: doubt, follow: "--no-header", want: "column_1 long, column_2 string: 1|nut / 2|bolt"},
		"header":                {file: ",0,1\n0,5,6\n", stops: doubt, follow: "--skip-rows 0", want: "column_1 long, 0 long, 1 long: 0|5|6"},
		"codes":                 {file: "AB-101,Ann\nAB-102,Bob\n", stops: doubt, follow: "--no-header", want: "column_1 string, column_2 string: AB-101|Ann / AB-102|Bob"},
		"addresses":             {file: "a@b.de\nc@d.de\n", stops: doubt, follow: "--no-header", want: "column_1 string: a@b.de / c@d.de"},
		"below a remark":        {file: "# by me\n1,2\n3,4\n", stops: doubt, follow: "--skip-rows 1 --no-header", want: "column_1 long, column_2 long: 1|2 / 3|4"},
		"falling years":         {file: "Report,,\nland,2026,2025\nfr,1,2\n", want: "land string, 2026 long, 2025 long: fr|1|2"},
		"years over their like": {file: "land,2025,2026\nde,1500,2100\nfr,1800,1950\n", want: "land string, 2025 long, 2026 long: de|1500|2100 / fr|1800|1950"},
		"lives":                 {file: "Al,1901,1980\nBo,1885,1950\n", stops: doubt, follow: "--no-header", want: "column_1 string, column_2 long, column_3 long: Al|1901|1980 / Bo|1885|1950"},
		"days":                  {file: "land,2026-01-01\nfr,1\n", want: "land string, 2026_01_01 long: fr|1"},
		"shares":                {file: "k,25%,50%\na,1,2\n", want: "k string, 25 long, 50 long: a|1|2"},
		"a series":              {file: ",kg\n0,5\n", want: "column_1 long, kg long: 0|5"},
	})
}

func TestHeadersThatProgramsWrite(t *testing.T) {
	tell(t, map[string]story{
		"a matrix": {file: ",0,1,2,3\n0,5,7,1,1\n", want: "column_1 long, 0 long, 1 long, 2 long, 3 long: 0|5|7|1|1"},
		"a survey": {
			file: "Name,Mode,,,,\nRespondent,Phone,Web,Mail,Door,Other\nAnn,Phone,,,,\n", stops: "second row of the header", follow: "--header-rows 2",
			want: "name_respondent string, mode_phone string, mode_web string, mode_mail string, mode_door string, mode_other string: Ann|Phone|NULL|NULL|NULL|NULL",
		},
	})
}

func TestSeparatorsInDoubt(t *testing.T) {
	const two, split, flawed = "a;b,c\nx;y,z\n", "could be one name or several", "\"a\"x,b\n1,2\n"
	tell(t, map[string]story{
		"commas":             {file: two, stops: "could be separated", follow: "--delimiter ','", want: "a_b string, c string: x;y|z"},
		"semicolons":         {file: two, stops: "could be separated", follow: "--delimiter ';'", want: "a string, b_c string: x|y,z"},
		"spaces":             {file: "x y\n1 2\n", stops: split, follow: "--delimiter space", want: "x long, y long: 1|2"},
		"carets":             {file: "x^y\n1^2\n", stops: split, follow: "--delimiter '^'", want: "x long, y long: 1|2"},
		"streets":            {file: "home address\nElm 2\n", stops: split, follow: "--delimiter ';'", want: "home_address string: Elm 2"},
		"full names":         {file: "full name\nAnn Li\n", want: "full_name string: Ann Li"},
		"times":              {file: "seen at\n2026-01-02 10:00\n", want: "seen_at timestamp: 2026-01-02T10:00:00"},
		"a comma in a name":  {file: "Weight, kg\n1\n2\n", stops: "the rows below it have one", follow: "--delimiter ';'", want: "weight_kg long: 1 / 2"},
		"a comma in a value": {file: "name\nAnn\nLi, Bo\nCy\nDi\n", stops: "line 3", follow: "--delimiter ';'", want: "name string: Ann / Cy / Di / Li, Bo"},
		"quotes in a name":   {file: flawed, stops: "text follows the quote", follow: "--quote none", want: "a_x long, b long: 1|2"},
		"an open quote":      {file: "\"Report\nid,n\n1,2\n", stops: "never closes", follow: "--skip-rows 1", want: "id long, n long: 1|2"},
		"a footer":           {file: "a;b\n1;2\nby x, y\nto z, w\n", flags: "--skip-footer 2", want: "a long, b long: 1|2"},
		"a total":            {file: "Sales\nid;n\n1;2\nTotal\n", stops: "line 4", follow: "--skip-footer 1", want: "id long, n long: 1|2"},
	})
}

func TestRepeatedNames(t *testing.T) {
	const alike = "would both be column"
	tell(t, map[string]story{
		"thrice":        {file: "id,name,name,name\n1,a,b,c\n", note: `"name_3"`, want: "id long, name string, name_2 string, name_3 string: 1|a|b|c"},
		"a real second": {file: "name,name,Name 2\na,b,c\n", want: "name string, name_3 string, name_2 string: a|b|c"},
		"a real number": {file: ",column_1\n1,2\n", want: "column_1_2 long, column_1 long: 1|2"},
		"renamed":       {file: "n,n\n1,2\n", flags: "--rename n_2=m", want: "n long, m long: 1|2"},
		"below a title": {file: "Staff\nid,n,n\n1,a,b\n", want: "id long, n string, n_2 string: 1|a|b"},
		"signs":         {file: "id,n,+1,-1\n1,2,3,4\n", want: "id long, n long, plus_1 long, minus_1 long: 1|2|3|4"},
		"two pairs": {
			file: "t,T,Price ($),Price (€)\n1,2,3,4\n", stops: alike, follow: "--rename 'Price (€)=price_2' --rename t=t_2",
			want: "t_2 long, t long, price long, price_2 long: 1|2|3|4",
		},
	})
}

func TestNamesKeepTheirColumnsFromFileToFile(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a", "n,n,Price (€)\n1,2,3\n")
	s.write("b", "Price ($),n,Price (€),n\n7,4,6,5\n")
	s.load("a")
	s.stops("b", "would both be").follow("--rename 'Price ($)=price_2' --evolve")
	s.expect("n long, n_2 long, price long, price_2 long: 1|2|3|NULL / 4|5|6|7")
}

func TestSeparatorsAtTheEnd(t *testing.T) {
	const want = "a long, b string: 1|x / 2|NULL"
	tell(t, map[string]story{
		"of the rows":   {file: "a,b\n1,x,\n2,,\n", want: want},
		"several":       {file: "a;b\r\n1;x;;;\r\n2;;;;\r\n", want: want},
		"of the header": {file: "a,b,\n1,x\n2,\n", want: want},
		"all quoted":    {file: "\"a\",\"b\"\n\"1\",\"x\",\n\"\",\"y\",\n", want: "a long, b string: 1|x / NULL|y"},
		"row names": {
			file: "\"mpg\",\"cyl\"\n\"Fiat\",22,4\n\"Mazda\",21,6\n", stops: "has 2 names, but the rows below it have 3 fields",
			follow: "--skip-rows 1 --no-header --rename column_2=mpg --rename column_3=cyl", want: "column_1 string, mpg long, cyl long: Fiat|22|4 / Mazda|21|6",
		},
	})
}

func TestAShiftedRowIsBad(t *testing.T) {
	t.Parallel()
	for file, line := range map[string]string{
		"id,name,city\n1,Ann,Bonn\n2,Li,Bo,\n3,Cy,Ulm\n":                       "line 3",
		"id,name,city\n1,Li,Bo,\n2,Cy,Ulm\n":                                   "line 2",
		"id,name,city\n1,Ann,Bonn,\n2,Li,Bo,Ulm,\n3,Cy,Ulm,\n":                 "line 3",
		"id,name,city\n1,Ann,Bonn,\n2,Li,Bo,Ulm\n3,Cy,Ulm,\n":                  "line 3",
		"id,name,city\n1,Ann,Bonn,\n2,Ulm,\n3,Cy,Ulm,\n":                       "line 3",
		"id,name,city,\n1,Ann,Bonn,\n2,Bo,Ulm\n3,Ulm,\n4,Cy,Ulm,\n5,Di,Ulm,\n": "line 4",
		"id,name,city,\n1,Ann,Bonn\n2,Li,Bo,Ulm\n3,Cy,Ulm\n":                   "line 3",
	} {
		s := start(t)
		s.write("input", file)
		s.stops("input", line)
	}
}

func TestAColumnWithoutANameThatFillsLate(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("input", "a,,b\n"+strings.Repeat("1,,2\n", 99)+"3,x,4\n")
	s.stops("input", "line 101").follow("--rename column_2=column_2")
	s.load("input")
	s.expect("a long, column_2 string, b long: 1|NULL|2 ×198 / 3|x|4 ×2")
}

func TestSeparatorsAtTheEndWithoutAHeader(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("input", "1|x|\n2||\n")
	s.load("input --no-header --schema 'a long, b string'")
	s.expect("a long, b string: 1|x / 2|NULL")
}

func TestALaterFileWithTheSameHeaderIsStillChecked(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("in/a.csv", "id,mass,mass\n1,2,3\n")
	s.write("in/b.csv", "id,mass,mass\r\n4,5,6\r\n")
	s.write("in/c.csv", "id,mass,mass\n,kg,kg\n7,8,9\n")
	s.stops("in", "c.csv, line 2", "second row of the header")
	s.load("in --exclude-files c.csv")
	s.expect("id long, mass long, mass_2 long: 1|2|3 / 4|5|6")
}
