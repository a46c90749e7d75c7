package bulkload_test

import (
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestStructsDeleteTheirKeys(t *testing.T) {
	ctx, l := t.Context(), newLake(t)
	l.commit(l.fill(l.create(onOrders(bulkload.StreamOptions{})), 0, 1, 2, 3))
	upsert := l.create(onOrders(bulkload.StreamOptions{Operation: bulkload.Upsert, RecordKeys: []string{"id"}}))
	w := l.open(upsert, 0)
	testkit.Check(t, bulkload.DeleteStructs(ctx, w, []struct{ ID int }{{1}, {3}}))
	testkit.Check(t, w.Finish(ctx))
	l.commit(upsert)
	l.wantIDs("2")
}
