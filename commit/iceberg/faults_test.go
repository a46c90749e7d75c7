package iceberg

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
)

// through returns the fixture of a process that reaches the catalog at another address.
func (f *fixture) through(address string) *fixture {
	config := f.config
	config.Address = address
	return newFixture(f.t, config, f.py, f.name)
}

// createAndAppend commits twice, each time after arm. Neither commit may be lost or doubled, nor its files be swept.
func (f *fixture) createAndAppend(arm func()) {
	f.t.Helper()
	for _, line := range []string{"1,a", "2,b"} {
		job := f.stage(rowsOf(line))
		arm()
		f.sweep(job, f.commit(job).Result)
	}
	testkit.Equal(f.t, "the snapshots", len(f.table().Snapshots), 2)
	testkit.Must(f.table().usedFiles(f.ctx))
}

func TestCommitsApplyOnceWhateverBecomesOfTheirRequests(t *testing.T) {
	f := onREST(t)
	network, namespace := proxy.NewHTTP(t, f.config.Address, nil), strings.TrimSuffix(f.name, "orders")
	isCommit := func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/tables/")
	}
	for _, fault := range []proxy.Fault{proxy.DropRequest, proxy.Refuse, proxy.DropReply, proxy.CutReply, proxy.FailApplied, proxy.Repeat, proxy.Late} {
		f.name = fmt.Sprint(namespace, "fault", fault)
		before := network.Faults.Load()
		f.through(network.URL).createAndAppend(func() { network.SetPlan(proxy.Once(fault, isCommit)) })
		network.Settle()
		testkit.Equal(t, "the faults", network.Faults.Load()-before, 2)
		f.wantRows("1,a", "2,b")
	}
}

func TestCommitsApplyOnceWhenPostgresIsCutOff(t *testing.T) {
	for _, action := range []proxy.Action{proxy.CutBefore, proxy.CutAfter} {
		f := onPostgres(t)
		network := proxy.NewTCP(t, f.config.Address, nil)
		f.through(network.URL).createAndAppend(func() { network.SetRule(proxy.At(".metadata.json", 1, action)) })
		testkit.Equal(t, "the faults", network.Faults.Load(), 2)
		f.wantRows("1,a", "2,b")
	}
}
