package bulkload_test

import (
	"testing"
	"time"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestARetryAdoptsFilesLabelAndOptions(t *testing.T) {
	l := newLake(t)
	failed := l.failed("night-7", 9)
	l.gc()

	retry, err := failed.Retry(t.Context())
	testkit.Check(t, err)
	_, err = retry.Commit(t.Context(), bulkload.CommitOptions{})
	testkit.WantError(t, err, fault.Refused, "10%")

	retry, err = retry.Retry(t.Context())
	if testkit.Check(t, err); retry.Label() != "night-7" {
		t.Errorf("the retry has label %q", retry.Label())
	}
	_, err = retry.Commit(t.Context(), bulkload.CommitOptions{MaxDelete: new(1.0)})
	testkit.Check(t, err)
	l.age(100 * time.Hour)
	l.gc()
	l.wantIDs("9")
}

func TestARetryIsRefusedOnceAnotherStreamHasTheLabel(t *testing.T) {
	l := newLake(t)
	failed := l.failed("night-7", 9)
	l.create(bulkload.StreamOptions{Label: "night-7"})
	_, err := failed.Retry(t.Context())
	testkit.WantError(t, err, bulkload.ErrLabelConflict)
}

func TestGCTakesAFailedStreamAfterTwoDays(t *testing.T) {
	l := newLake(t)
	failed := l.failed("", 9)
	l.age(47 * time.Hour)
	l.gc()
	l.wantDataFiles(2)
	l.age(2 * time.Hour)
	if got := l.gc(); got.FilesDeleted != 1 || got.BytesDeleted == 0 {
		t.Errorf("gc did %+v", got)
	}
	_, err := failed.Retry(t.Context())
	testkit.WantError(t, err, bulkload.ErrWrongState)
	l.wantIDs("1 2 3 4")
}

func TestIdleStreamsExpire(t *testing.T) {
	l := newLake(t)
	created, sealed, submitted := l.streamIn(bulkload.Created), l.streamIn(bulkload.Sealed), l.streamIn(bulkload.CommitSubmitted)
	busy := l.streamIn(bulkload.Created)
	l.age(47 * time.Hour)
	l.fill(busy, 1, 8)
	l.age(2 * time.Hour)
	if got := l.gc(); got.StreamsExpired != 2 || got.FilesDeleted != 2 {
		t.Errorf("gc did %+v", got)
	}
	l.wantState(created, bulkload.Cancelled)
	l.wantState(sealed, bulkload.Cancelled)
	l.commit(submitted)

	l.age(12 * time.Hour)
	_, err := busy.Commit(t.Context(), bulkload.CommitOptions{})
	testkit.WantError(t, err, fault.Refused, "60")
	l.wantIDs("9")
}
