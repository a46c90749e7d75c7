//go:build linux

package crash

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/load"
)

var (
	// first makes the table, with the columns that it guesses.
	first      = job{label: "first", flags: []string{"incremental=true"}, files: []file{{"1.csv", "id,name\n1,a\n2,b\n3,c\n"}}}
	afterFirst = content{`1, "a"; 2, "b"; 3, "c"`, "files: 1.csv"}

	twoFiles    = []file{{"2.csv", "id,name\n4,d\n"}, {"3.csv", "id,name\n5,e\n"}}
	appending   = job{label: "night", flags: []string{"incremental=true"}, files: twoFiles}
	afterAppend = content{`1, "a"; 2, "b"; 3, "c"; 4, "d"; 5, "e"`, "files: 1.csv 2.csv 3.csv"}

	twoWriters   = job{label: "night", files: twoFiles}.withWriters()
	afterWriters = content{afterAppend.rows, afterFirst.checkpoint}

	evolving       = job{label: "night", flags: []string{"evolve=true"}, files: []file{{"wider.csv", "id,name,size\n4,d,9\n"}}}
	afterEvolution = content{`1, "a", NULL; 2, "b", NULL; 3, "c", NULL; 4, "d", 9`, afterFirst.checkpoint}

	overwriting    = job{label: "night", flags: []string{"mode=overwrite"}, files: twoFiles[:1]}
	afterOverwrite = content{`4, "d"`, "files: 2.csv"}

	upserting = job{
		label: "night", flags: []string{"mode=upsert", "key=id", "delete-when=op=D"},
		files: []file{{"changes.csv", "id,name,op\n1,new,U\n2,,D\n4,d,I\n"}},
	}
	afterUpsert = content{`1, "new"; 3, "c"; 4, "d"`, afterFirst.checkpoint}

	// The spaces fill the sample, so the second column is met only when the first slot is finished.
	misguessing = job{label: "first", files: []file{
		{"1.jsonl", `{"id": 1` + strings.Repeat(" ", 2<<20) + "}\n"}, {"2.jsonl", `{"id": 2, "name": "b"}` + "\n"},
	}}
	afterMisguess = content{rows: `1, NULL; 2, "b"`}

	// The second of these must keep the first one's bad row, in whose place it puts its own.
	rejectingFirst = job{
		label: "first", flags: []string{"schema=id long, name string", "max-bad-rows=1", "rejects=$DISK/" + rejectsFile},
		files: []file{{"1.csv", "id,name\n1,a\n" + earlierBadRow + "\n"}},
	}
	afterRejectingFirst = content{rows: `1, "a"`}
	rejecting           = job{label: "night", flags: rejectingFirst.flags, files: []file{{"2.csv", "id,name\n2,b\n" + badRow + "\n"}}}
	afterRejecting      = content{rows: `1, "a"; 2, "b"`}
)

// loadCase is a job that takes a table from old to new.
type loadCase struct {
	name    string
	newSite func(*testing.T) *site
	// before makes the table, unless it is nil.
	before   *job
	job      job
	old, new content
	counts   load.Rows
}

var (
	createCounts    = load.Rows{Read: 3, Inserted: 3}
	appendCounts    = load.Rows{Read: 2, Inserted: 2}
	overwriteCounts = load.Rows{Read: 1, Inserted: 1, Deleted: 3}
	upsertCounts    = load.Rows{Read: 3, Inserted: 1, Updated: 1, Deletes: 1, Deleted: 1}
	rejectCounts    = load.Rows{Read: 2, Inserted: 1, Rejected: 1}
)

var loadCases = []loadCase{
	{"postgres/create", onPostgres, nil, first, content{}, afterFirst, createCounts},
	{"postgres/append", onPostgres, &first, appending, afterFirst, afterAppend, appendCounts},
	{"postgres/writers", onPostgres, &first, twoWriters, afterFirst, afterWriters, appendCounts},
	{"postgres/overwrite", onPostgres, &first, overwriting, afterFirst, afterOverwrite, overwriteCounts},
	{"postgres/upsert", onPostgres, &first, upserting, afterFirst, afterUpsert, upsertCounts},
	{"postgres/wrong-guess", onPostgres, nil, misguessing, content{}, afterMisguess, appendCounts},
	{"postgres/rejects", onPostgres, &rejectingFirst, rejecting, afterRejectingFirst, afterRejecting, rejectCounts},
	{"iceberg/create", onLake, nil, first, content{}, afterFirst, createCounts},
	{"iceberg/scattered", onScatteredLake, nil, first, content{}, afterFirst, createCounts},
	{"iceberg/append", onLake, &first, appending, afterFirst, afterAppend, appendCounts},
	{"iceberg/writers", onLake, &first, twoWriters, afterFirst, afterWriters, appendCounts},
	{"iceberg/evolve", onLake, &first, evolving, afterFirst, afterEvolution, load.Rows{Read: 1, Inserted: 1}},
	{"iceberg/overwrite", onLake, &first, overwriting, afterFirst, afterOverwrite, overwriteCounts},
	{"iceberg/copy-on-write", onLake, &first, upserting.with("merge-mode=copy-on-write"), afterFirst, afterUpsert, upsertCounts},
	{"iceberg/merge-on-read", onLake, &first, upserting.with("merge-mode=merge-on-read"), afterFirst, afterUpsert, upsertCounts},
	{"iceberg/wrong-guess", onLake, nil, misguessing, content{}, afterMisguess, appendCounts},
	{"iceberg/rejects", onLake, &rejectingFirst, rejecting, afterRejectingFirst, afterRejecting, rejectCounts},
}

func (c loadCase) startsOver() bool { return strings.HasSuffix(c.name, "/wrong-guess") }
