package iceberg

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile"
)

// manifestKind is what files must have in common to share a manifest.
type manifestKind struct {
	content manifest.Content
	specID  int
}

func sortedKinds[V any](m map[manifestKind]V) []manifestKind {
	return slices.SortedFunc(maps.Keys(m), func(a, b manifestKind) int {
		return cmp.Or(cmp.Compare(a.content, b.content), cmp.Compare(a.specID, b.specID))
	})
}

func (d *draft) newWriter(kind manifestKind) (*manifest.Writer, error) {
	layout, err := d.table.layout(kind.specID)
	return &manifest.Writer{
		Storage: d.table.Storage, Layout: layout, Content: kind.content, SnapshotID: d.snapshot.ID, TargetSize: d.table.manifestSize(),
		NewLocation: func() string { return d.newLocation("manifest") },
	}, err
}

// addition is files that a commit adds, in manifests that any attempt by the same producer can use.
type addition struct {
	manifests []manifest.File
	totals    totals
}

func (d *draft) include(added *addition) {
	d.manifests = append(d.manifests, added.manifests...)
	d.added.addAll(added.totals)
}

// writeAddition lists files in new manifests as they come, and holds none of them.
func (d *draft) writeAddition(ctx context.Context, files iter.Seq2[datafile.File, error]) (*addition, error) {
	added, writers := &addition{}, map[manifestKind]*manifest.Writer{}
	for file, err := range files {
		kind := manifestKind{specID: file.SpecID}
		if file.Content != datafile.Data {
			kind.content = manifest.Deletes
		}
		if err == nil && writers[kind] == nil {
			writers[kind], err = d.newWriter(kind)
		}
		if err == nil {
			err = writers[kind].Add(ctx, manifest.NewEntry(file, d.snapshot.ID))
		}
		if err != nil {
			return nil, err
		}
		added.totals.add(&file)
	}
	for _, kind := range sortedKinds(writers) {
		manifests, err := writers[kind].Finish(ctx)
		if err != nil {
			return nil, err
		}
		added.manifests = append(added.manifests, manifests...)
	}
	return added, nil
}

// add adds files for this attempt alone.
func (d *draft) add(ctx context.Context, files iter.Seq2[datafile.File, error]) error {
	added, err := d.writeAddition(ctx, files)
	if err == nil {
		d.include(added)
	}
	return err
}

func each(files []datafile.File) iter.Seq2[datafile.File, error] {
	return func(yield func(datafile.File, error) bool) {
		for _, file := range files {
			if !yield(file, nil) {
				return
			}
		}
	}
}

const defaultMinMergeCount = 100

// mergeThreshold is how many small manifests of a kind a commit merges, or 0 if it never does.
func (t *table) mergeThreshold() int {
	if !t.Flag(metadata.ManifestMergeEnabled, true) {
		return 0
	}
	return int(max(t.Number(metadata.ManifestMinMergeCount, defaultMinMergeCount), 2))
}

// toRewrite returns, by kind, the manifests that list a dropped file, and the small ones if there are enough to merge.
func (c *contents) toRewrite(mergeThreshold int) map[manifestKind][]manifest.File {
	smallSize := c.table.manifestSize() / 2
	isSmall := func(m manifest.File) bool { return m.Size < smallSize && m.LiveFiles() < manifest.MaxEntries/2 }
	small, rewrite := map[manifestKind]int{}, map[manifestKind][]manifest.File{}
	for _, m := range c.manifests {
		if isSmall(m) {
			small[manifestKind{m.Content, m.SpecID}]++
		}
	}
	for _, m := range c.manifests {
		kind := manifestKind{m.Content, m.SpecID}
		if len(c.touched[m.Location]) > 0 || isSmall(m) && mergeThreshold > 0 && small[kind] >= mergeThreshold {
			rewrite[kind] = append(rewrite[kind], m)
		}
	}
	return rewrite
}

// carry brings the parent's files into the snapshot, but for those that were dropped.
func (d *draft) carry(ctx context.Context, parent *contents, mergeThreshold int) error {
	copies := slices.DeleteFunc(slices.Clone(parent.copies), func(file datafile.File) bool { return parent.dropped[file.Location] })
	added, err := d.writeAddition(ctx, each(copies))
	if err != nil {
		return err
	}
	// A scan shows them before the commit's own rows, which are newer.
	d.manifests = append(added.manifests, d.manifests...)
	d.added.addAll(added.totals)
	if parent.dropIdleDeletes(); parent.cache != nil {
		d.reuseRewritten(parent)
	}
	rewrite, replaced := parent.toRewrite(mergeThreshold), map[string]bool{}
	for _, kind := range sortedKinds(rewrite) {
		if err := d.rewrite(ctx, kind, rewrite[kind], parent); err != nil {
			return err
		}
		for _, m := range rewrite[kind] {
			replaced[m.Location] = true
		}
	}
	for _, m := range slices.Backward(parent.manifests) {
		if !replaced[m.Location] {
			d.manifests = append(d.manifests, m)
		}
	}
	return nil
}

func (d *draft) rewrite(ctx context.Context, kind manifestKind, manifests []manifest.File, parent *contents) error {
	result, before := &rewritten{sources: map[string][]string{}}, len(d.written)
	writer, err := d.newWriter(kind)
	if err != nil {
		return err
	}
	err = parent.table.readManifests(ctx, manifests, func(_ *manifest.File, entry *manifest.Entry) error {
		entry.Status = manifest.Existing
		if parent.dropped[entry.Location] {
			entry.Status, entry.SnapshotID = manifest.Deleted, d.snapshot.ID
			result.removed.add(&entry.File)
		}
		if parent.table != d.table {
			if err := d.retypeEntry(entry, parent.table); err != nil {
				return err
			}
		}
		return writer.Add(ctx, entry)
	})
	if err != nil {
		return err
	}
	if result.manifests, err = writer.Finish(ctx); err != nil {
		return err
	}
	d.includeRewritten(result)
	if parent.cache != nil {
		for _, m := range manifests {
			result.sources[m.Location] = parent.droppedFrom(m.Location)
		}
		parent.cache.rewritten, d.written = append(parent.cache.rewritten, result), d.written[:before]
	}
	return nil
}

func (d *draft) includeRewritten(r *rewritten) {
	d.manifests = append(d.manifests, r.manifests...)
	d.removed.addAll(r.removed)
}

// ensureManifest gives an empty snapshot an empty manifest. Without any, PyIceberg can neither inspect nor add files.
func (d *draft) ensureManifest(ctx context.Context) error {
	if len(d.manifests) > 0 {
		return nil
	}
	writer, err := d.newWriter(manifestKind{specID: d.table.DefaultSpecID})
	if err == nil {
		d.manifests, err = writer.Empty(ctx)
	}
	return err
}

// carryAll brings in all of the parent's files.
func (d *draft) carryAll(ctx context.Context) error {
	parent, err := d.table.contents(ctx, d.parent)
	if err != nil {
		return err
	}
	return d.carry(ctx, parent, 0)
}
