package metadata

import (
	"cmp"
	"strconv"
	"strings"
)

// Table properties that Iceberg defines.
const (
	ManifestMergeEnabled  = "commit.manifest-merge.enabled"
	ManifestMinMergeCount = "commit.manifest.min-count-to-merge"
	ManifestTargetSize    = "commit.manifest.target-size-bytes"
	DeleteAfterCommit     = "write.metadata.delete-after-commit.enabled"
	PreviousVersionsMax   = "write.metadata.previous-versions-max"
	TargetFileSize        = "write.target-file-size-bytes"
	DataPath              = "write.data.path"
	GCEnabled             = "gc.enabled"
	MaxSnapshotAge        = "history.expire.max-snapshot-age-ms"
	MinSnapshotsToKeep    = "history.expire.min-snapshots-to-keep"
	MaxRefAge             = "history.expire.max-ref-age-ms"
)

// Flag returns a boolean property.
func (t *Table) Flag(name string, fallback bool) bool {
	value, found := t.Properties[name]
	if !found {
		return fallback
	}
	return strings.EqualFold(strings.TrimSpace(value), "true")
}

// Number returns a property that counts something, or the fallback if it is missing or no count.
func (t *Table) Number(name string, fallback int64) int64 {
	number, err := strconv.ParseInt(strings.TrimSpace(t.Properties[name]), 10, 64)
	if err != nil || number < 0 {
		return fallback
	}
	return number
}

// DataFolder is where new data files go.
func (t *Table) DataFolder() string {
	return t.folder("data", cmp.Or(t.Properties[DataPath], t.Properties["write.folder-storage.path"]))
}

// MetadataFolder is where new metadata files and manifests go.
func (t *Table) MetadataFolder() string {
	return t.folder("metadata", t.Properties["write.metadata.path"])
}

func (t *Table) folder(name, override string) string {
	if override != "" {
		return strings.TrimRight(override, "/")
	}
	return strings.TrimRight(t.Location, "/") + "/" + name
}
