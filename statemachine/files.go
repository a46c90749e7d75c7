package statemachine

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

// FileState says who has a stream's staged files.
type FileState string

// The states of staged files.
const (
	FilesKept       FileState = "kept"
	FilesAdopted    FileState = "adopted"
	FilesCollecting FileState = "collecting"
	FilesCollected  FileState = "collected"
)

const (
	filesPerInsert = 100
	// A file's record grows with the table's width, so pages are sized by what the previous one held.
	firstPage, largestPage = 16, 2000
	pageBytes              = 4 << 20
)

func (t *tx) insertFiles(id string, slot int, files [][]byte) error {
	for start := 0; start < len(files); start += filesPerInsert {
		args := arguments{id, slot, start}
		tuples := make([]string, min(filesPerInsert, len(files)-start))
		for i := range tuples {
			tuples[i] = fmt.Sprintf("($1, $2, $3 + %d, %s)", i, args.add(files[start+i]))
		}
		if err := t.exec(`INSERT INTO lakeload_files (stream_id, slot, ordinal, file) VALUES `+strings.Join(tuples, ", "), args...); err != nil {
			return err
		}
	}
	return nil
}

type fileRow struct {
	slot, ordinal int
	file          []byte
}

func (s *sqlStore) Files(ctx context.Context, id string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		last := fileRow{slot: -1}
		for limit := firstPage; ; {
			page, err := s.filesAfter(ctx, id, last, limit)
			if err != nil {
				yield(nil, err)
				return
			}
			size := 1
			for _, last = range page {
				if size += len(last.file); !yield(last.file, nil) {
					return
				}
			}
			if len(page) < limit {
				return
			}
			limit = max(1, min(largestPage, pageBytes/(size/limit+1)))
		}
	}
}

func (s *sqlStore) filesAfter(ctx context.Context, id string, last fileRow, limit int) (page []fileRow, err error) {
	scan := func(row *sql.Rows) (file fileRow, err error) {
		err = row.Scan(&file.slot, &file.ordinal, &file.file)
		return file, err
	}
	err = s.transact(ctx, paging, func(t *tx) error {
		page, err = all(t, scan, `SELECT slot, ordinal, file FROM lakeload_files WHERE stream_id = $1 AND (slot, ordinal) > ($2, $3)
			ORDER BY slot, ordinal LIMIT $4`, storable(id), last.slot, last.ordinal, limit)
		if err != nil || len(page) == limit {
			return err
		}
		stream, err := t.peek(id)
		if err == nil && (stream.Files == FilesAdopted || stream.Files == FilesCollected) {
			return fault.New(fault.WrongState, "the files of stream %s were %s", id, stream.Files)
		}
		return err
	})
	return page, err
}

func (s *sqlStore) StagedSince(ctx context.Context, id string) (since time.Time, err error) {
	err = s.read(ctx, func(t *tx) error {
		oldest, _, err := first(t, scanOne[sql.NullInt64], `SELECT min(opened_at) FROM lakeload_slots WHERE stream_id = $1 AND files > 0`, id)
		if oldest.Valid {
			since = fromMicros(oldest.Int64)
		}
		return err
	})
	return since, err
}
