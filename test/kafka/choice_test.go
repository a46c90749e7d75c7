package kafka

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func hashingSite(t *testing.T) *site {
	s := newSite(t, 1)
	s.env = append(s.env, "LAKELOAD_HASH_KEY=k")
	return s
}

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte("k"))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func TestAHashedKeyIsTheSameInValuesAndTombstones(t *testing.T) {
	s := hashingSite(t)
	for _, id := range []string{`1`, `"2"`, `3`, `4`, `5`, `"5"`} {
		s.put(`{"user":{"id":` + id + `,"pw":"x"}}`)
	}
	s.send(tombstone(`"1"`), tombstone(`2`), tombstone(`{"user":{"id":"3"}}`), tombstone(`{"user_id":4}`))
	flags := strings.Fields("--flatten --hash user.id --exclude user.pw --mode upsert --key user_id")
	s.load(load.Committed, flags...)
	s.wantRows("user_id", hashOf("5"))
	s.send(tombstone("\x00\x00\x00\x05"))
	s.refuses("not text", flags...)
}

func TestAChoiceOfAvroFields(t *testing.T) {
	s, registry := hashingSite(t), newRegistry(t)
	const at = `{"name":"at","type":{"type":"long","logicalType":"timestamp-millis","connect.name":"org.apache.kafka.connect.data.Timestamp"}}`
	key := register(t, registry, 1, record("Key", at))
	value := register(t, registry, 2, record("Value", at+`,{"name":"u","type":`+record("U", `{"name":"pw","type":"string"},{"name":"n","type":"long"}`)+`}`))
	for n := range int64(2) {
		s.put(value(fields{"at": time.UnixMilli(n), "u": fields{"pw": "x", "n": n}}))
	}
	s.send(tombstone(key(fields{"at": time.UnixMilli(0)})))
	s.load(load.Committed, strings.Fields("--flatten --hash at --exclude u.pw --mode upsert --key at --registry "+registry.URL())...)
	s.wantRows("at,u_n", hashOf("1970-01-01T00:00:00.001000Z")+",1")
}

func TestAChoiceOfDebeziumFields(t *testing.T) {
	s := hashingSite(t)
	const id = `{"type":"int64","name":"io.debezium.time.Timestamp","field":"id"}`
	const columns = id + `,{"type":"string","field":"pw"},{"type":"string","field":"note"},
		{"type":"map","keys":{"type":"string"},"values":{"type":"int32"},"field":"m"},
		{"type":"struct","field":"u","fields":[{"type":"int32","name":"io.debezium.time.Date","field":"day"},
			{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"pay"},
			{"type":"int32","name":"io.debezium.time.Date","field":"broken"}]}`
	put := func(id int, note, u string) {
		s.put(withSchema(columns, change("c", "null", fmt.Sprintf(`{"id":%d,"pw":"__debezium_unavailable_value","note":%q,"m":{"k":1},"u":%s}`, id, note, u))))
	}
	for id := range 4 {
		put(id, "a", `{"day":1,"pay":1.5,"broken":0.5}`)
	}
	put(0, "a", "null")
	s.put(withSchema(columns, change("d", `{"id":2,"note":""}`, "null")))
	s.send(tombstone(`{"schema":{"type":"struct","fields":[` + id + `]},"payload":{"id":3}}`))
	flags := slices.Concat(debezium, strings.Fields("--flatten --hash id,note,u.pay --exclude pw,u.broken --missing keep"), []string{"--where", "note <> ''"})
	s.load(load.Committed, flags...)
	want := []string{
		"id,note,m,u_day,u_pay", hashOf("1970-01-01T00:00:00") + "," + hashOf("a") + `,"{""k"":1}",,`,
		hashOf("1970-01-01T00:00:00.001000") + "," + hashOf("a") + `,"{""k"":1}",1970-01-02,` + hashOf("1.5"),
	}
	s.wantRows(want...)
	put(1, "__debezium_unavailable_value", "null")
	s.refuses("REPLICA IDENTITY FULL", flags...)
}

func TestDocumentsLoseTheirSkippedKeys(t *testing.T) {
	s := newSite(t, 1)
	s.env = append(s.env, "LAKELOAD_TARGET="+services.Postgres(t), "LAKELOAD_STAGING="+filepath.Join(s.folder, "staging"))
	flags := append([]string{"--exclude", "doc.pw,doc.l.pw"}, debezium...)
	s.put(change("c", "null", `{"id":1,"doc":{"pw":1,"l":[{"a":2,"pw":3}]}}`))
	s.load(load.Committed, flags...)
	s.put(change("c", "null", `{"id":2,"doc":"{\"pw\":1,\"l\":{\"pw\":2}}"}`))
	s.load(load.Committed, flags...)
	s.wantRows("id,doc", `1,"{""l"": [{""a"": 2}]}"`, `2,"{""l"": {}}"`)
}

func TestAMessagesKeyGivesNoWithheldValueAway(t *testing.T) {
	s := hashingSite(t)
	flags := strings.Fields("--meta-columns --exclude mail,_meta_time,_meta_partition")
	s.send(keyed(`{"id":1}`, `{"id":1,"mail":"ann"}`))
	s.refuses("--exclude _meta_time", "--meta-columns", "--hash", "_meta_time")
	s.load(load.Committed, flags...)
	s.wantRows("id,_meta_key,_meta_offset", "1,eyJpZCI6MX0=,0")
	s.send(keyed(`{"mail":"bob"}`, `{"id":2,"mail":"bob"}`), keyed("\xffeve", `{"id":3,"mail":"eve"}`))
	s.refuses("add --exclude _meta_key, or --hash _meta_key", flags...)
	s.load(load.Committed, append(flags, "--exclude", "_meta_key")...)
	s.wantRows("id,_meta_key,_meta_offset", "1,eyJpZCI6MX0=,0", "2,,1", "3,,2")

	s.run("table", "drop", table, "--yes")
	s.load(load.Committed, strings.Fields("--format raw --meta-columns --select _meta_key --hash _meta_key")...)
	s.wantRows("_meta_key", hashOf(`{"id":1}`), hashOf(`{"mail":"bob"}`), hashOf("\xffeve"))
}

func TestAMisspelledNameAndABadMessageShowNoText(t *testing.T) {
	s := newSite(t, 1)
	s.put(`{"id":1,"pw":"marked"}`)
	s.refuses("matches no column", "--select", "di")
	s.load(load.Committed, "--exclude", "pw")
	s.put(`{"id":{"pw":"marked"}}`, `{"id":2,"pw":"marked"`, `["marked"]`, `{"pw":marked}`)
	s.send(tombstone(`{"pw":"marked"}`))
	rejects := filepath.Join(s.folder, "rejects")
	s.load(load.Committed, append(strings.Fields("--exclude pw --mode upsert --key id --max-bad-rows 5 --rejects"), rejects)...)
	said := string(testkit.ReadFile(t, rejects))
	if wantText(t, said, "offset 5"); strings.Contains(said, "marked") {
		t.Fatal(said)
	}
}
