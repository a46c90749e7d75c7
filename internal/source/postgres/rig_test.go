package postgres_test

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) {
	postgres.UseSmallRanges()
	postgres.WaitBrieflyForStatistics()
	_ = os.Setenv("LAKELOAD_HASH_KEY", hashKey)
	services.Main(m)
}

const table = "shop.t"

// rig is a database, and a lake whose table shop.t is loaded from it.
type rig struct {
	t *testing.T
	// url is the loads' source, and admin the same database for its superuser.
	url, admin, lake string
	db               *pgx.Conn
	client           *engine.Client
	onStep           func(string)
}

func newRig(t *testing.T, setUp string) *rig {
	t.Helper()
	t.Parallel()
	return newRigAt(t, services.Postgres(t), setUp)
}

func newRigAt(t *testing.T, address, setUp string) *rig {
	t.Helper()
	r := &rig{t: t, url: address, admin: address, lake: filepath.Join(t.TempDir(), "lake")}
	r.db = r.connect()
	r.open(engine.Config{Lake: r.lake, Workers: 3})
	r.exec(setUp)
	return r
}

func (r *rig) open(config engine.Config) {
	client, err := engine.Open(config)
	testkit.Check(r.t, err)
	r.client = client
	r.t.Cleanup(func() { testkit.Check(r.t, client.Close()) })
}

func (r *rig) connect() *pgx.Conn { return services.Connect(r.t, r.admin) }

func (r *rig) exec(statements string) {
	r.t.Helper()
	_, err := r.db.Exec(r.t.Context(), statements)
	testkit.Check(r.t, err)
}

// session runs statements on a connection of its own, and returns a function that runs more.
func (r *rig) session(first string) func(string) {
	conn := r.connect()
	run := func(statements string) {
		r.t.Helper()
		_, err := conn.Exec(r.t.Context(), statements)
		testkit.Check(r.t, err)
	}
	run(first)
	return run
}

// readAsGuest makes the loads read as a role that has only SELECT on these relations, and returns its name.
func (r *rig) readAsGuest(relations string) string {
	role := "guest_" + strings.ToLower(rand.Text())
	r.exec("CREATE ROLE " + role + " LOGIN PASSWORD '" + services.PostgresPassword + "'; GRANT SELECT ON " + relations + " TO " + role)
	r.url = strings.Replace(r.admin, "//test:", "//"+role+":", 1)
	return role
}

// setCheckpoint is `loader checkpoint set`.
func (r *rig) setCheckpoint(name, source, value string) {
	r.t.Helper()
	_, err := r.client.MoveCheckpoint(r.t.Context(), table, name, source, json.RawMessage(value))
	testkit.Check(r.t, err)
}

// load takes flags as one text, split before each --.
func (r *rig) load(flags string) load.Report {
	r.t.Helper()
	given := []string{"table=" + table}
	for _, flag := range strings.Split(" "+flags, " --")[1:] {
		given = append(given, strings.Replace(flag, " ", "=", 1))
	}
	report := load.Run(r.t.Context(), r.client, load.Options{Sources: []string{r.url}, Given: options.Of(r.t, given...)}, &load.Observer{OnStep: r.onStep})
	if text, _ := json.Marshal(report); strings.Contains(string(text), services.PostgresPassword) {
		r.t.Fatalf("the password is in %s", text)
	}
	return report
}

// loads checks that a load reads so many rows, or finds nothing.
func (r *rig) loads(flags string, read int64) load.Report {
	r.t.Helper()
	report, status := r.load(flags), load.Committed
	if read == 0 {
		status = load.NoChanges
	}
	if report.Status != status || report.Rows.Read != read {
		r.t.Fatalf("%s: %s with %d rows (%v), want %s with %d", flags, report.Status, report.Rows.Read, report.Err(), status, read)
	}
	return report
}

func (r *rig) fails(flags string, code fault.Code, text string) {
	r.t.Helper()
	if got := r.load(flags).Error; got == nil || got.Code != code || !strings.Contains(got.Error(), text) {
		r.t.Errorf("%s: got %#v, want %s with %q", flags, got, code, text)
	}
}

// lines returns the table's rows, each as JSON values with commas between, sorted as text.
func (r *rig) lines() []string {
	r.t.Helper()
	return randomrows.Scan(r.t, r.client, table, "", randomrows.Joined(scalar.AppendJSON))
}

// holds checks the table's first column, or as many as the wanted lines have.
func (r *rig) holds(want ...string) {
	r.t.Helper()
	got := r.lines()
	if !slices.EqualFunc(got, want, func(line, start string) bool { return strings.HasPrefix(line+",", start+",") }) {
		r.t.Fatalf("the table holds %.60q, want %q", got, want)
	}
}

// mirrors checks the table against a query of one text column that spells each row.
func (r *rig) mirrors(query string) {
	r.t.Helper()
	found, _ := r.db.Query(r.t.Context(), query)
	want, err := pgx.CollectRows(found, pgx.RowTo[string])
	testkit.Check(r.t, err)
	slices.Sort(want)
	if got := r.lines(); !slices.Equal(got, want) {
		r.t.Fatalf("the table's %d rows differ from the %d of the source", len(got), len(want))
	}
}
