package bulkload_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestALabelResumesAndThenReportsItsCommit(t *testing.T) {
	l := newLake(t)
	options := bulkload.StreamOptions{Label: "night-7", Fingerprint: "v1"}
	first := l.fill(l.create(options), 0, 1)
	resumed, err := l.newClient().CreateStream(t.Context(), onOrders(options))
	if testkit.Check(t, err); resumed.ID() != first.ID() {
		t.Fatal("the label made a second stream")
	}
	want := l.commit(l.fill(resumed, 1, 2))

	l.age(30 * 24 * time.Hour)
	l.gc()
	again, err := l.CreateStream(t.Context(), onOrders(options))
	testkit.WantError(t, err, bulkload.ErrAlreadyCommitted)
	if got := l.commit(again); got.SnapshotID != want.SnapshotID || got.Rows != want.Rows {
		t.Errorf("the rerun gives %+v, want %+v", got, want)
	}
	attached, err := l.AttachLabel(t.Context(), orders, "night-7")
	if testkit.Check(t, err); attached.ID() != first.ID() {
		t.Error("the label leads to another stream")
	}
	l.wantIDs("1 2")
}

func TestALabelRefusesOtherInputOrOptions(t *testing.T) {
	l := newLake(t)
	l.create(bulkload.StreamOptions{Label: "night-7", Fingerprint: "v1"})
	for _, other := range []bulkload.StreamOptions{
		{Label: "night-7", Fingerprint: "v2"},
		{Label: "night-7", Fingerprint: "v1", Operation: bulkload.Overwrite},
	} {
		_, err := l.CreateStream(t.Context(), onOrders(other))
		testkit.WantError(t, err, bulkload.ErrLabelConflict, "night-7")
	}
	_, err := l.CreateStream(t.Context(), bulkload.StreamOptions{Table: "shop.returns", Schema: orderColumns, Label: "night-7"})
	testkit.Check(t, err)
}

func TestCancellingOrRollingBackFreesALabel(t *testing.T) {
	l := newLake(t)
	options := bulkload.StreamOptions{Label: "night-7"}
	_, err := l.fill(l.create(options), 0, 1).Cancel(t.Context())
	testkit.Check(t, err)
	l.commit(l.fill(l.create(options), 0, 2))

	_, err = l.outside.Rollback(t.Context(), orders, commit.Rollback{Before: "night-7"})
	testkit.Check(t, err)
	l.wantIDs("")
	l.commit(l.fill(l.create(options), 0, 3))
	l.wantIDs("3")
}

func TestACheckpointMovesWithTheRows(t *testing.T) {
	l := newLake(t)
	options := bulkload.StreamOptions{Checkpoint: "feed", CheckpointSource: "erp"}
	moveTo := func(stream *bulkload.Stream, value string) *bulkload.Stream {
		testkit.Check(t, stream.SetCheckpoint(t.Context(), json.RawMessage(value)))
		return stream
	}
	first := l.fill(l.create(options), 0, 1)
	if first.Checkpoint() != nil {
		t.Errorf("a first load starts from %s", first.Checkpoint())
	}
	testkit.WantError(t, first.Seal(t.Context()), bulkload.ErrWrongState, "SetCheckpoint")
	l.commit(moveTo(first, `{"id":1}`))

	winner, loser := l.fill(l.create(options), 0, 2), l.fill(l.create(options), 0, 2)
	if got := string(winner.Checkpoint()); got != `{"id":1}` {
		t.Errorf("the second load starts from %s", got)
	}
	l.commit(moveTo(winner, `{"id":2}`))
	_, err := moveTo(loser, `{"id":2}`).Commit(t.Context(), bulkload.CommitOptions{})
	testkit.WantError(t, err, bulkload.ErrCheckpointMoved)
	_, err = loser.Retry(t.Context())
	testkit.WantError(t, err, bulkload.ErrCheckpointMoved)
	l.wantIDs("1 2")

	l.commit(moveTo(l.create(options), `{"id":7}`))
	withNewStore, err := bulkload.Open(t.Context(), bulkload.Config{Lake: l.folder, State: t.TempDir() + "/state.db"})
	testkit.Check(t, err)
	defer withNewStore.Close()
	stream, err := withNewStore.CreateStream(t.Context(), onOrders(options))
	if testkit.Check(t, err); string(stream.Checkpoint()) != `{"id":7}` {
		t.Errorf("with a new state store the load starts from %s", stream.Checkpoint())
	}

	options.CheckpointSource = "crm"
	_, err = l.CreateStream(t.Context(), onOrders(options))
	testkit.WantError(t, err, bulkload.ErrCheckpointMoved, "erp", "crm")
}
