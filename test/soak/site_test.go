//go:build unix

package soak

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

const (
	table  = "shop.orders"
	header = "id,part,load"
	// firstRow creates the table, in a partition that is no worker's.
	firstRow = "-1, -1, 0"
)

// site is a table with its state store, and the folder in which its processes run.
type site struct {
	loader, folder string
	env            []string
	// written is the folder of all the files that loads write.
	written string
	store   statemachine.Store
	target  target

	commands, kills atomic.Int64
	lifetimes       sync.Map
}

// target is all that differs between the kinds of table. It reads them without Lakeload.
type target interface {
	rows(t *testing.T) []string
	// usedFiles are the paths of all the files that the table needs.
	usedFiles(t *testing.T) []string
	upsertFlags(*rand.Rand) string
	// maintenance is a command, or empty.
	maintenance() string
}

func onIceberg(t *testing.T, loader string) *site {
	s := &site{loader: loader, folder: t.TempDir()}
	lake := filepath.Join(s.folder, "lake")
	s.written, s.target = filepath.Join(lake, "warehouse"), icebergTable{pyiceberg.Lake(lake)}
	return s.open(t, filepath.Join(lake, "state.db"), "--partition-by part", "LAKELOAD_LAKE="+lake)
}

func onPostgres(t *testing.T, loader string) *site {
	state, database := services.Postgres(t), services.Postgres(t)
	s := &site{loader: loader, folder: t.TempDir(), target: postgresTable(database)}
	s.written = filepath.Join(s.folder, "staging")
	return s.open(t, state, "", "LAKELOAD_STATE="+state, "LAKELOAD_TARGET="+database, "LAKELOAD_STAGING="+s.written)
}

func (s *site) open(t *testing.T, state, tableFlags string, settings ...string) *site {
	s.env = append(settings, "TMPDIR="+t.TempDir(), "AWS_EC2_METADATA_DISABLED=true")
	testkit.WriteFile(t, s.folder, "first.csv", header+"\n"+firstRow+"\n")
	s.succeed(t, "load first.csv --table "+table+" "+tableFlags)
	var err error
	s.store, err = statemachine.Open(t.Context(), state, statemachine.Options{})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, s.store.Close()) })
	return s
}

func (s *site) succeed(t *testing.T, command string) report {
	t.Helper()
	r, err := s.run(command, patience)
	if testkit.Check(t, err); r.exit != 0 {
		t.Fatal(r.text)
	}
	return r
}

// cleanUp does what a service would in the next days: it ends the commits that killed loads left, and collects.
func (s *site) cleanUp(t *testing.T) {
	for _, left := range s.succeed(t, "stream list --only commit_submitted --limit 0").Streams {
		r, err := s.run("stream commit "+left.StreamID, patience)
		if testkit.Check(t, err); r.exit != 0 && r.Error.Code != "checkpoint_moved" {
			t.Fatal(r.text)
		}
	}
	const days = 4 * 24 * time.Hour
	testkit.Check(t, s.store.ShiftClock(t.Context(), days))
	for _, path := range s.files(t) {
		testkit.Check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-days)))
	}
	if s.succeed(t, "gc"); s.target.maintenance() != "" {
		s.succeed(t, s.target.maintenance())
	}
}

func (s *site) files(t *testing.T) (paths []string) {
	testkit.Check(t, filepath.WalkDir(s.written, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return randomrows.Sorted(paths)
}

type icebergTable struct{ catalog pyiceberg.Catalog }

func (i icebergTable) rows(t *testing.T) []string { return i.catalog.Read(t, table).Lines() }

func (i icebergTable) usedFiles(t *testing.T) []string {
	return strings.Split(i.catalog.Run(t, `
		table = catalog.load_table(args[0])
		used = {table.metadata_location} | {entry.metadata_file for entry in table.metadata.metadata_log}
		for snapshot in table.snapshots():
			used.add(snapshot.manifest_list)
			for manifest in snapshot.manifests(table.io):
				used |= {manifest.manifest_path} | {entry.data_file.file_path for entry in manifest.fetch_manifest_entry(table.io)}
		print("\n".join(location.removeprefix("file://") for location in used))`, table), "\n")
}

func (icebergTable) upsertFlags(random *rand.Rand) string {
	return []string{"--merge-mode copy-on-write", "--merge-mode merge-on-read"}[random.IntN(2)]
}

func (icebergTable) maintenance() string {
	return "table maintain " + table + " --keep-for 0s --orphan-age 0s"
}

// postgresTable is the address of its database.
type postgresTable string

func (p postgresTable) rows(t *testing.T) []string {
	return services.Query(t, string(p), "SELECT id, part, load FROM "+table)
}

func (postgresTable) usedFiles(*testing.T) []string { return nil }
func (postgresTable) upsertFlags(*rand.Rand) string { return "" }
func (postgresTable) maintenance() string           { return "" }
