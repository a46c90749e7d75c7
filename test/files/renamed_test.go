package files

import (
	"strings"
	"testing"
)

func TestAFirstLoadSpansARename(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1.csv", "id,ssn\n1,S1\n")
	s.write("2.csv", "id,tax\n2,S2\n")
	s.write("3.jsonl", strings.Repeat(`{"u":{"n":1,"pw":"S"}}`+"\n", 3)+strings.Repeat(`{"u":{"n":1,"pwd":"S"}}`+"\n", 3))
	s.stops("1.csv 2.csv --exclude ssn", `has the new ["tax"]`).follow("--exclude tax")
	s.expect("id long: 1 / 2")

	s2 := &site{t: t, folder: s.folder, client: start(t).client}
	s2.stops("3.jsonl --flatten --exclude u.pw", `has the new ["u.pwd"]`).follow("--type u.pwd=string")
	s2.expect("u_n long, u_pwd string: 1|NULL ×3 / 1|S ×3")
}

func TestAPatternLosesOneOfItsColumns(t *testing.T) {
	t.Parallel()
	s := start(t)
	const flags = " --exclude pass* --evolve"
	s.write("1", "id,password,password_set\n1,S,y\n")
	s.write("2", "id,pwd,password_set,city\n2,S,y,Rome\n")
	s.write("3", "id,password_set\n3,y\n")
	s.write("4", "id,password_set,zip\n4,y,z\n")
	s.load("1" + flags)
	s.load("2" + flags).notes(`["city" "pwd"]`)
	s.load("2" + flags + " --type city=string").notes(`["pwd"]`)
	// A column that was only dropped holds nothing back for good.
	s.load("3" + flags)
	s.load("4" + flags)
	s.expect("id long, city string, zip string: 1|NULL|NULL / 2|NULL|NULL / 2|Rome|NULL / 3|NULL|NULL / 4|NULL|z")
}

func TestARenameInAValueThatIsStoredWhole(t *testing.T) {
	t.Parallel()
	for _, exclude := range []string{"*password*", "h.password"} {
		s, flags := start(t), " --evolve --type h=string --exclude "+exclude
		old := `{"h":{"password":"S","a":1}}` + "\n"
		s.write("1", old)
		s.write("2", `{"h":{"pwd":"S","a":2}}`)
		s.write("3", strings.Repeat(old, 100_000)+`{"h":{"pwd":"S","a":3}}`)
		s.write("4", `{"h":{"a":4}}`)
		s.write("5", `{"h":{"password":"S","b":5}}`)
		s.load("1" + flags)
		s.load("2" + flags).notes("h.pwd")
		s.load("3" + flags).notes("h.pwd")
		s.load("4 " + flags)
		s.load("5 " + flags)
		s.expect(`h string: {"a":1} ×100001 / {"a":2} / {"a":3} / {"a":4} / {"b":5}`)
	}
}

func TestATestedColumnIsRenamedPartWay(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1", "id,amt\n1,5\n")
	s.write("2", "id,amount\n2,-5\n")
	s.load("1 --check amt>0")
	s.stops("1 2 --check amt>0 --evolve", `has the new ["amount"]`).follow("--rename amount=amt + --max-bad-rows 1")
	s.expect("id long, amt long: 1|5 ×2")
}

func TestATestedColumnKeepsItsType(t *testing.T) {
	t.Parallel()
	s := start(t)
	const flags = ` --select id --date-format DD/MM/YYYY --where 'day > ''2026-03-01'' and zip like ''1%'''`
	s.write("1", "id,day,zip\n1,25/06/2026,10\n2,25/06/2026,01\n")
	s.write("2", "id,day,zip\n3,25/01/2026,10\n4,15/06/2026,10\n5,unknown,10\n")
	s.load("1" + flags)
	s.stops("2"+flags, "no date").follow("--type day=date + --max-bad-rows 1")
	s.expect("id long: 1 / 4")
}

