package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

type fields = map[string]any

func newRegistry(t *testing.T, options ...srfake.Option) *srfake.Registry {
	registry := srfake.New(options...)
	t.Cleanup(registry.Close)
	return registry
}

func framed(id int, datum []byte) string {
	return string(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), datum...))
}

// register returns a function that writes messages in the schema, with an encoder that is not ours.
func register(t *testing.T, registry *srfake.Registry, id int, text string) func(value any) string {
	registry.SeedSchema(fmt.Sprint("subject-", id), 1, id, sr.Schema{Schema: text})
	schema, err := avro.Parse(text)
	testkit.Check(t, err)
	return func(value any) string {
		datum, err := schema.Encode(value)
		testkit.Check(t, err)
		return framed(id, datum)
	}
}

func record(name, fields string) string {
	return `{"type":"record","name":"` + name + `","fields":[` + fields + `]}`
}

func TestAvroVersionsAndEvolve(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		registry := newRegistry(t)
		flags := []string{"--registry", registry.URL()}
		const grade = `{"name":"grade","type":["string","null"],"default":"std"}`
		first := register(t, registry, 1, record("Order", `{"name":"id","type":"int"},`+grade))
		second := register(t, registry, 2, record("Order", grade+`,{"name":"id","type":"long"}`))
		third := register(t, registry, 3, record("Order", `{"name":"id","type":"long"},{"name":"isGift","type":"boolean"}`))
		s.put(first(fields{"id": 1, "grade": nil}), second(fields{"id": 1 << 40, "grade": "top"}))
		s.refuses("--registry")
		s.load(load.Committed, flags...)
		s.put(third(fields{"id": 3, "isGift": true}), first(fields{"id": 4, "grade": "low"}))
		s.refuses("--evolve", flags...)
		s.load(load.Committed, append(flags, "--evolve")...)
		s.wantRows("id,grade,is_gift", "1,,", "1099511627776,top,", "3,,true", "4,low,")

		sound := third(fields{"id": 5, "isGift": false})
		s.put(framed(99, nil), `{"id":5}`, sound+"x", sound[:6], sound)
		s.refuses("offset 4: the registry has no schema with id 99", flags...)
		if rows := s.load(load.Committed, append(flags, "--max-bad-rows", "4")...).Rows; rows.Rejected != 4 || rows.Inserted != 1 {
			t.Errorf("got %+v", rows)
		}

		recordKey, plainKey := register(t, registry, 4, record("Key", `{"name":"id","type":"long"}`)), register(t, registry, 5, `"long"`)
		s.send(tombstone(recordKey(fields{"id": 1})), tombstone(plainKey(3)), tombstone("4"))
		s.load(load.Committed, append(flags, "--mode", "upsert", "--key", "id")...)
		s.wantRows("id,grade,is_gift", "1099511627776,top,", "5,,false")
	})
}

func TestAnAvroVersionThatTheSampleMissed(t *testing.T) {
	s, registry := newSite(t, 1), newRegistry(t)
	usual := register(t, registry, 1, record("Order", `{"name":"id","type":"int"}`))(fields{"id": 1})
	records := make([]*kgo.Record, 20_000)
	for i := range records {
		records[i] = kgo.StringRecord(usual)
	}
	records[9000].Value = []byte(register(t, registry, 2, record("Order", `{"name":"rare","type":"string"}`))(fields{"rare": "x"}))
	s.send(records...)
	s.load(load.Committed, "--registry", registry.URL())
	if lines := s.lines(); len(lines) != 20_001 || lines[0] != "id,rare" || lines[9001] != ",x" {
		t.Errorf("got %d lines under %s", len(lines), lines[0])
	}
}

func TestReferencesAndRegistryCredentials(t *testing.T) {
	s := newSite(t, 1)
	registry := newRegistry(t, srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte("u:hush-hush"))))
	registry.SeedSchema("color", 1, 1, sr.Schema{Schema: `{"type":"enum","name":"shop.Color","symbols":["red","blue"]}`})
	registry.SeedSchema("item", 1, 2, sr.Schema{
		Schema: record("shop.Item", `{"name":"color","type":"Color"}`), References: []sr.SchemaReference{{Name: "shop.Color", Subject: "color", Version: 1}},
	})
	registry.SeedSchema("order", 1, 3, sr.Schema{
		Schema: record("Order", `{"name":"item","type":"shop.Item"}`), References: []sr.SchemaReference{{Name: "shop.Item", Subject: "item", Version: 1}},
	})
	s.put(framed(3, []byte{2}))
	s.refuses("refused the credentials", "--registry", registry.URL(), "--max-bad-rows", "9")
	s.load(load.Committed, "--label", "first", "--registry", strings.Replace(registry.URL(), "//", "//u:hush-hush@", 1))
	s.put(framed(3, []byte{0}))
	s.env = append(s.env, "SCHEMA_REGISTRY_USERNAME=u", "SCHEMA_REGISTRY_PASSWORD=hush-hush")
	// A server that is no registry must not turn every message into a bad row.
	s.refuses("check --registry", "--registry", registry.URL()+"/elsewhere", "--max-bad-rows", "9")
	s.load(load.Committed, "--registry", registry.URL())
	s.wantRows("item", `"{""color"":""blue""}"`, `"{""color"":""red""}"`)
	s.wantNowhere("hush-hush")
}
