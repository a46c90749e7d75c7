package connect

import (
	"encoding/json"
	"fmt"
	"math/big"
	"testing"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
)

// FuzzPlain checks that any schema turns JSON into JSON, and leaves alone a value of which nothing is encoded.
func FuzzPlain(f *testing.F) {
	f.Add([]byte(`{"type":"struct","fields":[{"field":"a","name":"io.debezium.time.Date"},{"field":"b","type":"string"}]}`), []byte(`{"a":1,"b":"x"}`))
	f.Add([]byte(`{"type":"array","items":{"name":"io.debezium.time.NanoTimestamp"}}`), []byte(`[-1, null,"2020-01-01T00:00:00Z"]`))
	f.Add([]byte(`{"type":"map","keys":{"type":"string"},"values":{"name":"io.debezium.data.VariableScaleDecimal"}}`), []byte(`{"\u0061":{"scale":1,"value":"Dw=="}}`))
	f.Add([]byte(`{"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}`), []byte(`"/sA="`))
	f.Add([]byte(`{"name":"io.debezium.time.MicroTime"}`), []byte(`"\"Z"`))
	f.Add([]byte(`{"type":"struct","fields":[null]}`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, text, value []byte) {
		kind, err := Parse(text)
		if err != nil || kind == nil || jsonscan.Value(value, 0, 0) != len(value) {
			return
		}
		for _, kind := range []*Type{kind, Untyped(kind.column)} {
			plain, err := kind.Plain(nil, value)
			if err == nil && !json.Valid(plain) || !kind.encoded && string(plain) != string(value) {
				t.Fatalf("it becomes %s, %v", plain, err)
			}
		}
	})
}

// FuzzDecimal holds a decimal's digits against arithmetic on its bytes.
func FuzzDecimal(f *testing.F) {
	f.Add([]byte{0xfe, 0xc0}, int8(2))
	f.Add([]byte{0, 0x80}, int8(-3))
	f.Add([]byte{0}, int8(-1))
	f.Fuzz(func(t *testing.T, unscaled []byte, scale int8) {
		if len(unscaled) == 0 || len(unscaled) > 100 {
			return
		}
		number := big.NewInt(int64(int8(unscaled[0])))
		for _, b := range unscaled[1:] {
			number.Add(number.Lsh(number, 8), big.NewInt(int64(b)))
		}
		want, _ := new(big.Rat).SetString(fmt.Sprintf("%de%d", number, -int(scale)))
		encoded, _ := json.Marshal(unscaled)
		plain, err := decimal(int(scale))(nil, encoded)
		if got, ok := new(big.Rat).SetString(string(plain)); err != nil || !ok || got.Cmp(want) != 0 || !json.Valid(plain) {
			t.Fatalf("got %s, %v, want %s", plain, err, want)
		}
	})
}
