package files

import (
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

func TestWhatOnlyPandasReadsBack(t *testing.T) {
	t.Parallel()
	s := start(t)
	pyiceberg.Run(t, `
		def save(name, fields, index):
			schema = pa.schema(fields, {"pandas": '{"index_columns": [{"kind": "range", "name": %s, "start": 1, "stop": 2, "step": 1}]}' % index})
			with pa.ipc.new_file(f"{args[0]}/{name}", schema) as out:
				out.write(pa.record_batch([[7]] * len(fields), schema))
		n = pa.field("n", pa.int64())
		save("plain", [n], "null")
		save("indexed", [n], '"id"')
		save("period", [n, pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"})], "null")`, s.folder)
	s.load("plain")
	s.stops("indexed", "the frame's index").follow("--exclude id")
	s.stops("period", "a pandas period").follow("--exclude month")
	s.expect("n long: 7 ×3")
}
