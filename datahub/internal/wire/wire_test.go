package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

// The vectors in this file come from the vendor's clients.

const (
	readRequestVector = "444855423ac2ac72000000250a20333030303030303030303030303030303030303030303030303030303030303010e807"
	writeResultVector = "444855426c75b46a000000020800"
	batchVector       = "44485542010000003d0000001500000073cb137d000002000000000028000000030000000200000002020261020108026b027600040002000602000200"
)

var (
	vectorSchema = Schema{{Name: "id", Type: "BIGINT", NotNull: true}, {Name: "s", Type: "STRING"}}
	vectorRows   = []Record{
		{Values: []Value{Text("1"), Text("a")}, Attributes: map[string]string{"k": "v"}},
		{Values: []Value{Text("2"), {}}},
		{Values: []Value{Text("3"), Text("")}},
	}
)

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func always(schema Schema) SchemaOf { return func(int) (Schema, error) { return schema, nil } }

func TestSignatureVectors(t *testing.T) {
	for _, c := range []struct {
		method, contentType, resource, want string
		more                                map[string]string
	}{
		{"GET", ContentJSON, "/projects/demo/topics/orders", "Ah8qyGJDlCK624T54YbGhdImfsE=", nil},
		{"GET", ContentJSON, "/projects/demo/topics?filter=ord", "9WO52gCkQe61TNQkrhNoiZ0QowE=", nil},
		{"POST", ContentProtobuf, "/projects/demo/topics/orders/shards/0", "3622AXmQ03OUqtsSwJmiZvcpr/Q=",
			map[string]string{HeaderToken: "exampleToken", HeaderAction: "sub", HeaderRawSize: "49", "Content-Encoding": "lz4"}},
	} {
		header := http.Header{"Date": {"Tue, 14 Jan 2025 08:00:00 GMT"}, "Content-Type": {c.contentType}}
		header.Set(HeaderVersion, "1.1")
		for name, value := range c.more {
			header.Set(name, value)
		}
		if got := Authorization("exampleId", "exampleSecret", c.method, c.resource, header); got != "DATAHUB exampleId:"+c.want {
			t.Errorf("%s: %s, want %s", c.resource, got, c.want)
		}
	}
}

func TestFrameVectors(t *testing.T) {
	cursor := "3" + strings.Repeat("0", 31)
	if got := hex.EncodeToString(EncodeReadRequest(cursor, 1000)); got != readRequestVector {
		t.Errorf("read request %s", got)
	}
	if got, limit, err := DecodeReadRequest(unhex(t, readRequestVector)); got != cursor || limit != 1000 || err != nil {
		t.Errorf("read request decodes to %s, %d, %v", got, limit, err)
	}
	if got := hex.EncodeToString(EncodeWriteResult(nil)); got != writeResultVector {
		t.Errorf("write result %s", got)
	}
	if result, err := DecodeWriteResult(unhex(t, writeResultVector)); err != nil || result.Check(1) != nil || len(result.FailedRecords) > 0 {
		t.Errorf("write result decodes to %v, %v", result, err)
	}
}

func TestBatchVector(t *testing.T) {
	for _, batch := range [][]byte{unhex(t, batchVector), EncodeBatch(vectorSchema, 0, vectorRows, "")} {
		grown := append(vectorSchema[:2:2], Field{Name: "later", Type: "DOUBLE"})
		rows, err := DecodeBatch(batch, always(grown))
		if err != nil || len(rows) != 3 {
			t.Fatal(rows, err)
		}
		for i, row := range rows {
			if !reflect.DeepEqual(row.Record, vectorRows[i]) {
				t.Errorf("row %d is %+v", i, row)
			}
		}
		if _, err := DecodeBatch(batch, always(vectorSchema[:1])); !errors.Is(err, ErrMoreFields) {
			t.Errorf("with too few fields: %v", err)
		}
	}
	if got := hex.EncodeToString(EncodeBatch(vectorSchema, 0, vectorRows, "")); got != batchVector {
		t.Errorf("the batch is %s", got)
	}
}

func TestEveryDamagedBitOfAFrameIsAnError(t *testing.T) {
	frame := EncodePage(Page{NextCursor: "c", Records: vectorRows})
	if _, err := DecodePage(frame, false); err != nil {
		t.Fatal(err)
	}
	for bit := range len(frame) * 8 {
		changed := bytes.Clone(frame)
		changed[bit/8] ^= 1 << (bit % 8)
		for _, body := range [][]byte{changed, frame[:bit/8]} {
			if _, err := DecodePage(body, false); !errors.Is(err, ErrDamaged) {
				t.Fatalf("bit %d: %v", bit, err)
			}
		}
	}
}

func TestADamagedBatchNeverGivesOtherValues(t *testing.T) {
	var records []Record
	for range 20 {
		records = append(records, vectorRows...)
	}
	for _, codec := range []string{"", "lz4", "zlib", "zstd"} {
		batch := EncodeBatch(vectorSchema, 0, records, codec)
		if compressed := batch[20] != 0; compressed != (codec != "") {
			t.Fatalf("%q: flags %d", codec, batch[20])
		}
		for bit := -1; bit < len(batch)*8; bit++ {
			changed := bytes.Clone(batch)
			if bit >= 0 {
				changed[bit/8] ^= 1 << (bit % 8)
			}
			rows, err := DecodeBatch(changed, always(vectorSchema))
			if err != nil && bit >= 0 {
				continue
			}
			var got []Record
			for _, row := range rows {
				got = append(got, row.Record)
			}
			if !reflect.DeepEqual(got, records) {
				t.Fatalf("%q, bit %d: other values, %v", codec, bit, err)
			}
		}
	}
}

func TestDecompressHoldsToTheStatedSize(t *testing.T) {
	data := bytes.Repeat([]byte("lake"), 500)
	for _, codec := range []string{"lz4", "zlib", "deflate", "zstd"} {
		packed, _ := Compress(codec, data)
		if got, err := Decompress(codec, packed, len(data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: %v", codec, err)
		}
		for _, size := range []int{-1, 0, len(data) - 1, len(data) + 1, MaxRawSize + 1} {
			if _, err := Decompress(codec, packed, size); err == nil {
				t.Errorf("%s takes the size %d", codec, size)
			}
		}
	}
}
