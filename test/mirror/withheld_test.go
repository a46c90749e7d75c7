package mirror

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestWithheldColumnsReachNoFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log --exclude users.password_hash,*token* --hash email --select notes.id")
	s.sql(`create table users (id int, email text primary key, password_hash text); insert into users values (1, 'MARKED@a', 'MARKED'), (2, 'MARKED@b', 'MARKED');
		create table notes (id int primary key, body text, api_token text); insert into notes values (1, 'MARKED', 'MARKED');
		create table keyed (token text primary key, n int); insert into keyed values ('MARKED', 1)`)
	s.run("--exclude user.password_hash", 1, "matches no column")
	for _, change := range []string{
		"select",
		"delete from users where id = 2; update keyed set n = 2",
		"alter table users rename to accounts; insert into accounts values (3, 'MARKED@c', 'MARKED')",
		"alter table accounts rename password_hash to pw; alter table notes add more text default 'MARKED'",
	} {
		s.sql(change)
		c := s.mirroring("--verify")
		if s.ends(c, 0); strings.Contains(c.Out.String()+c.ErrOut.String(), "MARKED") {
			t.Errorf("after %s, the output has a withheld value", change)
		}
	}
	testkit.Equal(t, "the rows by their hashed key", s.rows("users", "id")+" / "+s.rows("accounts", "id"), "1 / 1; 3")
	testkit.Equal(t, "the table without its key", s.rows("keyed", "n"), "2")
	s.sql("create table people as select id, pw as password_hash from accounts; drop table accounts")
	s.run("", 4, "people.password_hash")
	for _, table := range strings.Fields("users accounts notes keyed") {
		if rows := s.loader("scan m." + table); strings.Contains(rows, "MARKED") {
			t.Errorf("table %s has a withheld value:\n%s", table, rows)
		}
	}
	testkit.Check(t, filepath.WalkDir(s.folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(string(testkit.ReadFile(t, path)), "MARKED") {
			t.Errorf("%s has a withheld value", path)
		}
		return err
	}))
}

func TestAColumnThatIsExcludedLaterIsCleared(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log")
	s.sql("create table t (id int primary key, secret text, dropped text); insert into t values (1, 'x', 'y')")
	s.mirror("")
	s.sql("alter table t drop dropped")
	s.mirror("")
	testkit.Equal(t, "with a dropped column", s.rows("t", "secret,dropped"), "x y")
	s.run("--exclude t.secret", 0)
	testkit.Equal(t, "with an excluded one", s.rows("t", "id,secret"), "1 None")
	s.sql("alter table t add more text default 'z'")
	s.mirror("")
	s.sql("alter table t rename secret to renamed")
	s.run("--exclude renamed", 0)
	testkit.Equal(t, "with one that is renamed and excluded", s.rows("t", "secret"), "None")
	s.run("--rename renamed=own", 0)
	s.run("--exclude own", 0)
	testkit.Equal(t, "with one that is excluded by the mirror's name", strings.Contains(s.loader("scan m.t"), "x"), false)
	s.sql("alter table t drop more")
	s.run("--exclude more", 0)
	testkit.Equal(t, "with one that is dropped and excluded", s.rows("t", "more"), "None")
}

func TestWithheldColumnsStayWithheldInTheirTablesHeirs(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--exclude pw,p.secret,parts.secret --hash u.email --rename u.a=x")
	s.sql(`create table u (id int primary key, pw text, email text, a int); insert into u values (1, 'MARKED', 'MARKED', 7);
		create table p (secret text, n int); create table c () inherits (p); insert into c values ('MARKED'); create schema sales; create table sales.u (id int);
		create table parts (id int, secret text) partition by list (id); create table part1 partition of parts default; insert into parts values (1, 'MARKED')`)
	s.run("", 0)
	for _, migration := range []string{
		"alter table u rename pw to p2; alter table u rename email to mail; alter table u rename a to b; alter table u rename to u2",
		"alter table u2 rename p2 to p3; alter table u2 add a int default 8, add pw text; alter table parts detach partition part1",
		"create table u3 as table u2; drop table u2; alter table u3 rename to u2",
	} {
		s.sql(migration)
		s.run("--verify", 0)
	}
	testkit.Equal(t, "the renamed column and its namesake", s.rows("u2", "x,a"), "7 8")
	s.sql("create table u4 as table u2; drop table u2")
	s.run("", 4, "--exclude u4.p3")
	s.flags = append(s.flags, "--exclude", "u4.p3", "--hash", "u4.mail")
	s.sql("create table part2 partition of parts default; insert into parts values (2, 'MARKED')")
	s.run("--select p.n", 0)
	s.sql("alter table parts detach partition part2; alter table part2 rename secret to other; alter table p rename to q")
	s.run("--select p.n", 4, "--exclude part2.other", "--select q.")
	s.run("--select q.n --exclude part2.other", 0)
	for _, table := range strings.Fields("u u2 u4 c q parts part1 part2") {
		if rows := s.loader("scan m." + table); strings.Contains(rows, "MARKED") {
			t.Errorf("table %s has a withheld value:\n%s", table, rows)
		}
	}
}

