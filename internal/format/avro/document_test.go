package avro

import (
	"testing"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestANestedValueGoesIntoAJSONColumnUnderItsOwnNames(t *testing.T) {
	writer := testkit.Must(Parse(`{"type":"record","name":"r","fields":[{"name":"doc","type":["null",
		{"type":"record","name":"d","fields":[{"name":"userId","type":"long"},{"name":"tags","type":{"type":"array","items":"string"}}]}]}]}`))
	decoder := testkit.Must(NewDecoder(writer, schema.Schema{schema.Field{Name: "doc"}.AsDocument()}, convert.Options{}))
	batch := decoder.NewBatch()
	for _, datum := range []string{"\x02\x0e\x02\x02x\x00", "\x00"} {
		testkit.Must(decoder.Append(batch, []byte(datum)))
	}
	testkit.Equal(t, "the document", string(batch.Columns[0].Bytes(0)), `{"userId":7,"tags":["x"]}`)
	testkit.Equal(t, "NULL", batch.Columns[0].IsNull(1), true)
}
