package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

// file writes a file in the site's folder, and returns its name.
func (s *site) file(name string, lines ...string) string {
	s.t.Helper()
	testkit.WriteFile(s.t, s.folder, name, strings.Join(lines, "\n")+"\n")
	return name
}

// items writes a CSV file of n rows (id, item), and returns the rows as wantRows takes them.
func (s *site) items(name string, firstID, n int) (rows []string) {
	lines := []string{"id,item"}
	for id := firstID; id < firstID+n; id++ {
		lines, rows = append(lines, fmt.Sprintf("%d,i%[1]d", id)), append(rows, fmt.Sprintf(`%d, "i%[1]d"`, id))
	}
	s.file(name, lines...)
	return rows
}

// python runs PyIceberg code that sees the site's table as `table`.
func (s *site) python(code string) string {
	s.t.Helper()
	return s.reader.Run(s.t, "table = catalog.load_table(args[0])\n"+strings.TrimSpace(code), s.table)
}

// sql runs a statement in the PostgreSQL target, and spells its rows as randomrows.Lines would.
func (s *site) sql(statement string) []string {
	s.t.Helper()
	return services.Query(s.t, s.direct().config.Target, statement)
}

func (s *site) hasTable() bool {
	s.t.Helper()
	if s.reader == nil {
		return s.sql("select to_regclass('" + s.table + "') is not null")[0] == "true"
	}
	return s.reader.Run(s.t, "print(catalog.table_exists(args[0]))", s.table) == "True"
}

// rows reads the table without Lakeload.
func (s *site) rows() []string {
	s.t.Helper()
	if s.reader == nil {
		return randomrows.Sorted(s.sql("select * from " + s.table))
	}
	return s.reader.Read(s.t, s.table).Sorted()
}

func (s *site) wantRows(want ...string) {
	s.t.Helper()
	randomrows.EqualLines(s.t, s.rows(), randomrows.Sorted(want))
}

func (s *site) wantNoTable() {
	s.t.Helper()
	if s.hasTable() {
		s.t.Fatalf("there is a table, with the rows %q", s.rows())
	}
}

func (s *site) wantSnapshots(want int) {
	s.t.Helper()
	if s.reader != nil {
		testkit.Equal(s.t, "snapshots", s.python("print(len(table.snapshots()))"), strconv.Itoa(want))
	}
}

// outliveLeases moves the state store's clock past the claims and leases of dead processes.
func (s *site) outliveLeases() {
	s.t.Helper()
	address := s.direct().config.State
	if address == "" {
		address = filepath.Join(s.config.Lake, "state.db")
	}
	store, err := statemachine.Open(s.t.Context(), address, statemachine.Options{})
	testkit.Check(s.t, err)
	defer store.Close()
	testkit.Check(s.t, store.ShiftClock(s.t.Context(), time.Minute))
}

func (s *site) status(label string) outcome {
	s.t.Helper()
	return s.command("stream", "status", "--table", s.table, "--label", label).succeeds()
}

func (s *site) maintaining() *process {
	return s.command("table", "maintain", s.table, "--keep-for", "0s", "--orphan-age", "0s")
}
