//go:build linux

package crash

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func (s *site) table() string { return s.namespace + ".items" }

// content is all that a commit changes at once. Its zero value is a table that does not exist.
type content struct {
	// rows are sorted, and joined by semicolons.
	rows string
	// checkpoint has each checkpoint's name and the files that it lists.
	checkpoint string
}

func (s *site) content(client *engine.Client) (found content) {
	s.t.Helper()
	var lines []string
	err := client.Scan(s.t.Context(), s.table(), rows.Selection{}, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
		lines = append(lines, randomrows.Lines(batch)...)
		return nil
	})
	if errors.Is(err, fault.NotFound) && !errors.Is(err, fs.ErrNotExist) {
		return content{}
	}
	testkit.Check(s.t, err)
	found.rows = cmp.Or(strings.Join(randomrows.Sorted(lines), "; "), "no rows")
	checkpoints, err := client.Checkpoints(s.t.Context(), s.table())
	testkit.Check(s.t, err)
	for _, checkpoint := range checkpoints {
		loaded, err := files.Loaded(checkpoint)
		testkit.Check(s.t, err)
		testkit.Equal(s.t, "the checkpoint is stale", checkpoint.Stale, false)
		found.checkpoint += checkpoint.Name + ": " + strings.ReplaceAll(strings.Join(loaded, " "), s.inbox+"/", "")
	}
	return found
}

func (s *site) catalogFile() string {
	return cmp.Or(s.config.Catalog, filepath.Join(s.config.Lake, "catalog.db"))
}

// askPyIceberg is too slow for every point. It must not run beside a client, whose locks this process does not keep.
func (s *site) askPyIceberg(n int, want content) {
	s.t.Helper()
	const stride = 50
	if s.isIceberg() && want.rows != "" && (uint64(n)+*seed)%stride == 0 {
		catalog := pyiceberg.SQL("sqlite:///"+s.catalogFile(), "file://"+s.drive.root)
		if s.catalog != nil {
			catalog = pyiceberg.SQL(s.catalog.address, s.bucket.URL).WithS3(s.bucket.S3Folder)
		}
		read := catalog.Read(s.t, s.table())
		testkit.Equal(s.t, "the rows that PyIceberg reads", strings.Join(read.Sorted(), "; "), want.rows)
	}
}

// wantExactFiles fails on a file that the table does not list, and on one that it lists and that is gone.
func (s *site) wantExactFiles() {
	s.t.Helper()
	missing, strays := s.listedFiles(), []string{}
	s.eachStoredFile(func(path string) {
		if !missing[path] {
			strays = append(strays, path)
		}
		delete(missing, path)
	})
	if len(strays)+len(missing) > 0 {
		s.t.Fatalf("stray files: %v\nmissing files: %v", strays, missing)
	}
}

func (s *site) eachStoredFile(visit func(path string)) {
	if s.bucket != nil {
		for _, location := range s.bucket.list() {
			visit(location)
		}
	}
	testkit.Check(s.t, filepath.WalkDir(s.drive.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && isStored(strings.TrimPrefix(path, s.drive.root)) {
			visit(path)
		}
		return err
	}))
}

func isStored(path string) bool {
	return strings.Contains(path, "/warehouse/") || strings.Contains(path, "/staging/")
}

// listedFiles follows the catalog's pointer with iceberg-go, which shares no code with gc.
func (s *site) listedFiles() map[string]bool {
	listed, pointer := map[string]bool{}, s.pointer()
	if pointer == "" {
		return listed
	}
	add := func(location string) { listed[strings.TrimPrefix(location, "file://")] = true }
	read := func(location string) *bytes.Reader {
		add(location)
		if s.bucket != nil {
			return bytes.NewReader(s.bucket.read(location))
		}
		return bytes.NewReader(testkit.ReadFile(s.t, strings.TrimPrefix(location, "file://")))
	}
	var metadata struct {
		Log []struct {
			File string `json:"metadata-file"`
		} `json:"metadata-log"`
		Snapshots []struct {
			List string `json:"manifest-list"`
		}
	}
	testkit.Check(s.t, json.NewDecoder(read(pointer)).Decode(&metadata))
	for _, earlier := range metadata.Log {
		add(earlier.File)
	}
	var seen []string
	for _, snapshot := range metadata.Snapshots {
		manifests, err := iceberg.ReadManifestList(read(snapshot.List))
		testkit.Check(s.t, err)
		for _, manifest := range manifests {
			if slices.Contains(seen, manifest.FilePath()) {
				continue
			}
			seen = append(seen, manifest.FilePath())
			entries, err := iceberg.ReadManifest(manifest, read(manifest.FilePath()), true)
			testkit.Check(s.t, err)
			for _, entry := range entries {
				add(entry.DataFile().FilePath())
			}
		}
	}
	return listed
}

// pointer returns the table's metadata file, or "" if there is no Iceberg table.
func (s *site) pointer() (location string) {
	const query = "SELECT metadata_location FROM iceberg_tables WHERE table_namespace = $1"
	var found interface{ Scan(...any) error }
	if s.catalog != nil {
		found = s.catalog.QueryRow(s.t.Context(), query, s.namespace)
	} else {
		if _, err := os.Stat(s.catalogFile()); errors.Is(err, fs.ErrNotExist) {
			return ""
		}
		catalog, err := sql.Open("sqlite", s.catalogFile())
		testkit.Check(s.t, err)
		defer catalog.Close()
		found = catalog.QueryRowContext(s.t.Context(), query, s.namespace)
	}
	err := found.Scan(&location)
	if !errors.Is(err, sql.ErrNoRows) {
		testkit.Check(s.t, err)
	}
	return location
}
