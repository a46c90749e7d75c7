package format_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func TestWhatMustBeHeldWholeLoadsOrIsRefusedByTheMemory(t *testing.T) {
	const (
		strings30MiB = `values = [str(i) + "x" * 2**20 for i in range(30)]` + "\n"
		writeAvro    = `with open(path, "wb") as file: fastavro.writer(file, {"type": "record", "name": "r", "fields": [{"name": "v", "type": kind}]}, ` +
			`[{"v": v} for v in values], codec="deflate", sync_interval=interval)`
	)
	for name, test := range map[string]struct {
		code string
		rows int
	}{
		"page.parquet": {strings30MiB + `pq.write_table(pa.table({"v": values}), path, use_dictionary=False)`, 30},
		"wide.parquet": {strings30MiB + `pq.write_table(pa.table({f"c{i}": [v] for i, v in enumerate(values)}), path)`, 1},
		"batch.arrow": {strings30MiB + `data = pa.table({"v": values})
			with pa.ipc.new_file(path, data.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as out: out.write(data)`, 30},
		"block.avro": {strings30MiB + `kind, interval = "string", 12 * 2**20` + "\n" + writeAvro, 30},
		"items.avro": {`wide = {"type": "record", "name": "w", "fields": [{"name": f"k{i}", "type": "long"} for i in range(500)]}
			kind, interval, values = {"type": "array", "items": ["null", wide]}, 2**16, [[None], [None] * 2000, []]` + "\n" + writeAvro, 3},
	} {
		t.Run(name, func(t *testing.T) {
			file, tight := inMemory(name, made(t, test.code)), resource.New(resource.MinMemory, 3, "")
			if _, err := loadWith(t, tight, newTable, file); !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), "--memory of 64 MiB") {
				t.Errorf("with the least memory: %v", err)
			}
			if tight.Hold(tight.Buffer()) {
				t.Error("the refused file still holds memory")
			}
			ample, err := loadWith(t, resource.New(4*resource.MinMemory, 3, ""), newTable, file)
			if err != nil || len(ample.lines) != test.rows {
				t.Errorf("with the memory that the hint names: %d rows, %v", len(ample.lines), err)
			}
		})
	}
}

func TestNarrowItemsLoadIntoWideOnes(t *testing.T) {
	file := parquetOf(t, "narrow", `{"a": [[{"k": 1}, None], [{"k": 2}]]}`)
	got := load(t, into("a list<struct<m long, k long, n long, s struct<x long, y string>, z string>>"), file)
	randomrows.EqualLines(t, got.lines, []string{"[(NULL, 1, NULL, NULL, NULL), NULL]", "[(NULL, 2, NULL, NULL, NULL)]"})
}
