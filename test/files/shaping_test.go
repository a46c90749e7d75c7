package files

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
)

const (
	users  = "id,Email,password_hash,age,paid\n1,a@x,S1,17,true\n2,b@y,S2,40,false\n3,,S3,,true\n"
	nested = `{"id":1,"user":{"name":"Ann","age":17,"password":"S1"},"user_name":"n"}` + "\n" + `{"id":2,"user":{"name":"Bo","age":40,"password":"S2"}}` + "\n" + `{"id":3,"user":null}` + "\n"
)

func TestShaping(t *testing.T) {
	tell(t, map[string]story{
		"select in any spelling":      {file: users, flags: "--select ID,email", want: "id long, email string: 1|a@x / 2|b@y / 3|NULL"},
		"a pattern keeps its _":       {file: users, flags: "--exclude *_hash,e*,age", want: "id long, paid boolean: 1|true / 2|false / 3|true"},
		"exclude wins over select":    {file: users, flags: "--select id,pa* --exclude password_hash", want: "id long, paid boolean: 1|true / 2|false / 3|true"},
		"by the new name":             {file: users, flags: "--rename Email=mail --select mail", want: "mail string: NULL / a@x / b@y"},
		"a renamed one stays out":     {file: users, flags: "--rename age=years --exclude age,Email,p*", want: "id long: 1 / 2 / 3"},
		"where on an excluded column": {file: users, flags: "--select id --where 'age >= 18 or age is null'", want: "id long: 2 / 3"},
		"NULL does not pass where":    {file: users, flags: "--select id --where 'not age < 18'", want: "id long: 2"},
		"NULL passes a check":         {file: users, flags: "--select id --check age>17 --max-bad-rows 1", want: "id long: 2 / 3"},
		"no check of filtered rows":   {file: users, flags: "--select id --check age>17 --where id>1", want: "id long: 2 / 3"},
		"constants":                   {file: "id\n1\n", flags: "--add zip=007 --add N=5 --type n=int --add e=a=b --where n=5", want: "id long, zip string, n int, e string: 1|007|5|a=b"},
		"a constant beside --schema":  {file: "id\n1\n", flags: "--schema 'id int' --add at=eu", want: "id int, at string: 1|eu"},
		"a constant masks a column":   {file: "id,pin\n1,S\n", flags: "--add pin=x", stops: "has its own column", follow: "--exclude pin", want: "id long, pin string: 1|x"},
		"a nested field":              {file: nested, flags: "--exclude user.password,user.age,user_name", want: `id long, user struct<name string>: 1|{"name":"Ann"} / 2|{"name":"Bo"} / 3|NULL`},
		"a path is no column's name":  {file: nested, flags: "--select user.name", want: `user struct<name string>: NULL / {"name":"Ann"} / {"name":"Bo"}`},
		"* excludes at any depth":     {file: nested, flags: "--exclude *pass*,*name", want: `id long, user struct<age long>: 1|{"age":17} / 2|{"age":40} / 3|NULL`},
		"where on a nested field":     {file: nested, flags: "--select id,user.name --where user.age>17", want: `id long, user struct<name string>: 2|{"name":"Bo"}`},
		"where in an excluded struct": {file: nested, flags: "--select id --where user.age>17", want: "id long: 2"},
		"where on a flattened field":  {file: nested, flags: "--flatten --select id,user_age --where 'user.password is not null'", want: "id long, user_age long: 1|17 / 2|40"},
	})
}

func TestATypoLetsNothingThrough(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("a.csv", users)
	s.write("b.jsonl", nested)
	s.stops("a.csv --exclude pasword_hash", `--exclude names "pasword_hash", which matches no column`)
	s.stops("a.csv --exclude password_hash,secret*", `"secret*", which matches no column`)
	s.stops("a.csv --select id,nme", `--select names "nme"`)
	s.stops("a.csv --where 'agee is null'", `--where names "agee"`)
	s.stops("a.csv --check agee>0", `--check names "agee"`)
	s.stops("a.csv --where email>5", "email")
	s.stops("b.jsonl --exclude password", "whole path")
	s.stops("b.jsonl --exclude user_name.first", "no such field")
	s.load("a.csv --select id,age")
	s.stops("a.csv --exclude pasword_hash,email,paid", `"pasword_hash", which matches no column`)
	s.stops("a.csv --exclude password_hash,email", `no column "paid"`).follow("--evolve")
}

