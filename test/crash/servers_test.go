//go:build linux

package crash

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

const storeCommit = `the state store gets "COMMIT`

// onServers has its state store on PostgreSQL and its warehouse on S3, and no catalog yet.
// Nothing is on its disk, so a power loss is no more than a kill.
func onServers(t *testing.T, warehouse services.S3Folder) *site {
	s := onLake(t)
	s.seams = []string{storeCommit, "S3 gets PUT"}
	s.config.State = s.linkDatabase(s.useDatabase(services.Postgres(t)), storeRole)
	s.useBucket(warehouse)
	return s
}

func onSQLCatalog(t *testing.T) *site {
	s := onServers(t, services.S3(t))
	s.seams = append(s.seams, `the catalog gets "(UPDATE|INSERT INTO) iceberg_tables`)
	s.catalog = s.useDatabase(services.Postgres(t))
	s.config.Catalog, s.config.Warehouse = s.linkDatabase(s.catalog, catalogRole), s.bucket.URL
	return s
}

// onRESTCatalog keeps to a namespace of its own, since other tests use the same server.
func onRESTCatalog(t *testing.T) *site {
	server := services.RESTCatalog(t)
	server.S3.URL += "/" + server.Namespace
	s := onServers(t, server.S3)
	s.namespace, s.catalog = server.Namespace, connect(t, server.DatabaseURL)
	s.seams = append(s.seams, "the catalog gets POST /v1/namespaces/"+s.namespace+"/tables/items")
	s.memories = append(s.memories, func() (reset func()) {
		ours := " = '" + s.namespace + "'"
		return s.catalog.rememberRows("iceberg_tables WHERE table_namespace"+ours, "iceberg_namespace_properties WHERE namespace"+ours)
	})
	s.config.Catalog = s.linkHTTP(server.URL, catalogRole)
	return s
}

var serverSites = []struct {
	name    string
	newSite func(*testing.T) *site
}{{"sql", onSQLCatalog}, {"rest", onRESTCatalog}}

func TestALoadOnServersIsResumed(t *testing.T) {
	crashLoadsOnServers(t, (*aftermath).resume, "sql/merge|rest/overwrite")
}

func TestALoadOnServersIsCancelled(t *testing.T) {
	crashLoadsOnServers(t, (*aftermath).cancel, "rest/create")
}

// crashLoadsOnServers is crashLoads for the cases on Iceberg, with servers in place of their disk.
func crashLoadsOnServers(t *testing.T, settle func(*aftermath) statemachine.State, quick string) {
	for _, on := range serverSites {
		for _, c := range loadCases {
			operation, isIceberg := strings.CutPrefix(c.name, "iceberg/")
			// That case is create again, in other folders.
			if name := on.name + "/" + operation; isIceberg && operation != "scattered" && isTaken(name, quick) {
				t.Run(name, func(t *testing.T) { c.crashOn(on.newSite(t), killedSparingly, settle) })
			}
		}
	}
}

func TestGCOnServers(t *testing.T) {
	for _, on := range serverSites {
		t.Run(on.name, func(t *testing.T) {
			on.newSite(t).crashScenario(killedSparingly, []string{storeCommit, "S3 gets DELETE"}, collecting)
		})
	}
}

func TestRetryOnServers(t *testing.T) {
	skipUnlessFull(t)
	for _, on := range serverSites {
		t.Run(on.name, func(t *testing.T) {
			s := on.newSite(t)
			s.crashScenario(killedSparingly, s.seams, retrying)
		})
	}
}
