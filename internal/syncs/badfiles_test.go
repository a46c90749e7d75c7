package syncs

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestASyncRecordsABrokenFileAndAFullRefreshStopsAtIt(t *testing.T) {
	onBothTargets(t, func(t *testing.T, database string) {
		r := newRig(t, `tables: [{table: public.log, source: in, incremental: true, on-bad-file: skip, on-changed: load,
			schema: 'id long not null', exclude-files: ['*.txt'], comment: '#', quote: "'", skip-footer: 1}]`)
		r.config.Database = database
		runner := r.process()
		r.write("in/README.txt", "Exports\n")
		r.write("in/1.csv", "id\n# first\n'1'\nend\n")
		r.write("in/2.csv", "id\n2\nx\nend\n")
		r.write("in/3.csv", "other\n3\nend\n")
		r.expect(runner, Request{}, "committed", "public.log", "1")
		r.expect(runner, Request{}, "no_changes")
		for _, run := range testkit.Must(runner.Runs(t.Context(), "", 0)) {
			r.equal(run.Tables[0].Skipped, int64(2))
			r.equal(strings.Contains(strings.Join(run.Tables[0].Notes, "\n"), "2.csv, line 3"), true)
		}
		r.expect(runner, refresh, "failed", "public.log", "1")
		r.write("in/2.csv", "id\n2\nend\n")
		r.expect(runner, Request{}, "committed", "public.log", "1; 2")
	})
}
