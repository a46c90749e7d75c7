package merge

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// ProveDistinct reports true only if no key is staged twice. It compares hashes, and does not try if they would not
// fit in memory, so false proves nothing.
func ProveDistinct(ctx context.Context, config Config, columns schema.Schema) (bool, error) {
	all, err := resolveRoles(config.Job.Spec, columns)
	if err != nil {
		return false, err
	}
	w := &work{Config: config, roles: all.narrow(), hasher: newHasher(64)}
	if err := w.listStaged(ctx); err != nil {
		return false, err
	}
	const hashSize = 8
	size := hashSize * int64(w.stagedRows)
	defer w.Limits.Hold(-size)
	if over := w.Limits.Hold(size); over {
		return false, nil
	}
	hashes := make([]uint64, w.stagedRows)
	err = parallel.Each(ctx, w.Limits.Workers, cut(w.staged, w.Limits.Workers), func(ctx context.Context, p piece) error {
		var key []byte
		return w.readStaged(ctx, p, w.columns, func(batch *rows.Batch, first uint64) error {
			for row := range batch.Len {
				key, _ = w.appendKey(key[:0], batch, row)
				hashes[first+uint64(row)] = w.hash(key)
			}
			return nil
		})
	})
	if err != nil {
		return false, err
	}
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) == len(hashes), nil
}
