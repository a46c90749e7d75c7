package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/staging"
)

// stagedSummary is what every round needs to know of the staged files.
type stagedSummary struct {
	storage staging.Storage
	sizes   map[string]int64
	rows    int64
	// filled has the ids of the fields that the files' counts show to have a value.
	filled map[int]bool
	// checked is when all were last found.
	checked time.Time
}

func (s *session) summarizeStaged(ctx context.Context) (*stagedSummary, error) {
	storage, err := s.lake.Storage(ctx, &s.job.Spec.Table)
	if err != nil {
		return nil, err
	}
	taken := &stagedSummary{storage: storage, sizes: map[string]int64{}, filled: map[int]bool{}}
	for file, err := range s.job.Files(ctx) {
		if err != nil {
			return nil, err
		}
		if _, twice := taken.sizes[file.Location]; twice {
			return nil, fault.New(fault.Internal, "the stream lists a staged file twice").At(file.Location)
		}
		taken.sizes[file.Location], taken.rows = file.Size, taken.rows+file.Rows
		for _, stats := range file.Columns {
			if counted(&stats) && stats.Values > stats.Nulls {
				taken.filled[stats.ID] = true
			}
		}
	}
	return taken, nil
}

// listAbove is the number of files past which listing their folder is cheaper than asking for each.
const listAbove = 4 * maxReads

// checkStaged makes sure that every staged file is there, with the size that it was recorded with.
func (s *session) checkStaged(ctx context.Context) (err error) {
	if s.stagedSummary == nil {
		if s.stagedSummary, err = s.summarizeStaged(ctx); err != nil {
			return err
		}
	}
	storage, sizes := s.stagedSummary.storage, s.stagedSummary.sizes
	// Looking for many files at each attempt would make it too slow to win.
	if len(sizes) > maxReads && time.Since(s.stagedSummary.checked) < time.Minute {
		return nil
	}
	unconfirmed := maps.Clone(sizes)
	if len(sizes) > listAbove {
		// The listing only saves requests. Each file that it does not confirm, for any reason, is checked on its own below.
		_ = storage.List(ctx, s.job.Spec.Folder, func(info staging.Info) error {
			if size, staged := sizes[info.Location]; staged && size == info.Size {
				delete(unconfirmed, info.Location)
			}
			return nil
		})
	}
	err = parallel.Each(ctx, maxReads, slices.Collect(maps.Keys(unconfirmed)), func(ctx context.Context, location string) error {
		return checkSize(ctx, storage, location, sizes[location])
	})
	if err == nil {
		s.stagedSummary.checked = time.Now()
	}
	return err
}

func checkSize(ctx context.Context, storage staging.Storage, location string, size int64) error {
	switch info, err := storage.Stat(ctx, location); {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.Refused, "a staged file is missing").At(location).
			WithHint("see whether another engine's clean-up removed it, and " + loadAgain)
	case err == nil && info.Size != size:
		return fault.New(fault.Refused, "a staged file has %d bytes, but was written with %d", info.Size, size).At(location).WithHint(loadAgain)
	default:
		return err
	}
}
