package iceberg

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// A scratch table lets another engine read and change files that no real table is yet committed to.
//
// It lies in the real table's namespace, and has a folder of its own name among the stream's metadata. The folder is
// written before the table is registered and removed after it is unregistered, so the folders tell what a crash left.
//
// Lakeload never drops one, but a person might. So it owns every metadata file that it names, keeps data files outside
// its folder, and turns gc.enabled off, without which DROP would delete the data files that it shares.
const scratchPrefix = "lakeload_scratch_"

func isScratch(tableName string) bool {
	return strings.HasPrefix(tableName[strings.LastIndexByte(tableName, '.')+1:], scratchPrefix)
}

// parseName keeps every command away from scratch tables.
func parseName(tableName string) (catalog.Name, error) {
	if isScratch(tableName) {
		return catalog.Name{}, fault.New(fault.Usage, "table names that begin with %s are kept for the scratch tables of --engine", scratchPrefix).
			WithHint("choose another name")
	}
	return catalog.ParseName(tableName)
}

// scratchSpace holds the scratch tables of one stream.
type scratchSpace struct {
	lake      *lake
	storage   staging.Storage
	namespace []string
	folder    string
}

func (l *lake) scratchSpace(t *table, streamID string) scratchSpace {
	return scratchSpace{lake: l, storage: t.Storage, namespace: t.name.Namespace, folder: t.MetadataFolder() + "/" + streamID + "/scratch"}
}

// newName is one that no other process can choose. It holds the term of the lease that the table is made under.
func (s scratchSpace) newName(a *producer, term int64, kind string) catalog.Name {
	unique := strings.ReplaceAll(path.Base(a.newName("", kind)), "-", "_")
	return catalog.Name{Namespace: s.namespace, Table: fmt.Sprintf("%s%d_%s", scratchPrefix, term, unique)}
}

func termOf(scratch catalog.Name) int64 {
	number, _, _ := strings.Cut(strings.TrimPrefix(scratch.Table, scratchPrefix), "_")
	term, _ := strconv.ParseInt(number, 10, 64) // A name without one counts as the oldest.
	return term
}

func (s scratchSpace) location(name catalog.Name) string { return s.folder + "/" + name.Table }

func scratchProperties() map[string]string {
	return map[string]string{metadata.GCEnabled: "false", metadata.ManifestMergeEnabled: "false"}
}

// createOver makes a table of some files.
func (s scratchSpace) createOver(ctx context.Context, name catalog.Name, columns schema.Schema, files iter.Seq2[datafile.File, error]) error {
	spelled, err := metadata.NewSchema(0, columns, nil)
	if err != nil {
		return err
	}
	updates := metadata.Create(uuid.NewString(), s.location(name), spelled, columns.MaxID(), &metadata.Spec{})
	empty, err := metadata.Empty().Apply(append(updates, metadata.ChangeProperties(scratchProperties(), nil)...), 0)
	if err != nil {
		return err
	}
	return s.create(ctx, name, empty, func(d *draft) error { return d.add(ctx, files) })
}

// createLike makes a table with the shape of a real one, and the files of some of its manifests.
// What is written to it goes to dataFolder, with sequence numbers above the real table's last.
func (s scratchSpace) createLike(ctx context.Context, name catalog.Name, real *table, manifests []manifest.File, dataFolder string) error {
	properties := maps.Clone(real.Properties)
	maps.DeleteFunc(properties, func(name, _ string) bool {
		return name != metadata.NameMappingProperty && !strings.HasPrefix(name, "write.metadata.metrics.") && !strings.HasPrefix(name, "write.parquet.")
	})
	empty := real.WithoutHistory(uuid.NewString(), s.location(name), scratchProperties())
	maps.Copy(empty.Properties, properties)
	empty.Properties[metadata.DataPath] = dataFolder
	return s.create(ctx, name, empty, func(d *draft) error { return d.copyManifests(ctx, manifests) })
}

