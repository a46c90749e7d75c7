package e2e

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestAWrongSettingIsNamed(t *testing.T) {
	t.Parallel()
	wrongPassword := strings.NewReplacer(services.PostgresPassword, "wrong-"+secret).Replace
	noDatabase := strings.NewReplacer("/test_", "/missing_").Replace
	// The proxies hang up on everything.
	deadDatabase := func(s *site, address string) string {
		return proxy.NewTCP(s.t, address, func([]byte) proxy.Action { return proxy.CutBefore }).URL
	}
	deadServer := func(s *site, address string) string {
		return proxy.NewHTTP(s.t, address, proxy.Random(0, 1, proxy.DropRequest)).URL
	}
	for name, c := range map[string]struct {
		newSite func(*testing.T) *site
		spoil   func(*site)
		names   string
	}{
		"state password":   {onSQLCatalog, func(s *site) { s.config.State = wrongPassword(s.config.State) }, "--state"},
		"state database":   {onSQLCatalog, func(s *site) { s.config.State = noDatabase(s.config.State) }, "--state"},
		"state server":     {onSQLCatalog, func(s *site) { s.config.State = deadDatabase(s, s.config.State) }, "--state"},
		"catalog password": {onSQLCatalog, func(s *site) { s.config.Catalog = wrongPassword(s.config.Catalog) }, "--catalog"},
		"catalog database": {onSQLCatalog, func(s *site) { s.config.Catalog = noDatabase(s.config.Catalog) }, "--catalog"},
		"catalog server":   {onSQLCatalog, func(s *site) { s.config.Catalog = deadDatabase(s, s.config.Catalog) }, "--catalog"},
		"REST server":      {onRESTCatalog, func(s *site) { s.config.Catalog = deadServer(s, s.config.Catalog) }, "--catalog"},
		"target password":  {onPostgres, func(s *site) { s.config.Target = wrongPassword(s.config.Target) }, "--target"},
		"target database":  {onPostgres, func(s *site) { s.config.Target = noDatabase(s.config.Target) }, "--target"},
		"target server":    {onPostgres, func(s *site) { s.config.Target = deadDatabase(s, s.config.Target) }, "--target"},
		"S3 key":           {onSQLCatalog, func(s *site) { s.s3.SecretKey = "wrong-" + secret }, "AWS_SECRET_ACCESS_KEY"},
		"S3 server":        {onSQLCatalog, func(s *site) { s.s3.Endpoint = deadServer(s, s.s3.Endpoint) }, "AWS_ENDPOINT_URL"},
		"bucket":           {onSQLCatalog, func(s *site) { s.s3.Endpoint = withoutBuckets(s.t) }, `bucket "lake" does not exist`},
		"staging bucket":   {onPostgres, func(s *site) { s.s3.Endpoint = withoutBuckets(s.t) }, `bucket "lake" does not exist`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := c.newSite(t)
			spoilt := *s
			c.spoil(&spoilt)
			spoilt.loading(s.file("rows.csv", "id", "1")).exits(1, c.names)
			s.wantNoTable()
			s.wantNoSecretStored()
		})
	}
}

// withoutBuckets answers as S3 does for a missing bucket. SeaweedFS would create the bucket instead.
func withoutBuckets(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>NoSuchBucket</Code></Error>", http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (s *site) wantNoSecretStored() {
	s.t.Helper()
	program, err := services.PostgresProgram("pg_dump")
	testkit.Check(s.t, err)
	dump, err := exec.CommandContext(s.t.Context(), program, "--data-only", s.config.State).Output()
	testkit.Check(s.t, err)
	for line := range strings.Lines(string(dump)) {
		if strings.Contains(line, secret) || strings.Contains(line, hex.EncodeToString([]byte(secret))) {
			s.t.Fatalf("the state store holds a secret: %s", line)
		}
	}
}

func TestAViolatedConstraintFailsAndARetryNeedsNoInput(t *testing.T) {
	t.Parallel()
	s := onPostgres(t)
	s.table = "public.orders"
	s.sql("create table orders (id bigint primary key, item text)")
	s.sql("insert into orders values (2, 'old')")
	want := s.items("rows.csv", 1, 3)
	failed := s.loading("rows.csv --label night").exits(1, "orders_pkey", "(id)=(2)", "stream retry")
	testkit.Equal(t, "state", failed.State, "COMMIT_FAILED")
	s.wantRows(`2, "old"`)
	s.wantNoSecretStored()

	testkit.Check(t, os.Remove(filepath.Join(s.folder, "rows.csv")))
	s.sql("delete from orders")
	s.command("gc").succeeds()
	s.command("stream", "retry", failed.StreamID).succeeds()
	s.wantRows(want...)
	s.items("rows.csv", 1, 3)
	testkit.Equal(t, "the same load", s.load("rows.csv --label night").Status, "already_committed")
}

func TestALakeOfANewerReleaseIsLeftUntouched(t *testing.T) {
	t.Parallel()
	s := onLake(t)
	id := s.load(s.file("rows.csv", "id", "1")).StreamID
	store, err := sql.Open("sqlite", filepath.Join(s.config.Lake, "state.db"))
	testkit.Check(t, err)
	_, err = store.ExecContext(t.Context(), "INSERT INTO lakeload_migrations (version_id, is_applied) VALUES (999, TRUE)")
	testkit.Check(t, err)
	testkit.Check(t, store.Close())

	before := contents(t, s.config.Lake)
	for _, p := range []*process{s.loading("rows.csv"), s.command("stream", "cancel", id), s.command("gc"), s.maintaining()} {
		p.exits(1, "newer release")
	}
	testkit.Equal(t, "the lake is as it was", contents(t, s.config.Lake) == before, true)
}

// contents returns the names and bytes of all that lies in a folder.
func contents(t *testing.T, folder string) string {
	var all strings.Builder
	testkit.Check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		fmt.Fprintf(&all, "%s %x\n", path, content)
		return err
	}))
	return all.String()
}
