package catalog

import (
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

func TestPostgresWritesAreDurableWhateverTheDefault(t *testing.T) {
	db, err := openPostgres(Config{Address: services.Postgres(t)})
	testkit.Check(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	// A deferred trigger sees the setting as the commit does.
	_, err = db.ExecContext(t.Context(), `SET synchronous_commit = off; CREATE TABLE t (id int PRIMARY KEY);
		CREATE FUNCTION insist() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER insist AFTER INSERT OR UPDATE ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION insist()`)
	testkit.Check(t, err)
	for _, statement := range []string{"INSERT INTO t VALUES ($1) ON CONFLICT DO NOTHING", "UPDATE t SET id = 2 WHERE id = $1"} {
		if changed, err := db.write(t.Context(), statement, 1); err != nil || changed != 1 {
			t.Errorf("%s changed %d rows: %v", statement, changed, err)
		}
	}
}
