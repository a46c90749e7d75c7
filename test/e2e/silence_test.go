package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// brisk has silence noticed in seconds, and still leaves a busy machine the time to connect.
const brisk = "&connect_timeout=6"

// through returns a database's address behind a proxy.
func (s *site) through(address string, rule proxy.Rule) string {
	return proxy.NewTCP(s.t, address, rule).URL + brisk
}

func intoPostgres(t *testing.T) *site {
	s := &site{t: t, folder: t.TempDir(), table: "public.orders"}
	s.config.Target = services.Postgres(t)
	return s
}

func TestALoadEndsWhenALinkGoesSilent(t *testing.T) {
	t.Parallel()
	once := func(text string) proxy.Rule { return proxy.At(text, 1, proxy.Hang) }
	forGood := func(text string) proxy.Rule { return proxy.HangFrom(once(text)) }
	var checks []func()
	// Each load starts at once, so that they all wait at the same time.
	expect := func(p *process, exit int, mention string, then func(outcome)) {
		p.start()
		checks = append(checks, func() { then(p.exits(exit, mention)) })
	}

	for _, step := range []string{"lock table", "PGCOPY", "commit\x00"} {
		s := intoPostgres(t)
		s.sql("create table orders (id bigint, item text)")
		want := s.items("rows.csv", 1, 3)
		rule := once(step)
		if step == "commit\x00" {
			rule = after("UPDATE lakeload.ledger", rule)
		}
		expect(s.loading("rows.csv --target", s.through(s.config.Target, rule)), 0, "committed", func(outcome) { s.wantRows(want...) })
	}

	target := intoPostgres(t)
	want := target.items("rows.csv", 1, 3)
	silent := proxy.NewTCP(t, target.config.Target, forGood("PGCOPY"))
	far := silent.URL + brisk
	expect(target.loading("rows.csv --commit-timeout 3s --target", far), 3, "silent", func(o outcome) {
		// The link comes back, while the proxy still holds the first try's transaction open.
		silent.SetRule(nil)
		target.command("stream", "commit", o.StreamID, "--target", far).succeeds()
		target.wantRows(want...)
	})

	source := intoPostgres(t)
	source.sql("create table items as select 1 as id")
	for _, rule := range []proxy.Rule{forGood(""), once("lock table"), once("TO STDOUT"), forGood("TO STDOUT")} {
		expect(source.loading("--source-table public.items", source.through(source.config.Target, rule)), 1, "unavailable", func(outcome) { source.wantNoTable() })
	}
	expect(source.command("load", source.through(source.config.Target, nil), "--table", "public.slow", "--query", "select 1 as id from pg_sleep(12)"), 0, "committed", func(outcome) {})

	for setting, step := range map[string]string{"--state": "INSERT INTO lakeload_streams", "--catalog": "FROM iceberg_tables WHERE catalog_name"} {
		s := onLake(t)
		expect(s.loading(s.file("rows.csv", "id", "1"), setting, s.through(services.Postgres(t), forGood(""))), 1, setting, func(outcome) {})
		expect(s.loading("rows.csv", setting, s.through(services.Postgres(t), once(step))), 0, "committed", func(outcome) {})
	}
	for _, check := range checks {
		check()
	}
}

// after applies a rule from the time that a text has been sent.
func after(text string, rule proxy.Rule) proxy.Rule {
	seen := false
	return func(sent []byte) proxy.Action {
		if seen = seen || strings.Contains(string(sent), text); seen {
			return rule(sent)
		}
		return proxy.Pass
	}
}

func TestAReadOnlyDatabaseIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"--target", "--catalog"} {
		s, address := onLake(t), services.Postgres(t)
		s.load(s.file("rows.csv", "id", "1"), setting, address)
		refused := s.loading("rows.csv", setting, address+"&default_transaction_read_only=on").exits(1, setting+" is read-only")
		testkit.Equal(t, "stream", refused.StreamID, "")
		s.command("scan", s.table, setting, address+"&default_transaction_read_only=on").succeeds()
	}
}

func TestLoadsWaitForAConnection(t *testing.T) {
	t.Parallel()
	// Each load uses the server in three ways, and there is no room for one connection of each load.
	server, err := services.StartPostgres("fsync=off", "max_connections=12")
	testkit.Check(t, err)
	t.Cleanup(server.Kill)
	s := &site{t: t, folder: t.TempDir(), table: "public.orders"}
	s.config.State, s.config.Target = server.URL, server.URL
	s.sql("create table orders (id int)")
	iceberg := *s
	iceberg.config.Target, iceberg.config.Catalog = "", server.URL

	var loads []*process
	var want []string
	for id := range 10 {
		query := fmt.Sprintf("select %d as id", id)
		loads, want = append(loads, s.loading("--query", query, server.URL), iceberg.loading("--query", query, server.URL)), append(want, fmt.Sprint(id))
	}
	allSucceed(loads...)
	s.wantRows(want...)
}
