//go:build linux

// Package crash stops a client at every one of its calls to the disk, S3, the state store, the catalog and a PostgreSQL
// target, and has another client carry on from what is left. Only the disk's memory of what was synced is simulated:
// the load pipeline, SQLite, the servers and the files are real.
package crash

import (
	"flag"
	"runtime/debug"
	"testing"

	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var (
	full = flag.Bool("full", false, "crash every case in every way, and also where nothing has changed since the point before")
	seed = flag.Uint64("seed", 1, "chooses which unsynced writes outlast a power loss")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // Thousands of short-lived clients.
	files.SlotSize = 1
	watchSQLite()
	services.Main(m)
}

func skipUnlessFull(t *testing.T) {
	if !*full {
		t.Skip("only with -full")
	}
}