func TestFlattenScattersNoHashedOrTestedField(t *testing.T) {
	t.Setenv("LAKELOAD_HASH_KEY", "k")
	s := start(t)
	s.write("1", `{"id":1,"u":{"n":1,"mail":"S"}}`+"\n"+`{"id":2,"u":[{"n":2,"mail":"S"}]}`)
	s.write("2", `{"id":3,"u":{"n":{"v":3}}}`)
	s.write("3", `{"id":4,"u":null}`)
	s.stops("1 --flatten --hash u.mail", "more than one column")
	s.stops("1 --flatten --hash u_mail", "more than one column")
	s.load("1 --flatten --exclude u_mail")
	s.stops("2 --flatten --evolve --where u.n>0", "more than one column")
	s.load("3 --flatten --where u_n>0")
	s.expect(`id long, u list<struct<n long>>, u_n long: 1|NULL|1 / 2|[{"n":2}]|NULL`)
}

func TestKindsOfRecordAreNoRename(t *testing.T) {
	t.Parallel()
	s := start(t)
	const flags, signup, bare = " --exclude email --evolve --where 'amt is null or amt > 0'", `{"id":1,"email":"S","amt":1}` + "\n", `{"id":0}` + "\n"
	s.write("1", strings.Repeat(signup+`{"id":2,"url":"u"}`+"\n", 5))
	s.write("2", strings.Repeat(signup+`{"id":3,"ref":"r"}`+"\n", 5)+`{"id":4,"email":"S","amt":1,"plan":"p"}`)
	s.write("3", strings.Repeat(signup+bare, 5)+`{"id":5,"mail":"S","amt":1}`)
	s.write("4", strings.Repeat(signup+bare, 5)+`{"id":6,"email":"S","amount":-1}`)
	s.load("1" + flags)
	s.load("2" + flags)
	s.load("3" + flags).notes(`["mail"]`)
	s.stops("4"+flags, `has the new ["amount"]`)
	if columns, _, _ := strings.Cut(s.read(), ":"); columns != "id long, amt long, url string, ref string, plan string" {
		t.Errorf("the columns are %s", columns)
	}
}

func TestTypeLetsAStructIn(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1", `{"id":1,"pw":"S"}`)
	s.write("2", `{"id":2,"geo":{"lat":1.5}}`)
	s.load("1 --exclude pw")
	s.load("2 --exclude pw --evolve --type 'geo=struct<lat double>'")
	s.expect(`id long, geo struct<lat double>: 1|NULL / 2|{"lat":1.5}`)
}

func TestARenamedSecretStaysOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	const old, renamed = `{"id":1,"password":"S"}` + "\n", `{"id":2,"pwd":"S"}` + "\n"
	s.write("1", old)
	s.write("2", strings.Repeat(old, 50)+strings.Repeat(old+renamed, 5)+strings.Repeat(renamed, 50)+old)
	s.write("3", renamed+old)
	s.load("1 --exclude password")
	s.load("2 --exclude password --evolve").notes(`["pwd"]`)
	s.load("3 --exclude password --evolve").notes(`["pwd"]`)
	s.load("3 --exclude pwd --evolve --mode overwrite")
	s.expect("id long: 1 / 2")
}

func TestTheParentOfAFieldIsRenamed(t *testing.T) {
	t.Parallel()
	s := start(t)
	old := strings.Repeat(`{"user":{"n":1,"ssn":"S"}}`+"\n", 3)
	s.write("1", old+strings.Repeat(`{"profile":{"n":2,"ssn":"S"}}`+"\n", 3))
	s.write("2", old+`{"person":{"n":3,"ssn":"S"}}`)
	s.stops("1 --exclude user.ssn", `has the new ["profile"]`).follow("--exclude profile.ssn")
	s.stops("2 --exclude *ssn --where user.n>0 --evolve", `has the new ["person"]`).follow("--rename person=user")
	s.expect(`user struct<n long>, profile struct<n long>: NULL|{"n":2} ×3 / {"n":1}|NULL ×6 / {"n":3}|NULL`)
}
