package bulkload_test

import (
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
)

// Released programs have stored these fingerprints, so a case never changes.
func TestALabelThatAReleasedJobStoredIsKnown(t *testing.T) {
	const text = "id long not null, region string, at timestamptz, amount decimal(12,2), gone boolean"
	columns, err := bulkload.ParseSchema(text)
	testkit.Check(t, err)
	parsed, err := schema.Parse(text)
	testkit.Check(t, err)
	for fingerprint, options := range map[string]bulkload.StreamOptions{
		"201fa70a4ebc145bdb85b9fcad015b00290f46fbd39d4e15e1b98511f69bec17": {},
		"7dd86daa720a37e3bea48de06877ae223b8140746058858c76f14d1dc72700df": {
			Fingerprint: "v7", Writers: 3, Evolve: true, PartitionBy: "region", PartitionSpecs: []string{"region=eu"},
			MaxBadRows: 2, TruncateNanos: true, Rejects: "bad.jsonl", Checkpoint: "feed", CheckpointSource: "api",
		},
		"9e409bac47ebc9f9094ad3ab12b825dea5d7dc8a710b354c7955a214aac45ee6": {
			Operation: bulkload.Upsert, RecordKeys: []string{"id", "region"}, OrderBy: "at", UpdateColumns: []string{"amount"},
			SoftDelete: "gone", MergeMode: bulkload.MergeOnRead,
		},
		"3fb032cdc1e5f7ae10782378fb1b97f0fb8fadaf196f96be4cf7fec3ccc0f7c3": {Operation: bulkload.Overwrite, PartitionBy: "day(at)", Dynamic: true},
	} {
		l := newLake(t)
		stored, _, err := l.outside.CreateStream(t.Context(), engine.TableState{}, engine.StreamOptions{
			Table: orders, Operation: commit.Append, Schema: parsed, Label: "night", Fingerprint: fingerprint, Rejects: options.Rejects,
		})
		testkit.Check(t, err)
		options.Table, options.Label, options.Schema = orders, "night", columns
		if found := l.create(options); found.ID() != stored.ID() {
			t.Errorf("%+v made a second stream", options)
		}
	}
}