func (d *draft) copyManifests(ctx context.Context, manifests []manifest.File) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxReads / 4)
	for _, m := range manifests {
		from, to := m.Location, d.newLocation("manifest")
		m.Location = to
		d.manifests = append(d.manifests, m)
		group.Go(func() error {
			data, err := manifest.ReadAll(ctx, d.table.Storage, from)
			if err != nil {
				return err
			}
			return manifest.WriteAll(ctx, d.table.Storage, to, data)
		})
	}
	return group.Wait()
}

// firstScratchSnapshot is the id of the snapshot that a scratch table is registered with.
const firstScratchSnapshot = 1

// create registers an empty table, after fill has given it its one snapshot.
func (s scratchSpace) create(ctx context.Context, name catalog.Name, empty *metadata.Table, fill func(*draft) error) error {
	t, err := s.lake.newTable(name, &catalog.Table{Table: empty, Storage: s.storage})
	if err != nil {
		return err
	}
	first := newProducer("first")
	first.snapshotID = firstScratchSnapshot
	d := first.newDraft(nil, t, nil)
	if err := fill(d); err != nil {
		return err
	}
	commit, err := d.finish(ctx)
	if err != nil {
		return err
	}
	filled, err := empty.Apply(commit.Updates, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	data, err := filled.Encode()
	if err != nil {
		return err
	}
	file := filled.MetadataFolder() + "/00000-" + filled.UUID + ".metadata.json"
	if err := manifest.WriteAll(ctx, s.storage, file, data); err != nil {
		return err
	}
	return s.lake.catalog.Register(ctx, name, file)
}

// read visits the live data and delete files of a scratch table.
func (s scratchSpace) read(ctx context.Context, name catalog.Name, visit func(*manifest.Entry)) error {
	loaded, err := s.lake.catalog.Load(ctx, name)
	if err != nil {
		return err
	}
	t, err := s.lake.newTable(name, loaded)
	if err != nil {
		return err
	}
	files, err := t.contents(ctx, t.Head())
	if err != nil {
		return err
	}
	return t.readManifests(ctx, files.manifests, func(_ *manifest.File, entry *manifest.Entry) error {
		visit(entry)
		return nil
	})
}

// list returns the tables that any process may have registered for the stream.
func (s scratchSpace) list(ctx context.Context) (names []catalog.Name, err error) {
	err = s.storage.List(ctx, s.folder, func(info staging.Info) error {
		folder, _, _ := strings.Cut(strings.TrimPrefix(info.Location, s.folder+"/"), "/")
		if strings.HasPrefix(folder, scratchPrefix) && !slices.ContainsFunc(names, func(n catalog.Name) bool { return n.Table == folder }) {
			names = append(names, catalog.Name{Namespace: s.namespace, Table: folder})
		}
		return nil
	})
	return names, err
}

// remove unregisters tables, and deletes their metadata. It deletes no data file.
func (s scratchSpace) remove(ctx context.Context, swept *commit.Swept, names ...catalog.Name) (err error) {
	for _, name := range names {
		failure := s.lake.catalog.Unregister(ctx, name)
		if failure == nil {
			failure = sweepFolder(ctx, s.storage, s.location(name), everyFile, swept)
		}
		err = errors.Join(err, failure)
	}
	return err
}

func everyFile(string) bool { return true }

// sweepScratch removes the scratch tables of a stream that has ended. The table is nil if it is gone.
func (l *lake) sweepScratch(ctx context.Context, t *table, left commit.Leftovers, storage staging.Storage, swept *commit.Swept) error {
	if len(left.Spec.Keys) == 0 {
		return nil
	}
	name, err := catalog.ParseName(left.Spec.Table.Name)
	if err != nil {
		return err
	}
	found := &metadata.Table{Location: left.Spec.Table.Location, Properties: left.Spec.Table.Properties}
	spaces := []scratchSpace{l.scratchSpace(&table{Table: &catalog.Table{Table: found, Storage: storage}, name: name}, left.StreamID)}
	if t != nil && t.MetadataFolder() != found.MetadataFolder() {
		spaces = append(spaces, l.scratchSpace(t, left.StreamID))
	}
	for _, space := range spaces {
		names, err := space.list(ctx)
		if err == nil {
			err = space.remove(ctx, swept, names...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
