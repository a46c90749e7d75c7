// Package e2e tests Lakeload from outside: real loader processes and the Go API, real servers, and PyIceberg as the reader.
package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// site is where one test's loads go: the settings, a working folder and a table name.
type site struct {
	t      *testing.T
	folder string
	table  string
	config bulkload.Config
	// s3 is zero where nothing is on S3.
	s3 services.S3Folder
	// reader is nil for a PostgreSQL target.
	reader pyiceberg.Catalog
	// unproxied is set where the settings lead through proxies.
	unproxied *site
}

func (s *site) direct() *site { return cmp.Or(s.unproxied, s) }

func onLake(t *testing.T) *site {
	s := &site{t: t, folder: t.TempDir(), table: "shop.orders"}
	s.config.Lake = filepath.Join(s.folder, "lake")
	s.reader = pyiceberg.Lake(s.config.Lake)
	return s
}

var exportS3 sync.Once

// onServers has its state in PostgreSQL and a folder on S3, but no target yet.
func onServers(t *testing.T) *site {
	s := &site{t: t, folder: t.TempDir(), table: "shop.orders", s3: services.S3(t)}
	s.config.State = services.Postgres(t)
	// The Go API reaches S3 by the environment. All tests share the one server, so they can still run in parallel.
	exportS3.Do(func() {
		for _, variable := range s.s3.Env() {
			name, value, _ := strings.Cut(variable, "=")
			testkit.Check(t, os.Setenv(name, value))
		}
	})
	return s
}

func onSQLCatalog(t *testing.T) *site {
	s := onServers(t)
	s.config.Catalog, s.config.Warehouse = services.Postgres(t), s.s3.URL
	s.reader = pyiceberg.SQL(s.config.Catalog, s.s3.URL).WithS3(s.s3)
	return s
}

func onRESTCatalog(t *testing.T) *site {
	s, server := onServers(t), services.RESTCatalog(t)
	s.config.Catalog, s.table = server.URL, server.Namespace+".orders"
	s.reader = pyiceberg.REST(server.URL).WithS3(server.S3)
	return s
}

func onPostgres(t *testing.T) *site {
	s := onServers(t)
	s.config.Target, s.config.Staging = services.Postgres(t), s.s3.URL
	return s
}

type siteKinds map[string]func(*testing.T) *site

var serverSites = siteKinds{"SQL catalog": onSQLCatalog, "REST catalog": onRESTCatalog, "PostgreSQL": onPostgres}

// each runs a test on each kind of site, in parallel.
func (kinds siteKinds) each(t *testing.T, test func(t *testing.T, newSite func(*testing.T) *site)) {
	for name, newSite := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newSite)
		})
	}
}

func everywhere(t *testing.T, test func(t *testing.T, newSite func(*testing.T) *site)) {
	t.Parallel()
	siteKinds{"lake": onLake}.each(t, test)
	serverSites.each(t, test)
}
