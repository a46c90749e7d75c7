package kafka

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

func upsertWith(flags ...string) []string { return slices.Concat(upsertByID, flags) }

func TestMessagesMayLackOnlyWhatTheirTopicSupplied(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		flags := upsertWith("--delete-when", "op=D")
		s.put(`{"id":1,"note":"n"}`, `{"id":9,"op":"D"}`)
		s.load(load.Committed, flags...)
		s.put(`{"id":2}`)
		s.load(load.Committed, flags...)

		scores := filepath.Join(s.folder, "scores.csv")
		testkit.Check(t, os.WriteFile(scores, []byte("id,score\n1,7\n"), 0o600))
		s.run(upsertWith("load", scores, "--table", table, "--evolve", "--missing", "keep")...)
		s.put(`{"id":1}`)
		stopped := s.load(load.Failed, flags...).Error
		wantText(t, stopped.Message, `lacks "score", which`)
		wantText(t, stopped.Hint, "--missing keep")
		s.load(load.Committed, append(flags, "--update-columns", "note")...)
		s.wantRows("id,note,score", "1,,7", "2,,")
	})
}

func TestAMessageKeepsWhatItsSchemaLacks(t *testing.T) {
	s := newSite(t, 1)
	registry := newRegistry(t)
	const id, note = `{"name":"id","type":"int"},`, `{"name":"note","type":["null","string"]}`
	noted := register(t, registry, 1, record("Order", id+note))
	counted := register(t, registry, 2, record("Order", id+`{"name":"n","type":"int"}`))
	s.put(noted(fields{"id": 1, "note": "a"}), counted(fields{"id": 1, "n": 5}),
		noted(fields{"id": 2, "note": "b"}), counted(fields{"id": 2, "n": 6}), noted(fields{"id": 2, "note": nil}))
	s.load(load.Committed, upsertWith("--registry", registry.URL(), "--missing", "keep")...)
	s.wantRows("id,note,n", "1,a,5", "2,,6")
}

func TestSoftTombstonesKeepTheLastValuesOfKeysWithNulls(t *testing.T) {
	onBothTargets(t, 1, func(t *testing.T, s *site) {
		flags := []string{"--mode", "upsert", "--key", "id,site", "--null-keys", "match", "--order-by", "seq", "--soft-delete", "gone"}
		s.put(`{"id":1,"site":null,"seq":5,"v":"v1"}`, `{"id":1,"site":"","seq":5,"v":"other"}`, `{"id":1,"seq":6,"v":"v2"}`)
		s.send(tombstone(`{"id":1,"site":null}`))
		s.load(load.Committed, flags...)
		s.wantRows("id,site,seq,v,gone", "1,,6,v2,true", `1,"",5,other,false`)
		s.put(`{"id":1,"seq":1,"v":"reborn"}`)
		s.load(load.Committed, flags...)
		s.wantRows("id,site,seq,v,gone", "1,,1,reborn,false", `1,"",5,other,false`)
	})
}
