//go:build linux

package crash

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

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
	check(a.t, err)
	places := map[string][]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(a.t, err)
		for line := range strings.Lines(string(data)) {
			var reject struct{ Text string }
			check(a.t, json.Unmarshal([]byte(line), &reject))
			places[reject.Text] = append(places[reject.Text], path)
		}
	}
	equal(a.t, "copies of the earlier load's bad row", len(places[earlierBadRow]), 1)
	if places[badRow] != nil || state == statemachine.CommitSubmitted || state == statemachine.CommitSuccess {
		equal(a.t, "the files that have the bad row of a stream that is "+string(state), places[badRow], []string{a.path(rejectsFile)})
	}
}
