package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
)

// forbidCommits puts a gateway before the catalog that answers commits with 403, until allow is called.
func (s *site) forbidCommits() (allow func()) {
	server, err := url.Parse(s.config.Catalog)
	testkit.Check(s.t, err)
	onward, allowed := httputil.NewSingleHostReverseProxy(server), new(atomic.Bool)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if isCommit(request) && !allowed.Load() {
			w.WriteHeader(http.StatusForbidden)
		} else {
			onward.ServeHTTP(w, request)
		}
	}))
	s.t.Cleanup(gateway.Close)
	s.config.Catalog = gateway.URL
	return func() { allowed.Store(true) }
}

func TestAForbiddenCommitSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	s := onRESTCatalog(t)
	s.load(s.file("1.csv", "id", "1"))
	allow := s.forbidCommits()
	refused := s.loading(s.file("2.csv", "id", "2")).exits(3, "403", "_TOKEN", "then finish it with `loader stream commit")
	allow()
	s.command("stream", "commit", refused.StreamID).succeeds()
	s.wantRows("1", "2")
}

func TestAFirstLoadThatCannotBeCalledBackEndsEitherWay(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"COMMIT_SUCCESS", "CANCELLED"} {
		s := onRESTCatalog(t)
		allow := s.forbidCommits()
		id := s.loading(s.file("1.csv", "id", "1")).exits(3, "403", "_TOKEN").StreamID
		allow()
		s.command("stream", "cancel", id).exits(3, "loader table create")
		s.wantNoTable()
		want := []string{"1"}
		if ending == "CANCELLED" {
			s.command("table", "create", s.table, "--schema", "id long").succeeds()
			want = nil
		}
		testkit.Equal(t, "state", s.command("stream", "commit", id).wait().State, ending)
		s.wantRows(want...)
	}
}

func TestATableDroppedDuringTheCommitIsNotSaidToBeUnchanged(t *testing.T) {
	t.Parallel()
	s := onRESTCatalog(t)
	s.load(s.file("1.csv", "id", "1"))
	g := s.newGate(s.config.Catalog, 0, isCommit)
	p := s.loading(s.file("2.csv", "id", "2"), "--catalog", g.url).start()
	g.await(p)
	s.reader.Run(t, "catalog.drop_table(args[0])", s.table)
	g.open()
	o := p.exits(3, "may have applied")
	testkit.Equal(t, "the outcome", o.Status+" "+o.State+" "+o.Error.Code, "unknown COMMIT_FAILED untraceable")
}

func TestACommitThatCannotReachTheStoreIsNotSaidToHaveFailed(t *testing.T) {
	t.Parallel()
	s, n := onSQLCatalog(t).proxied()
	id := s.load(s.file("1.csv", "id", "1")).StreamID
	n.databases[0].SetRule(func([]byte) proxy.Action { return proxy.CutBefore })
	testkit.Equal(t, "status", s.command("stream", "commit", id).exits(3, "run this command again").Status, "unknown")
	n.calm()
	s.command("stream", "commit", "no-such-stream").exits(1)
}