func TestNoMigrationBringsAWithheldValueIn(t *testing.T) {
	t.Parallel()
	const rename, replace = "alter table users rename pw to pass", "alter table users add copy text; update users set copy = %s; alter table users drop %[1]s"
	for name, c := range map[string]struct {
		flags      string
		migrations []string
		// refusal is the way on that the last run names, if it must fail.
		refusal string
	}{
		"held back, then renamed":  {"--exclude users.pw", []string{fmt.Sprintf(replace, "pw"), "alter table users rename to people"}, "--exclude people.copy"},
		"renamed, then replaced":   {"--exclude pw", []string{rename + "; alter table users rename to people", strings.ReplaceAll(fmt.Sprintf(replace, "pass"), "users", "people")}, ""},
		"inherited":                {"--exclude users.pw", []string{rename + "; create table people () inherits (users); insert into people table users"}, ""},
		"inherited after a rename": {"--exclude users.pw", []string{"alter table users rename to base; create table people () inherits (base); insert into people table base"}, ""},
		"inherited and hashed":     {"--hash pw", []string{rename, "create table people () inherits (users); insert into people table users"}, ""},
		"copied":                   {"--exclude pw", []string{rename + "; create table people as table users"}, "--exclude people.pass"},
		"copied and dropped":       {"--hash users.pw", []string{"create table people (id, email, pass) as table users; drop table users"}, "--hash people.pass"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.flags)
			s.sql("create table users (id int primary key, email text, pw text); insert into users values (1, 'a', 'MARKED')")
			for _, migration := range c.migrations {
				s.run("", 0)
				s.sql(migration)
			}
			if c.refusal != "" {
				s.run("", 4, c.refusal)
			}
			s.sql("create table unrelated (id int, a text, b text)")
			s.run(c.refusal, 0)
			s.run(c.refusal+" --verify", 0)
			if rows := s.loader("scan m.users") + s.loader("scan m.people"); strings.Contains(rows, "MARKED") {
				t.Errorf("a table has a withheld value:\n%s", rows)
			}
		})
	}
}

func TestAColumnThatIsHashedLaterKeepsNoClearValue(t *testing.T) {
	everyWay(t, func(t *testing.T, s *site) {
		s.sql("create table t (id int primary key, dropped text, renamed text); insert into t values (1, 'MARKED', 'MARKED'); create table kept as table t")
		s.flags = append(s.flags, "--rename", "t.renamed=own")
		s.run("", 0)
		s.sql("alter table t drop dropped; drop table kept")
		s.run("", 0)
		s.run("--hash dropped,own", 0, "loader table alter m.kept --drop-column dropped")
		s.run("--hash dropped,own --verify", 0)
		testkit.Equal(t, "the dropped column", s.rows("t", "dropped"), "None")
		testkit.Equal(t, "the length of the other", len(s.rows("t", "own")), 64)
	})
}

func TestAnOptionMayComeOnTheNightOfARename(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"--exclude", "--hash"} {
		s := newSite(t, "")
		s.sql("create table t (id int primary key, pw text); insert into t values (1, 'MARKED'); create table u as table t")
		s.run("", 0)
		s.sql("alter table t rename pw to pass; alter table u rename pw to word; alter table u rename to v")
		s.run(option+" pw", 0)
		testkit.Equal(t, "the next run", s.run(option+" pw --verify", 0).Status, "no_changes")
		if rows := s.loader("scan m.t") + s.loader("scan m.v"); strings.Contains(rows, "MARKED") {
			t.Errorf("with %s a table has a withheld value:\n%s", option, rows)
		}
	}
}

func TestTheWaysOnAfterAHashedColumnIsDropped(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--hash email")
	s.sql("create table t (id int primary key, email text); insert into t values (1, 'MARKED'); create table u as table t")
	s.run("", 0)
	s.sql("alter table t add mail text; update t set mail = email; alter table t drop email; alter table u drop email, add n int default 7")
	s.run("", 4, "--rename t.mail=email", "loader table alter m.u --drop-column")
	s.loader("table alter m.u --drop-column email")
	s.flags = append(s.flags, "--rename", "t.mail=email")
	s.run("", 0)
	testkit.Equal(t, "the new column", s.rows("u", "n"), "7")
	hashed := s.rows("t", "email")
	s.sql("alter table t rename to v; create table heir () inherits (v); insert into heir table v; create table copy as table only v")
	s.run("", 4, "--hash copy.mail")
	testkit.Equal(t, "the heirs' values", s.rows("v", "email")+s.rows("heir", "email"), hashed+hashed)
	testkit.Equal(t, "their length", len(hashed), 64)
}
