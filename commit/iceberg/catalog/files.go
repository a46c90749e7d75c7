package catalog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"

	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/staging"
)

const rememberedFiles = 4

// metadataFiles reads and writes the files that a SQL catalog points at. They never change, and one load asks for
// the same one several times, so the last few stay parsed.
type metadataFiles struct {
	storage staging.Storage

	mu     sync.Mutex
	recent []*Table
}

func (f *metadataFiles) read(ctx context.Context, name Name, location string) (*Table, error) {
	if table := f.recall(location); table != nil {
		return table, nil
	}
	data, err := ReadMetadataFile(ctx, f.storage, location)
	if err != nil {
		return nil, err
	}
	parsed, err := metadata.Parse(data)
	if err != nil {
		return nil, fault.From(err).At(name.place())
	}
	table := &Table{Table: parsed, File: location, Storage: f.storage}
	f.remember(table)
	return table, nil
}

// ReadMetadataFile returns the JSON of a metadata file, which may be compressed.
func ReadMetadataFile(ctx context.Context, storage staging.Storage, location string) ([]byte, error) {
	data, err := manifest.ReadAll(ctx, storage, location)
	if err != nil || !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(unzipped)
	}
	if err != nil {
		return nil, fault.New(fault.Unsupported, "the table's metadata is damaged: %w", err).At(location)
	}
	return data, nil
}

func (f *metadataFiles) recall(location string) *Table {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := slices.IndexFunc(f.recent, func(t *Table) bool { return t.File == location }); i >= 0 {
		return f.recent[i]
	}
	return nil
}

func (f *metadataFiles) remember(table *Table) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recent = slices.Insert(f.recent[:min(len(f.recent), rememberedFiles-1)], 0, table)
}

// writeNext stores the metadata after a commit, and returns the earlier files to delete once that has applied.
func (f *metadataFiles) writeNext(ctx context.Context, commit Commit) (_ *Table, dropped []string, _ error) {
	base := metadata.Empty()
	if commit.Base != nil {
		base = commit.Base.Table
	}
	next, err := base.Apply(commit.Updates, time.Now().UnixMilli())
	if err != nil {
		return nil, nil, err
	}
	if commit.Base != nil {
		dropped = logPrevious(next, metadata.MetadataLogEntry{File: commit.Base.File, TimestampMS: base.LastUpdatedMS})
	}
	data, err := next.Encode()
	if err != nil {
		return nil, nil, err
	}
	location := MetadataFile(next.MetadataFolder(), cmp.Or(commit.Stem, NewStem(commit.Base)))
	return &Table{Table: next, File: location, Storage: f.storage}, dropped, manifest.WriteAll(ctx, f.storage, location, data)
}

func logPrevious(next *metadata.Table, previous metadata.MetadataLogEntry) (dropped []string) {
	log := append(next.MetadataLog, previous)
	excess := max(len(log)-int(max(next.Number(metadata.PreviousVersionsMax, 100), 1)), 0)
	if next.Flag(metadata.DeleteAfterCommit, false) {
		for _, entry := range log[:excess] {
			dropped = append(dropped, entry.File)
		}
	}
	next.MetadataLog = log[excess:]
	return dropped
}

// NewStem returns a unique start for the name of the metadata file that follows a table's. The table may be nil.
func NewStem(base *Table) string {
	version := 0
	if base != nil {
		version = FileVersion(base.File) + 1
	}
	return fmt.Sprintf("%05d-%s", version, uuid.NewString())
}

// MetadataFile returns the location of the metadata file with a stem.
func MetadataFile(folder, stem string) string { return folder + "/" + stem + ".metadata.json" }

// FileVersion returns the number that a metadata file's name starts with, or -1.
func FileVersion(location string) int {
	digits, _, _ := strings.Cut(path.Base(location), "-")
	version, err := strconv.Atoi(digits)
	if err != nil {
		return -1
	}
	return version
}

func (t *Table) descendsFrom(file string) bool {
	return t.File == file || slices.ContainsFunc(t.MetadataLog, func(entry metadata.MetadataLogEntry) bool { return entry.File == file })
}

const maxFolderName = 64

// warehouseLocation spells a warehouse so that every engine opens it as it stands.
func warehouseLocation(warehouse string) (string, error) {
	switch name, rest, isURL := strings.Cut(warehouse, "://"); {
	case warehouse == "":
		return "", fault.New(fault.Usage, "there is no warehouse to create the table in").WithHint("set --warehouse to a folder or %s", scheme.Remote())
	case scheme.IsRemote(warehouse) && strings.Trim(rest, "/") != "":
		return strings.TrimRight(scheme.Canonical(warehouse), "/"), nil
	case name == "file" && strings.HasPrefix(rest, "/"):
		return localLocation(rest), nil
	case isURL:
		return "", fault.New(fault.Usage, "--warehouse is not a folder or %s", scheme.Remote())
	}
	path, err := filepath.Abs(warehouse)
	if err != nil {
		return "", fault.New(fault.Usage, "--warehouse: %w", err)
	}
	return localLocation(filepath.ToSlash(path)), nil
}

// localLocation is a file URL, unless the path has characters that some engines would decode or cut at in a URL.
func localLocation(path string) string {
	path = strings.TrimRight(path, "/")
	if strings.ContainsFunc(path, func(r rune) bool { return !isPlain(r) && !strings.ContainsRune("/.:=", r) }) {
		return path
	}
	return "file:///" + strings.TrimPrefix(path, "/")
}

func isPlain(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '-'
}

// tableFolder ends in a part of the table's UUID. So no two tables ever share a folder, in which one's files would be
// the other's orphans: not racing creators, nor a table and one that takes its name after it is dropped or renamed.
func tableFolder(table, uuid string) string {
	return folderName(table) + "-" + uuid[len(uuid)-12:]
}

func folderName(name string) string {
	plain := strings.Map(func(r rune) rune {
		if isPlain(r) {
			return r
		}
		return '_'
	}, name)
	// Hadoop hides a name that starts with an underscore.
	if plain = strings.TrimLeft(plain, "_-"); plain == "" {
		return "x"
	}
	return plain[:min(len(plain), maxFolderName)]
}
