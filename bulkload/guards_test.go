package bulkload_test

import (
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestTheGuardsJudgeAllSlotsTogether(t *testing.T) {
	l, ctx := newLake(t), t.Context()
	_, err := l.CreateStream(ctx, onOrders(bulkload.StreamOptions{MaxBadRows: 1, MaxBadShare: 0.1}))
	testkit.WantError(t, err, fault.Usage, "MaxBadRows and MaxBadShare")

	stream := l.create(bulkload.StreamOptions{MaxBadShare: 0.25, MinRows: 4})
	w := l.open(stream, 0, 1, 2)
	testkit.Check(t, w.WriteRow(ctx, map[string]any{"id": nil, "item": "nut"}))
	testkit.Check(t, w.Finish(ctx))
	testkit.WantError(t, stream.Seal(ctx), fault.BadRow, "slot 0, row 3", "1 of 3 rows")
	_, err = l.fill(stream, 1, 3).Commit(ctx, bulkload.CommitOptions{})
	testkit.WantError(t, err, fault.Refused, "MinRows: 3")
	l.wantIDs("")
	testkit.Must(testkit.Must(stream.Retry(ctx)).Commit(ctx, bulkload.CommitOptions{MinRows: 3}))
	l.wantIDs("1 2 3")
}

func TestAWriterCannotBypassAStreamsShaping(t *testing.T) {
	l := newLake(t)
	shaped := testkit.Must(l.outside.CreateShared(t.Context(), options.Of(t, "table="+orders, "schema=id long", "check=id > 0"), engine.StreamOptions{}))
	_, err := testkit.Must(l.AttachStream(t.Context(), shaped.ID())).OpenWriter(t.Context(), 0)
	testkit.WantError(t, err, fault.Usage, "check", "loader stream write")
	l.commit(l.fill(l.create(bulkload.StreamOptions{}), 0, 1))
	l.wantIDs("1")
}
