//go:build linux

package crash

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

const (
	// rejectsFile has a folder to itself, so that no other file's syncs make it durable.
	rejectsFile = "rejects/rows.jsonl"

	earlierBadRow = "early,x"
	badRow        = "late,y"
)

// wantRejectsOf fails if a bad row is lost or kept twice. A load's own must be in their file before its job is submitted.
func (a *aftermath) wantRejectsOf(state statemachine.State) {
	a.t.Helper()
	if a.counts.Rejected == 0 {
		return
	}
	paths, err := filepath.Glob(a.path(rejectsFile) + "*")
	testkit.Check(a.t, err)
	places := map[string][]string{}
	for _, path := range paths {
		for line := range strings.Lines(string(testkit.ReadFile(a.t, path))) {
			var reject struct{ Text string }
			testkit.Check(a.t, json.Unmarshal([]byte(line), &reject))
			places[reject.Text] = append(places[reject.Text], path)
		}
	}
	testkit.Equal(a.t, "copies of the earlier load's bad row", len(places[earlierBadRow]), 1)
	if places[badRow] != nil || state == statemachine.CommitSubmitted || state == statemachine.CommitSuccess {
		testkit.Equal(a.t, "the files that have the bad row of a stream that is "+string(state), places[badRow], []string{a.path(rejectsFile)})
	}
}
