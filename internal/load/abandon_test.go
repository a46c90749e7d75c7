package load

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/jsonkeys"
	"github.com/lakeload/lakeload/statemachine"
)

func TestALoadWhoseStreamARivalCommittedDoesNotSayThatNothingChanged(t *testing.T) {
	ctx := t.Context()
	client, err := engine.Open(engine.Config{Lake: t.TempDir()})
	testkit.Check(t, err)
	defer client.Close()
	columns, err := schema.Parse("id long")
	testkit.Check(t, err)
	options := engine.StreamOptions{Table: "shop.orders", Operation: commit.Append, Schema: columns, Label: "night-7", Checkpoint: "files"}
	stream, _, err := client.CreateStream(ctx, engine.TableState{}, options)
	testkit.Check(t, err)
	position := commit.CheckpointChange{Value: []byte("1")}
	testkit.Check(t, stream.SetCheckpoint(ctx, position))
	_, err = stream.Commit(ctx, option.Set{}, engine.WaitOptions{})
	testkit.Check(t, err)

	stalled := &run{reader: reader{observer: &Observer{}}, client: client, options: options}
	report, err := stalled.abandon(ctx, stream, stream.SetCheckpoint(ctx, position))
	if StatusOf(err) != Unknown || report.State != statemachine.CommitSuccess {
		t.Errorf("got %s in state %s: %v", StatusOf(err), report.State, err)
	}
}

func TestStoredKeysAreExplicit(t *testing.T) { jsonkeys.Explicit(t, attachment{}, Report{}) }
