package kafka

import (
	"fmt"
	"math/big"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var debezium = []string{"--envelope", "debezium", "--mode", "upsert", "--key", "id"}

func change(op, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"db":"shop"},"op":%q,"ts_ms":1}`, before, after, op)
}

func withSchema(columns, payload string) string {
	return fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"type":"struct","field":"before","fields":[%[1]s]},
		{"type":"struct","field":"after","fields":[%[1]s]},{"type":"string","field":"op"}]},"payload":%[2]s}`, columns, payload)
}

func TestDebeziumWithSchemas(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		const columns = `{"type":"int32","field":"id"},{"type":"string","field":"note"},
			{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"9"},"field":"amount"},
			{"type":"int64","name":"io.debezium.time.MicroTimestamp","field":"seen"}`
		row := func(id int, note string) string {
			return fmt.Sprintf(`{"id":%d,"note":%q,"amount":"/sA=","seen":1529507596945104}`, id, note)
		}
		put := func(op, before, after string) { s.put(withSchema(columns, change(op, before, after))) }
		put("r", "null", row(1, "a"))
		put("c", "null", row(2, "b"))
		put("c", "null", row(3, "c"))
		put("c", "null", row(4, "d"))
		flags := append([]string{"--order-by", "seen"}, debezium...)
		s.load(load.Committed, flags...)
		wantText(t, s.run("table", "show", table), "(9,2)")

		put("u", row(1, "long"), row(1, "__debezium_unavailable_value"))
		put("d", `{"id":2,"note":"","amount":null,"seen":0}`, "null")
		s.send(tombstone(`{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":3}}`))
		s.send(keyed(`{"id":4}`, withSchema(columns, change("d", "null", "null"))))
		s.refuses("--mode upsert", "--envelope", "debezium")
		s.load(load.Committed, flags...)
		s.wantRows("id,note,amount,seen", "1,long,-3.20,2018-06-20T15:13:16.945104")

		put("u", "null", row(1, "__debezium_unavailable_value"))
		s.refuses("REPLICA IDENTITY FULL", flags...)
		s.put(withSchema(columns+`,{"type":"int32","name":"io.debezium.time.Date","field":"due"}`, change("c", "null", `{"id":5,"seen":0,"due":-1}`)))
		s.load(load.Committed, append(flags, "--evolve", "--max-bad-rows", "1")...)
		s.wantRows("id,note,amount,seen,due", "1,long,-3.20,2018-06-20T15:13:16.945104,", "5,,,1970-01-01T00:00:00,1969-12-31")

		put("t", "null", "null")
		s.refuses("offset 10: the source table was truncated", append(flags, "--max-bad-rows", "9")...)
	})
}

func TestDebeziumWithoutSchemasNeverGuessesAnEncoding(t *testing.T) {
	s := newSite(t, 1)
	flags := append([]string{"--type", "due=date", "--type", "amount=decimal(9,2)", "--type", "seen=timestamp"}, debezium...)
	s.put(change("c", "null", `{"id":1,"due":1,"amount":"1.50","seen":"2026-01-02T03:04:05"}`), change("c", "null", `{"id":2}`),
		change("u", "null", `{"id":3,"amount":{"scale":1,"value":"Dw=="}}`), change("d", `{"id":2}`, "null"))
	s.load(load.Committed, flags...)
	s.wantRows("id,due,amount,seen", "1,1970-01-02,1.50,2026-01-02T03:04:05", "3,,1.50,")
	s.put(change("c", "null", `{"id":4,"due":1,"amount":"/sA="}`), change("c", "null", `{"id":5,"seen":1529507596945}`), `{"id":6}`, `[`, `7`)
	s.refuses("schemas.enable=true", debezium...)
	if rows := s.load(load.Committed, append([]string{"--max-bad-rows", "5"}, debezium...)...).Rows; rows.Rejected != 5 {
		t.Errorf("got %+v", rows)
	}
}

func TestDebeziumInAvro(t *testing.T) {
	s, registry := newSite(t, 1), newRegistry(t)
	value := record("Value", `{"name":"id","type":"long"},
		{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2,"connect.name":"org.apache.kafka.connect.data.Decimal"}},
		{"name":"seen","type":["null",{"type":"long","connect.name":"io.debezium.time.Timestamp"}]},
		{"name":"made","type":{"type":"long","logicalType":"timestamp-millis","connect.name":"org.apache.kafka.connect.data.Timestamp"}},
		{"name":"days","type":{"type":"array","items":{"type":"int","connect.name":"io.debezium.time.Date"}}},
		{"name":"any","type":{"type":"record","name":"V","connect.name":"io.debezium.data.VariableScaleDecimal",
			"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}},
		{"name":"blob","type":"bytes"}`)
	encode := register(t, registry, 1, record("Envelope", `{"name":"before","type":["null",`+value+`]},{"name":"after","type":["null","Value"]},{"name":"op","type":"string"}`))
	put := func(op, side string, id int, blob string) {
		event := fields{"op": op, "before": nil, "after": nil}
		event[side] = fields{
			"id": id, "amount": big.NewRat(-32, 10), "seen": int64(-1), "made": int64(1000), "days": []int{1},
			"any": fields{"scale": 3, "value": []byte{5}}, "blob": []byte(blob),
		}
		s.put(encode(event))
	}
	put("c", "after", 1, "a")
	put("c", "after", 2, "b")
	put("d", "before", 2, "__debezium_unavailable_value")
	put("u", "after", 1, "__debezium_unavailable_value")
	flags := append([]string{"--registry", registry.URL()}, debezium...)
	s.refuses("offset 3", flags...)
	s.load(load.Committed, append(flags, "--max-bad-rows", "1")...)
	s.wantRows("id,amount,seen,made,days,any,blob", `1,-3.20,1969-12-31T23:59:59.999000,1970-01-01T00:00:01,"[""1970-01-02""]",0.005,YQ==`)
}

func TestDebeziumJSONIntoJSONB(t *testing.T) {
	s, address := newSite(t, 1), services.Postgres(t)
	s.env = append(s.env, "LAKELOAD_TARGET="+address, "LAKELOAD_STAGING="+filepath.Join(s.folder, "staging"))
	conn := testkit.Must(pgx.Connect(t.Context(), address))
	defer conn.Close(t.Context())
	testkit.Must(conn.Exec(t.Context(), "CREATE SCHEMA shop; CREATE TABLE shop.orders (id int PRIMARY KEY, doc jsonb)"))
	const columns = `{"type":"int32","field":"id"},{"type":"string","name":"io.debezium.data.Json","optional":true,"field":"doc"}`
	for id, doc := range []string{`{"A b":1.10}`, `"text"`, `123`} {
		s.put(withSchema(columns, change("c", "null", fmt.Sprintf(`{"id":%d,"doc":%q}`, id, doc))))
	}
	s.load(load.Committed, debezium...)
	s.put(change("c", "null", `{"id":3,"doc":"[1]"}`), change("c", "null", `{"id":4,"doc":null}`))
	s.load(load.Committed, debezium...)
	var got string
	testkit.Check(t, conn.QueryRow(t.Context(), "SELECT string_agg(jsonb_typeof(doc) || ' ' || doc::text, ', ' ORDER BY id) FROM shop.orders").Scan(&got))
	testkit.Equal(t, "the documents", got, `object {"A b": 1.10}, string "text", number 123, array [1]`)
}
