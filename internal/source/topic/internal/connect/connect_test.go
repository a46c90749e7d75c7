package connect

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
)

func TestEveryEncodingReachesItsColumnExactly(t *testing.T) {
	const debezium, connect, refused = "io.debezium.time.", "org.apache.kafka.connect.data.", "refused"
	for _, c := range []struct{ name, parameters, value, want string }{
		{debezium + "Date", "", "17702", "date 2018-06-20"},
		{debezium + "Date", "", "1.5", refused},
		{debezium + "Date", "", "99999999999999", refused},
		{debezium + "IsoDate", "", `"2018-06-20Z"`, "date 2018-06-20"},
		{connect + "Date", "", "-719163", "date 0000-12-31"},
		{debezium + "Time", "", "54796945", "time 15:13:16.945000"},
		{connect + "Time", "", "0", "time 00:00:00"},
		{debezium + "MicroTime", "", "54796945104", "time 15:13:16.945104"},
		{debezium + "MicroTime", "", "-1", refused},
		{debezium + "MicroTime", "", "86400000000", refused},
		{debezium + "NanoTime", "", "54796945104000", "time 15:13:16.945104"},
		{debezium + "NanoTime", "", "54796945104001", refused},
		{debezium + "IsoTime", "", `"15:13:16.945Z"`, "time 15:13:16.945000"},
		{debezium + "Timestamp", "", "1529507596945", "timestamp 2018-06-20T15:13:16.945000"},
		{debezium + "Timestamp", "", "9223372036854775807", refused},
		{connect + "Timestamp", "", "-1", "timestamp 1969-12-31T23:59:59.999000"},
		{debezium + "MicroTimestamp", "", "253402300800000001", "timestamp +10000-01-01T00:00:00.000001"},
		{debezium + "NanoTimestamp", "", "-1000", "timestamp 1969-12-31T23:59:59.999999"},
		{debezium + "NanoTimestamp", "", "1", refused},
		{debezium + "IsoTimestamp", "", `"2018-06-20T15:13:16Z"`, "timestamp 2018-06-20T15:13:16"},
		{debezium + "ZonedTimestamp", "", `"2018-06-20T17:13:16+02:00"`, "timestamptz 2018-06-20T15:13:16Z"},
		{connect + "Decimal", `"scale":"2"`, `"AIA="`, "decimal(38,2) 1.28"},
		{connect + "Decimal", `"scale":"3","connect.decimal.precision":"5"`, `"gA=="`, "decimal(5,3) -0.128"},
		{connect + "Decimal", `"scale":"2"`, `1234`, "decimal(38,2) 1234.00"},
		{connect + "Decimal", `"scale":"-2"`, `"BQ=="`, "decimal(38,0) 500"},
		{connect + "Decimal", `"scale":"1","connect.decimal.precision":"65"`, `"AQAAAAAAAAAAAAAAAAAAAAA="`, "string 34028236692093846346337460743176821145.6"},
		{connect + "Decimal", `"scale":"2"`, `"1.5"`, refused},
		{connect + "Decimal", `"scale":"2"`, `""`, refused},
		{"io.debezium.data.VariableScaleDecimal", "", `{"scale":4,"value":"/w=="}`, "string -0.0001"},
		{"io.debezium.data.VariableScaleDecimal", "", `{"scale":2000000000,"value":"/w=="}`, refused},
	} {
		kind, err := Parse(fmt.Appendf(nil, `{"name":%q,"parameters":{%s}}`, c.name, c.parameters))
		if err != nil {
			t.Fatal(err)
		}
		got, column := refused, rows.NewColumn(kind.column)
		if plain, err := kind.Plain(nil, []byte(c.value)); err == nil && (scalar.Options{}).ParseJSON(column, plain) == nil {
			got = kind.column.String() + " " + string(scalar.AppendText(nil, column, 0))
		}
		if got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.name, c.value, got, c.want)
		}
	}
}

func TestThePlaceholderIsKnownInEveryForm(t *testing.T) {
	var numbers []int
	for _, b := range []byte(placeholder) {
		numbers = append(numbers, int(b))
	}
	id := uuid.UUID(md5.Sum([]byte(placeholder)))
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	hstore := map[string]string{placeholder: placeholder}
	asText, _ := json.Marshal(hstore)
	for _, form := range []any{placeholder, []byte(placeholder), []string{placeholder}, numbers, []uuid.UUID{id}, hstore, string(asText)} {
		if value, _ := json.MarshalIndent(form, "", " "); !IsUnavailable(value) {
			t.Errorf("%s is taken for a value", strings.Join(strings.Fields(string(value)), ""))
		}
	}
	if IsUnavailable([]byte(`"about ` + placeholder + `"`)) {
		t.Error("a text that mentions the placeholder is taken for it")
	}
}

func TestAHashedNumberHasOneText(t *testing.T) {
	const decimal = `"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1","connect.decimal.precision":`
	for _, c := range []struct{ schema, value string }{
		{`"type":"double"`, "7.0"},
		{decimal + `"5"}`, `"Rg=="`},
		{decimal + `"65"}`, `"Rg=="`},
		{decimal + `"65"}`, `0.70E+1`},
		{`"name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":1,"value":"Rg=="}`},
	} {
		kind, err := Parse([]byte("{" + c.schema + "}"))
		if err != nil {
			t.Fatal(err)
		}
		if text, err := kind.AsText().Plain(nil, []byte(c.value)); string(text) != `"7"` {
			t.Errorf("%s of %s: %s, %v", c.value, c.schema, text, err)
		}
	}
}
