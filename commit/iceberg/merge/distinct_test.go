package merge

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestProveDistinct(t *testing.T) {
	l := newLake(t, "a string, note string, b string")
	spec := commit.Spec{Keys: []int{l.Schema[2].ID, l.Schema[0].ID}}
	for _, c := range []struct {
		first, second string
		memory        int64
		want          bool
	}{
		{"x,same,yz", "xy,same,z", 1 << 30, true},
		{"x,one,y", "x,other,y", 1 << 30, false},
		{"x,same,y", "y,same,x", 24, false},
	} {
		job := l.stage(spec, []stagedRow{{row: l.parse(c.first)}}, []stagedRow{{row: l.parse(c.second)}})
		config := Config{Storage: l.storage, Job: job, Limits: &resource.Limits{Memory: c.memory, Workers: 2}}
		if got := testkit.Must(ProveDistinct(t.Context(), config, l.Schema)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