func TestALostNameHoldsNewColumnsBack(t *testing.T) {
	t.Parallel()
	for name, night := range map[string][3]string{
		"csv":  {"id,password\n1,S1\n", "id,passwd,city\n2,S2,Rome\n", "id,password\n3,S3\n"},
		"json": {`{"id":1,"password":"S1"}`, `{"id":2,"passwd":"S2","city":"Rome"}`, `{"id":3,"password":"S3"}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.write("1", night[0])
			s.write("2", night[1])
			s.write("3", night[2])
			s.load("1 --exclude password")
			s.load("2 --exclude password").notes("no new column is added")
			s.load("2 --exclude password --evolve").notes(`"city" "passwd"`)
			// One load may have the files from before the change, and from after it.
			s.load("3 2 --exclude password --evolve").notes("no new column is added")
			s.expect("id long: 1 / 2 ×3 / 3")
			s.load("2 --exclude passwd --evolve")
			s.expect("id long, city string: 1|NULL / 2|NULL ×3 / 2|Rome / 3|NULL")
		})
	}
}

func TestAConditionsColumnGoesMissing(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1", `{"id":1,"score":5,"gone":null}`+"\n"+`{"id":2,"score":1,"gone":"yes"}`)
	s.write("2", `{"id":3}`)
	s.write("3", `{"id":4,"removed":"yes"}`)
	s.load("1 --select id --where score>2 --check 'gone is null'")
	s.stops("2 --select id --where score>2", `--where tests column "score", which the input lacks`, "score is not null and (…)")
	s.load("2 --select id --where 'score is not null and (score>2)'")
	s.load("2 --where 'gone is null'").notes("takes for NULL")
	s.stops("3 --where 'gone is null' --evolve", `has the new ["removed"]`).follow("--rename removed=gone + --exclude gone")
	s.stops("3 --where 'gone is null' --select id", `has the new ["removed"]`).follow("--rename removed=gone")
	s.expect("id long: 1 / 3")
}

func TestWhereInAnUpsert(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1", "id,region,op\n1,eu,U\n2,eu,U\n3,eu,U\n4,eu,U\n")
	s.write("2", "id,region,op\n1,us,U\n2,,D\n3,us,D\n5,,U\n")
	flags := ` --mode upsert --key id --delete-when op=D --select id,region --where 'region is not null and region >= region and id < 9 and not id in (1, 3) or id = 0'`
	s.load("1 --mode upsert --key id --delete-when op=D --select id,region")
	done := s.load("2" + flags)
	testkit.Equal(t, "read and filtered", [2]int64{done.Rows.Read, done.Rows.Filtered}, [2]int64{4, 3})
	s.expect("id long, region string: 1|eu / 3|eu / 4|eu")
}

func hashOf(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func TestHash(t *testing.T) {
	s := start(t)
	s.write("1", "User ID,n,mail\n007,1,a@x\n7,2,\n")
	s.write("2", `{"user_id":7,"n":3,"mail":"b@y"}`)
	s.write("3", `{"user_id":8,"n":4,"email":"c@z"}`)
	const upsert = " --mode upsert --key user_id --missing null --evolve"
	t.Setenv("LAKELOAD_HASH_KEY", "")
	s.stops("1 --hash userid,mail"+upsert, "LAKELOAD_HASH_KEY")
	t.Setenv("LAKELOAD_HASH_KEY", "k")
	s.stops("1 --hash userid,mial"+upsert, `"mial", which matches no column`)
	s.stops("1 --hash n --order-by n"+upsert, "no order")
	s.load("1 --hash userid,mail" + upsert)
	s.stops("2 --hash user_id"+upsert, `"mail" is hashed`).follow("--hash mail")
	s.stops("2 --hash user_id --mode overwrite", `"mail" is hashed`)
	s.stops("3 --hash user_id,mail"+upsert, `lacks column "mail"`).follow("--rename email=mail")
	s.stops("2 --hash user_id,mail,n"+upsert, "holds values that are not hashed")
	t.Setenv("LAKELOAD_HASH_KEY", "other")
	s.stops("2 --hash user_id,mail"+upsert, "another key")
	for _, row := range []string{hashOf("k", "007") + "|1|" + hashOf("k", "a@x"), hashOf("k", "7") + "|3|" + hashOf("k", "b@y"), hashOf("k", "8") + "|4|" + hashOf("k", "c@z")} {
		if table := s.read(); !strings.Contains(table, row) || strings.Count(table, " / ") != 2 || !strings.HasPrefix(table, "user_id string, n long, mail string:") {
			t.Errorf("the table lacks %s, or has more: %s", row, table)
		}
	}
	t.Setenv("LAKELOAD_HASH_KEY", "k")
	s.load("2 --hash user_id,mail,n --mode overwrite --evolve")
	s.expect("user_id string, n string, mail string: " + hashOf("k", "7") + "|" + hashOf("k", "3") + "|" + hashOf("k", "b@y"))
}

func TestHashOfNestedFields(t *testing.T) {
	t.Setenv("LAKELOAD_HASH_KEY", "k")
	s := start(t)
	s.write("1", `{"user":{"pin":12,"n":1},"cards":[{"no":"x"},{"no":null}]}`)
	for range 2 {
		s.load("1 --hash user.pin,cards.no")
	}
	s.expect(fmt.Sprintf(`user struct<pin string, n long>, cards list<struct<no string>>: {"pin":%q,"n":1}|[{"no":%q},{"no":null}] ×2`, hashOf("k", "12"), hashOf("k", "x")))
}

func TestConditionsSeeTheClearText(t *testing.T) {
	t.Setenv("LAKELOAD_HASH_KEY", "k")
	s := start(t)
	s.write("1", "id,n\n9,1\n10,2\n11,20\n")
	s.write("2", "id,n\nx,1\n")
	s.load("1 --hash id --where 'id > 9.5 and n < id'")
	s.stops("2 --hash id --where id>9", "holds other text")
	s.expect("id string, n long: " + hashOf("k", "10") + "|2")
}

func TestLoadTime(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("1", "n\n"+strings.Repeat("1\n", 100_000))
	before := time.Now().Truncate(time.Millisecond)
	s.load("1 1 --load-time-column loaded_at")
	row, found := strings.CutPrefix(s.read(), "n long, loaded_at timestamptz: 1|")
	stamp, _, _ := strings.Cut(row, " ×")
	if at, err := time.Parse(time.RFC3339, stamp); !found || err != nil || at.Before(before) || at.After(time.Now()) || strings.Contains(row, " / ") {
		t.Errorf("after a load that began at %v, the table is %s", before, s.read())
	}
	s.stops("1 --load-time-column n", "has its own column")
	s.stops("1 --load-time-column at", "no column").follow("--evolve")
}

func TestAnAddedKeyNeedsAFreshStart(t *testing.T) {
	t.Parallel()
	s := start(t)
	const flags = " --add site=eu --key id,site --evolve"
	s.write("1", "id,n\n1,1\n2,1\n")
	s.write("2", "id,n,op\n1,2,U\n2,0,D\n")
	s.load("1")
	s.stops("1 --mode upsert"+flags, "is a new column").follow("--mode overwrite")
	// The delete's 0 only stands in for a value, and fails no check.
	s.load("2 --mode upsert --delete-when op=D --check n>0" + flags)
	s.expect("id long, n long, site string: 1|2|eu")
}

func TestACheckpointOfAHashedTableMoves(t *testing.T) {
	t.Setenv("LAKELOAD_HASH_KEY", "k")
	s := start(t)
	s.write("1", "mail\nx\n")
	s.load("1 --hash mail --incremental")
	testkit.Must(s.client.MoveCheckpoint(t.Context(), table, "files", "", nil))
	s.stops("1 --incremental", "is hashed").follow("--hash mail")
	s.expect("mail string: " + hashOf("k", "x") + " ×2")
}
