package iceberg

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
)

// producer makes the attempts at one commit, each of which is a draft. At most one of them lands, so all can have the same snapshot id.
//
// Its files lie in a folder of its own below the table's data and metadata folders, where clean-up can find them
// without listing the whole table, and their names are its alone.
type producer struct {
	snapshotID int64
	folder     string
	mark       string
	named      int
	conversion conversion
}

// actionFolderPrefix starts the folder of an action: a commit that belongs to no stream, such as a rollback.
const actionFolderPrefix = "lakeload-"

func newProducer(folder string) *producer {
	var random [16]byte
	rand.Read(random[:])
	id := int64(binary.BigEndian.Uint64(random[:8]) & math.MaxInt64)
	return &producer{snapshotID: max(id, 1), folder: folder, mark: hex.EncodeToString(random[8:])}
}

func newActionProducer(action string) *producer {
	a := newProducer("")
	a.folder = actionFolderPrefix + action + "-" + a.mark
	return a
}

// newName returns the start of a location in a folder.
func (a *producer) newName(folder, kind string) string {
	a.named++
	return fmt.Sprintf("%s/%s-%s-%d", strings.TrimRight(folder, "/"), kind, a.mark, a.named)
}

func (a *producer) metadataFolder(t *table) string { return t.MetadataFolder() + "/" + a.folder }
func (a *producer) dataFolder(t *table) string     { return t.DataFolder() + "/" + a.folder }

const defaultManifestSize = 8 << 20

func (t *table) manifestSize() int64 {
	return t.Number(metadata.ManifestTargetSize, defaultManifestSize)
}

// draft is one attempt at a commit that adds a snapshot to main.
type draft struct {
	producer *producer
	// base is the table as it was read, or nil if the commit creates it.
	base *table
	// table is the same after updates, which precede the snapshot.
	table   *table
	updates []metadata.Update

	parent    *metadata.Snapshot
	snapshot  *metadata.Snapshot
	manifests []manifest.File
	added     totals
	removed   totals

	set   map[string]string
	unset []string
	// written are the files that serve this attempt alone.
	written []string
}

func (a *producer) newDraft(base, after *table, updates []metadata.Update) *draft {
	return &draft{
		producer: a, base: base, table: after, updates: updates, parent: after.Head(), set: map[string]string{},
		snapshot: &metadata.Snapshot{ID: a.snapshotID, Sequence: after.LastSequence + 1, SchemaID: &after.CurrentSchemaID, Summary: map[string]string{}},
	}
}

// actionDraft starts a commit that belongs to no stream.
func (a *producer) actionDraft(t *table, action string) *draft {
	d := a.newDraft(t, t, nil)
	d.snapshot.Summary[summaryAction] = action
	return d
}

func (d *draft) newLocation(kind string) string {
	location := d.producer.newName(d.producer.metadataFolder(d.table), kind) + ".avro"
	d.written = append(d.written, location)
	return location
}

// A manifest list is named for the metadata file that commits it. That file lies among all the table's others, so this
// is how clean-up finds the one of an attempt that died before it reached the catalog.
const listPrefix = "snap-"

// metadataFileOf returns the location of the metadata file that goes with a file in a producer's folder, if one does.
func metadataFileOf(location string) (string, bool) {
	producerFolder, name := path.Split(location)
	metadataFolder, _ := path.Split(strings.TrimSuffix(producerFolder, "/"))
	stem, isList := strings.CutPrefix(name, listPrefix)
	stem, isAvro := strings.CutSuffix(stem, ".avro")
	return catalog.MetadataFile(strings.TrimSuffix(metadataFolder, "/"), stem), isList && isAvro
}

// finish writes the manifest list, and returns the commit.
func (d *draft) finish(ctx context.Context) (catalog.Commit, error) {
	if err := d.ensureManifest(ctx); err != nil {
		return catalog.Commit{}, err
	}
	if err := d.noteShape(); err != nil {
		return catalog.Commit{}, err
	}
	d.summarize()
	if d.parent != nil {
		d.snapshot.ParentID = &d.parent.ID
	} else {
		d.snapshot.Summary[summaryFirst] = "true"
	}
	// Engines refuse metadata whose times run backwards, so a slow clock must not show.
	d.snapshot.TimestampMS = max(time.Now().UnixMilli(), d.table.LastUpdatedMS)
	main := d.table.Refs[metadata.Main]
	main.SnapshotID, main.Type = d.snapshot.ID, metadata.Branch
	commit := catalog.Commit{
		Name: d.table.name, Requirements: metadata.RequireAbsent(),
		Updates: slices.Concat(d.updates,
			[]metadata.Update{metadata.AddSnapshot(d.snapshot), metadata.SetRef(metadata.Main, main)}, metadata.ChangeProperties(d.set, d.unset)),
	}
	if d.base != nil {
		commit.Base, commit.Requirements = d.base.Table, d.base.RequireUnchanged()
	}
	commit.Stem = catalog.NewStem(commit.Base)
	d.snapshot.ManifestList = d.producer.metadataFolder(d.table) + "/" + listPrefix + commit.Stem + ".avro"
	d.written = append(d.written, catalog.MetadataFile(d.table.MetadataFolder(), commit.Stem), d.snapshot.ManifestList)
	return commit, manifest.WriteList(ctx, d.table.Storage, d.snapshot, d.manifests)
}

// discard deletes what only this attempt wrote. It must be certain never to land. What stays is an orphan.
func (d *draft) discard(ctx context.Context) { _ = d.table.Storage.Delete(ctx, d.written...) }
