package engine

import (
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

func TestWhichStreamsNeedAPerson(t *testing.T) {
	type (
		stream = statemachine.Stream
		lease  = statemachine.Lease
		claim  = statemachine.Claim
	)
	const created, submitted, failed, kept = statemachine.Created, statemachine.CommitSubmitted, statemachine.CommitFailed, statemachine.FilesKept
	for name, test := range map[string]struct {
		record stream
		idle   time.Duration
		want   Trouble
	}{
		"filled by a job":         {stream{State: created}, time.Hour, ""},
		"its load runs":           {stream{State: created, Claim: claim{Owner: "a", Live: true}}, 0, ""},
		"its load died":           {stream{State: created, Claim: claim{Owner: "a"}}, 0, Abandoned},
		"just submitted":          {stream{State: submitted}, time.Second, ""},
		"nobody took the job":     {stream{State: submitted}, time.Hour, Stuck},
		"a long commit":           {stream{State: submitted, Lease: lease{Term: 1, Live: true}}, time.Hour, ""},
		"taken over, and again":   {stream{State: submitted, Lease: lease{Term: 3, Live: true}}, 0, Stuck},
		"failed":                  {stream{State: failed, Files: kept}, 0, Failed},
		"retried":                 {stream{State: failed, Files: statemachine.FilesAdopted}, 0, ""},
		"may have applied":        {stream{State: failed, Files: kept, MayHaveApplied: true}, 6 * 24 * time.Hour, InDoubt},
		"may have, long ago":      {stream{State: failed, Files: kept, MayHaveApplied: true}, 8 * 24 * time.Hour, ""},
		"may have, and dismissed": {stream{State: failed, Files: kept, MayHaveApplied: true, CancelRequested: true}, 0, ""},
	} {
		test.record.ReadAt = test.record.UpdatedAt.Add(test.idle)
		testkit.Equal(t, name, troubleOf(test.record), test.want)
	}
}
