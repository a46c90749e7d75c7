package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// asUserWith returns a database's address for a new user, who has only these privileges on its present tables.
func (s *site) asUserWith(privileges, database string) string {
	s.t.Helper()
	address, err := url.Parse(database)
	testkit.Check(s.t, err)
	conn := services.Connect(s.t, database)
	user := "user_of_" + strings.TrimPrefix(address.Path, "/")
	_, err = conn.Exec(s.t.Context(), fmt.Sprintf(`create user %s password '%s';
		revoke create on schema public from public; grant %s on all tables in schema public to %[1]s`, user, secret, privileges))
	testkit.Check(s.t, err)
	address.User = url.UserPassword(user, secret)
	return address.String()
}

func TestTheDocumentedPrivilegesAreEnough(t *testing.T) {
	t.Parallel()
	s := onSQLCatalog(t)
	id := s.command("stream", "create", "--table", s.table, "--schema", "id long").succeeds().StreamID
	s.config.State = s.asUserWith("select, insert, update, delete", s.config.State)
	s.config.Catalog = s.asUserWith("select, insert, update", s.config.Catalog)

	s.command("stream", "write", id, "--slot", "0", s.file("a.csv", "id", "1")).succeeds()
	s.command("stream", "commit", id).succeeds()
	s.load(upsertByID+s.file("b.csv", "id", "2"), "--label", "night")
	s.maintaining().succeeds()
	s.command("gc").succeeds()
	s.wantRows("1", "2")
}
