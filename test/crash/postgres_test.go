//go:build linux

package crash

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func onPostgres(t *testing.T) *site {
	s := onLake(t)
	s.seams = []string{"state.db", "PostgreSQL", "/staging/"}
	s.config.Database = s.linkDatabase(s.useDatabase(services.Postgres(t)), targetRole)
	return s
}

// database is the test's own connection to a PostgreSQL database, which passes no proxy.
type database struct {
	*pgx.Conn
	t       *testing.T
	address string
}

func connect(t *testing.T, address string) *database {
	connection, err := pgx.Connect(t.Context(), address)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = connection.Close(context.Background()) })
	return &database{connection, t, address}
}

// useDatabase takes a database that the site has to itself.
func (s *site) useDatabase(address string) *database {
	d := connect(s.t, address)
	s.memories = append(s.memories, d.remember)
	return d
}

// linkDatabase returns the address for clients.
func (s *site) linkDatabase(d *database, as role) string {
	network := proxy.NewTCP(s.t, d.address, nil)
	s.links = append(s.links, func(p *process) func() {
		network.SetRule(p.statements(as))
		return func() {
			// The target is not waited for, so that a dead client's commit races the next client.
			if as != targetRole && !s.t.Failed() {
				d.awaitEndOfSessions()
			}
			network.SetRule(nil)
		}
	})
	return network.URL
}

// awaitEndOfSessions returns once all that the clients sent has taken effect, or never will.
func (d *database) awaitEndOfSessions() {
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	for {
		var open bool
		testkit.Check(d.t, d.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND application_name = 'lakeload')`).Scan(&open))
		if !open {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (d *database) remember() (reset func()) {
	// lakeload.tables is left alone, since rows that were copied into it would pass for a restored dump.
	found, _ := d.Query(d.t.Context(), `SELECT schemaname || '.' || tablename FROM pg_tables
		WHERE schemaname IN ('public', 'shop', 'lakeload') AND tablename <> 'tables'`)
	tables, err := pgx.CollectRows(found, pgx.RowTo[string])
	testkit.Check(d.t, err)
	if len(tables) == 0 {
		return func() { d.execute("DROP SCHEMA IF EXISTS public, shop, lakeload CASCADE; CREATE SCHEMA public") }
	}
	return d.rememberRows(tables...)
}

// rememberRows takes tables, each with a WHERE clause if only some of its rows are the site's.
func (d *database) rememberRows(selections ...string) (reset func()) {
	var script strings.Builder
	for i, selection := range selections {
		name, _, _ := strings.Cut(selection, " ")
		d.execute(fmt.Sprintf("CREATE TEMPORARY TABLE saved_%d AS SELECT * FROM %s", i, selection))
		fmt.Fprintf(&script, "DELETE FROM %s; INSERT INTO %s OVERRIDING SYSTEM VALUE TABLE saved_%d;", selection, name, i)
	}
	return func() { d.execute(script.String()) }
}

func (d *database) execute(script string) {
	_, err := d.Exec(d.t.Context(), script)
	testkit.Check(d.t, err)
}
