package engine

import (
	"fmt"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestAShareOfBadRowsIsJudgedExactly(t *testing.T) {
	for bad := int64(1); bad < 1000; bad++ {
		share := option.Into[StreamOptions](options.Of(t, fmt.Sprintf("max-bad-rows=%d.%d%%", bad/10, bad%10))).MaxBadShare
		testkit.Check(t, Result{Read: 1007, Filtered: 7, Rejected: bad}.CheckBadShare(share, &fault.Error{}))
		testkit.WantError(t, Result{Read: 1006, Filtered: 7, Rejected: bad}.CheckBadShare(share, &fault.Error{}), fault.BadRow)
	}
}

func TestTheFirstReleaseIsKeptFromWhatItWouldIgnore(t *testing.T) {
	for _, d := range []definition{
		{MaxBadShare: 0.1},
		{Commit: commit.Options{MinRows: 1}},
		{Spec: &commit.Spec{Seen: []string{"a"}}},
		{Spec: &commit.Spec{Schema: schema.Schema{{Name: "a", Origin: schema.Origin{Hashed: "a"}}}}},
	} {
		testkit.Equal(t, fmt.Sprintf("the version of %+v", d), d.FormatVersion(), 2)
	}
}
