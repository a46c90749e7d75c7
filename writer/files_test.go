package writer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/writer"
)

func onePlace(int) int { return 0 }

func TestFilesRollAtTheTargetSize(t *testing.T) {
	const target = 300_000
	all := events(20_000, onePlace)
	for _, step := range []int{7, all.Len} {
		bench := newFilesBench(t, randomrows.MustSchema(eventColumns), "", 0)
		bench.Properties["write.target-file-size-bytes"] = fmt.Sprint(target)
		files := bench.mustLoad(t, all, step)
		for i, file := range files {
			if file.Location != fmt.Sprintf("%s-%05d.parquet", bench.Prefix, i+1) || file.Size > target*5/4 || i < len(files)-1 && file.Size < target*3/4 {
				t.Errorf("file %d is %s, with %d bytes", i, file.Location, file.Size)
			}
		}
		randomrows.Equal(t, bench.read(t, files...), all)
	}
}

func TestFilesEndRowGroupsWhenMemoryIsShort(t *testing.T) {
	all := events(60_000, onePlace)
	bench := newFilesBench(t, randomrows.MustSchema(eventColumns), "", 3<<20)
	files := bench.mustLoad(t, all, 500)
	if groups := len(files[0].SplitOffsets); len(files) != 1 || groups < 5 || groups > 12 {
		t.Errorf("6 MB under a budget of 1 MiB made %d files, the first with %d row groups", len(files), groups)
	}
	randomrows.Equal(t, bench.read(t, files...), all)
}

func TestFilesOfTenThousandColumns(t *testing.T) {
	var fields []string
	for i := range 10_000 {
		fields = append(fields, fmt.Sprintf("c%d long", i))
	}
	columns := randomrows.MustSchema(strings.Join(fields, ","))
	column := randomrows.New(1).Column(columns[0], 200)
	all := &rows.Batch{Len: column.Len, Columns: slices.Repeat([]*rows.Column{column}, len(columns))}
	bench := newFilesBench(t, columns, "", resource.MinMemory)
	files := bench.mustLoad(t, all, 50)
	bench.Schema, all.Columns = columns[9990:], all.Columns[9990:]
	randomrows.Equal(t, bench.read(t, files...), all)
}

func TestFilesTakeTheLargestValue(t *testing.T) {
	value := make([]byte, 64<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value[:1<<20])
	all := events(3, onePlace)
	all.Columns[2].Truncate(1)
	all.Columns[2].AppendBytes(value)
	all.Columns[2].AppendNull()
	bench := newFilesBench(t, randomrows.MustSchema(eventColumns), "", 0)
	if got := bench.read(t, bench.mustLoad(t, all, 3)...); got.Len != 3 || !bytes.Equal(got.Columns[2].Bytes(1), value) {
		t.Error("the value changed")
	}
}

func TestFilesSurviveEveryFailureOfTheStorage(t *testing.T) {
	all := events(1500, func(row int) int { return row % 3 })
	for _, partitionBy := range []string{"", "place"} {
		for failAt := 1; ; failAt++ {
			bench := newFilesBench(t, randomrows.MustSchema(eventColumns), partitionBy, 3<<20)
			bench.Properties["write.target-file-size-bytes"], bench.storage.failAt = "40000", failAt
			files, err := bench.load(t, all, 100)
			if bench.storage.calls < failAt && err == nil && failAt > 10 {
				randomrows.EqualUnordered(t, bench.read(t, files...), all)
				break
			}
			if !errors.Is(err, errStorageBroke) || files != nil {
				t.Fatalf("a failure of call %d gave %d files and %v", failAt, len(files), err)
			}
		}
	}
}

func TestFilesAfterFinishAbortAndCancel(t *testing.T) {
	all := events(2000, onePlace)
	bench := newFilesBench(t, randomrows.MustSchema(eventColumns), "", 0)
	if files := bench.mustLoad(t, events(0, nil), 1); len(files) != 0 {
		t.Errorf("no rows made %d files", len(files))
	}
	bench.Properties["write.parquet.row-group-limit"] = "500"
	start := func() *writer.Files {
		files := writer.NewFiles(bench.FilesConfig)
		if err := files.Write(t.Context(), all); err != nil {
			t.Fatal(err)
		}
		return files
	}
	aborted := start()
	aborted.Abort()
	if _, err := aborted.Finish(t.Context()); !errors.Is(err, fault.WrongState) {
		t.Errorf("Finish after Abort: %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := start().Finish(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("Finish with an ended context: %v", err)
	}
	if left, _ := os.ReadDir(filepath.Dir(bench.Prefix)); len(left) > 0 {
		t.Errorf("%v is left in storage", left)
	}
	finished := start()
	for range 2 {
		files, err := finished.Finish(t.Context())
		if finished.Abort(); err != nil || bench.read(t, files...).Len != all.Len {
			t.Fatalf("Finish gave %d files and %v", len(files), err)
		}
	}
	if err := finished.Write(t.Context(), all); !errors.Is(err, fault.WrongState) {
		t.Errorf("Write after Finish: %v", err)
	}
	bench.checkNothingLeft(t)
}
