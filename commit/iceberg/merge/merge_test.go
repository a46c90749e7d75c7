package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

var firstColumn = []int{1}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		name, columns      string
		spec               commit.Spec
		table, input, want []string
		counts             commit.Counts
	}{{
		name: "NULL is a value like any other", columns: "id long, n int",
		table: []string{"1,", "2,50"}, input: []string{"1,30", "2,"},
		want: []string{"1, 30", "2, NULL"}, counts: commit.Counts{Updated: 2},
	}, {
		name: "a repeated key ends up once", columns: "id long, v string",
		table: []string{"5,old"}, input: []string{"5,p", "6,q", "5,r", "6,s"},
		want: []string{`5, "r"`, `6, "s"`}, counts: commit.Counts{Inserted: 1, Updated: 1, Superseded: 2},
	}, {
		name: "a tie goes to the last row", columns: "id long, seq long", spec: commit.Spec{OrderBy: 2},
		input: []string{"1,7", "del 1,7", "del 2,7", "2,7"},
		want:  []string{"2, 7"}, counts: commit.Counts{Inserted: 1, Deletes: 1, Superseded: 2},
	}, {
		name: "a decimal key finds its row by its bounds", columns: "price decimal(9,2), v string",
		table: []string{"-3.20,a", "8.15,b"}, input: []string{"8.15,c"},
		want: []string{`-3.20, "a"`, `8.15, "c"`}, counts: commit.Counts{Updated: 1},
	}, {
		name: "the table's row competes", columns: "id long, seq double, v int", spec: commit.Spec{OrderBy: 2},
		table: []string{"1,5,0", "2,0,0", "3,,0", "4,NaN,0", "5,5,0"}, input: []string{"1,4,1", "2,-0.0,1", "3,-9,1", "4,-Infinity,1", "del 5,4"},
		want: []string{"1, 5, 0", "2, -0, 1", "3, -9, 1", "4, -Inf, 1", "5, 5, 0"}, counts: commit.Counts{Updated: 3, Superseded: 2},
	}, {
		name: "a tombstone voids what came before", columns: "id long, seq long, v int", spec: commit.Spec{OrderBy: 2, UpdateColumns: []int{2}},
		table: []string{"1,9,0", "2,9,0"}, input: []string{"1,8", "tomb 1", "1,2", "1,1", "2,99", "tomb 2"},
		want: []string{"1, 2, NULL"}, counts: commit.Counts{Updated: 1, Deletes: 1, Superseded: 4, Deleted: 1},
	}, {
		name: "soft deletes", columns: "id long, seq long, gone boolean, v int", spec: commit.Spec{OrderBy: 2, SoftDelete: 3},
		table: []string{"1,1,,7", "2,1,true,7", "3,1,true,7"}, input: []string{"del 1,2", "del 2,2", "3,2,true,8", "del 4,2"},
		want: []string{"1, 2, true, 7", "2, 2, true, 7", "3, 2, false, 8", "4, 2, true, NULL"}, counts: commit.Counts{Updated: 1, Deletes: 3, Deleted: 1},
	}, {
		name: "the parts of a key do not run together", columns: "a string, b string", spec: commit.Spec{Keys: []int{1, 2}},
		table: []string{"ab,c", "a\x00,\x01b"}, input: []string{"a,bc", "a,\x00\x01b"},
		want: []string{`"ab", "c"`, `"a\x00", "\x01b"`, `"a", "bc"`, `"a", "\x00\x01b"`}, counts: commit.Counts{Inserted: 2},
	}} {
		t.Run(c.name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
				l, spec := newLake(t, c.columns), c.spec
				if spec.MergeMode = mode; spec.Keys == nil {
					spec.Keys = firstColumn
				}
				l.append(c.table...)
				if got := l.commit(l.job(spec, c.input...)).Counts; got != c.counts {
					t.Errorf("got %+v, want %+v", got, c.counts)
				}
				l.want(c.want...)
			})
		})
	}
}

func TestARewriteKeepsEarlierDeletes(t *testing.T) {
	l := newLake(t, "id long, v string")
	l.Properties = map[string]string{"write.merge.mode": "merge-on-read"}
	l.append("10,a", "20,b", "30,c", "40,d")
	if change := l.commit(l.job(commit.Spec{Keys: firstColumn}, "del 10")); len(change.Remove) > 0 || change.Add[0].Content != datafile.PositionDeletes {
		t.Fatalf("the table's mode was not followed: %+v", change)
	}
	equality := l.write("equality", l.Schema[1:], partition.Spec{}, batchOf(l.Schema[1:], []row{l.parse(",d")[1:]}))[0]
	equality.Content, equality.EqualityIDs = datafile.EqualityDeletes, []int{2}
	l.Files[0].Deletes = append(l.Files[0].Deletes, &equality)
	change := l.commit(l.job(commit.Spec{Keys: firstColumn, MergeMode: commit.CopyOnWrite}, "20,z", "del 40"))
	if want := (commit.Counts{Updated: 1, Deletes: 1}); change.Counts != want || len(change.Remove) != 1 {
		t.Errorf("got %+v", change)
	}
	l.want(`20, "z"`, `30, "c"`)
}

func TestColumnsAreMatchedByID(t *testing.T) {
	l := newLake(t, "id long, hue string, memo string")
	l.append("1,red,m1", "2,blue,m2")
	l.Schema[1].Name, l.Schema[2].ID = "tint", 4
	l.commit(l.job(commit.Spec{Keys: firstColumn}, "2,green,m9"))
	l.want(`1, "red", NULL`, `2, "green", "m9"`)
}

func TestARivalEvolvesTheSchema(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
		l := newLake(t, "id int, n int")
		l.append("1,1", "2,2")
		m := l.merger(l.job(commit.Spec{Keys: firstColumn, MergeMode: mode}, "1,10", "3,30", "5,50"))
		l.plan(m)
		l.Schema = randomrows.MustSchema("id long, n long, extra string")
		l.append("3,3,x", "4,5000000000,y")
		l.apply(l.plan(m))
		l.want("1, 10, NULL", "2, 2, NULL", `3, 30, "x"`, `4, 5000000000, "y"`, "5, 50, NULL")
	})
}

func TestRefusals(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
		l := newLake(t, "id long, region string, name string not null, gone boolean")
		l.append("1,eu,a", "2,eu,b", "7,eu,c")
		l.append("7,eu,d")
		spec := commit.Spec{Keys: []int{1, 2}, UpdateColumns: []int{4}, SoftDelete: 4, MergeMode: mode}
		refused := func(job *commit.Job, code fault.Code, want string) {
			t.Helper()
			for _, run := range []func(context.Context, Table) (Change, error){l.merger(job).Count, l.merger(job).Plan} {
				if _, err := run(t.Context(), l.Table); !errors.Is(err, code) || !strings.Contains(err.Error(), want) || len(l.storage.created) > 0 {
					t.Errorf("got error %v and the files %v, want %q", err, l.storage.created, want)
				}
			}
		}
		refused(l.job(spec, "1,eu", "7,eu"), fault.Refused, `several rows with the key id=7, region="eu"`)
		refused(l.job(spec, "1,eu", "3,us"), fault.Refused, `"name" is required, but the new row with the key id=3, region="us"`)
		refused(l.job(spec, "del 4,us"), fault.Refused, `"name" is required`)
		refused(l.job(spec, "5,eu", "5,eu,late"), fault.Refused, `"name" is required`)
		hard := spec
		hard.SoftDelete = 0
		refused(l.job(hard, "tomb 1,eu", "1,eu"), fault.Refused, `"name" is required`)
		l.commit(l.job(spec, "del 2,eu"))
		l.want(`1, "eu", "a", NULL`, `2, "eu", "b", true`, `7, "eu", "c", NULL`, `7, "eu", "d", NULL`)

		l.storage.created = nil
		job := l.job(spec, "1,eu")
		l.Schema = slices.Delete(l.Schema, 1, 2)
		refused(job, fault.SchemaMismatch, `column "region"`)
		l.Properties = map[string]string{"write.merge.mode": "sideways"}
		refused(l.job(commit.Spec{Keys: firstColumn}, "1"), fault.Unsupported, "sideways")
	})
}

func TestAFileWithNoRowLeftIsRemoved(t *testing.T) {
	l := newLake(t, "id long")
	l.Properties = map[string]string{"write.merge.mode": "merge-on-read", "write.parquet.row-group-limit": "2"}
	l.append("1", "2", "3", "4", "5", "6")
	for _, keys := range [][]string{{"del 1", "del 2"}, {"del 3", "del 4"}} {
		if change := l.commit(l.job(commit.Spec{Keys: firstColumn}, keys...)); len(change.Remove) != 0 || len(change.Add) != 1 {
			t.Fatalf("got %+v", change)
		}
	}
	if change := l.commit(l.job(commit.Spec{Keys: firstColumn}, "del 5", "del 6")); len(change.Remove) != 1 || len(change.Add) != 0 {
		t.Errorf("got %+v", change)
	}
}

// orderedLake has ten files of ten rows, ordered by (tenant, id): file 3 holds ids 30 to 39.
func orderedLake(t *testing.T, idType string) *lake {
	l := newLake(t, "tenant string, id "+idType+", v int")
	for file := range 10 {
		var texts []string
		for i := range 10 {
			texts = append(texts, fmt.Sprintf("t%d,%d%d,0", file/5, file, i))
		}
		l.append(texts...)
	}
	return l
}

func TestOnlyFilesThatMayHoldAKeyAreRead(t *testing.T) {
	for _, idType := range []string{"long", "string"} {
		for _, memory := range []int64{1, 512 << 20} {
			l := orderedLake(t, idType)
			l.limits.Memory = memory
			change := l.plan(l.merger(l.job(commit.Spec{Keys: []int{1, 2}}, "t0,00,1", "t0,35,1", "t1,99,1", "t0,77,1", "t1,12,1")))
			if got := l.openedData(); !slices.Equal(got, []int{0, 3, 9}) || len(change.Remove) != 3 {
				t.Errorf("%s keys in %d bytes: opened %v, removed %v", idType, memory, got, change.Remove)
			}
		}
	}
}

func TestOnlyRowGroupsThatMayHoldAKeyAreRead(t *testing.T) {
	l := newLake(t, "id long")
	l.Properties = map[string]string{"write.parquet.row-group-limit": "2"}
	l.append("1", "2", "3", "4", "5", "6")
	m := l.merger(l.job(commit.Spec{Keys: firstColumn}, "1", "6"))
	if change := testkit.Must(m.Count(t.Context(), l.Table)); change.Counts.Updated != 2 || len(l.storage.created) > 0 {
		t.Errorf("got %+v, and the files %v", change, l.storage.created)
	}
	if seen := m.work.known[l.Files[0].Location].seen.Load(); seen != 4 {
		t.Errorf("%d rows were read, want 4", seen)
	}
}

func TestBoundsThatCannotBeTrustedSkipNothing(t *testing.T) {
	const low, high = "10000000-0000-0000-0000-000000000000", "f0000000-0000-0000-0000-000000000000"
	l := newLake(t, "id uuid, n int")
	l.append(low+",1", high+",2")
	stats := l.Files[0].Columns
	stats[0].Upper = stats[0].Lower
	stats[1].Lower, stats[1].Upper = stats[1].Upper, stats[1].Lower
	if counts := l.commit(l.job(commit.Spec{Keys: []int{1, 2}}, high+",2")).Counts; counts.Updated != 1 {
		t.Errorf("got %+v", counts)
	}
}

func TestCopyOnWriteKeepsTheOrderOfRows(t *testing.T) {
	l := newLake(t, "id long, v int")
	l.append("1,0", "2,0", "3,0", "4,0", "5,0")
	l.commit(l.job(commit.Spec{Keys: firstColumn}, "4,1", "del 3", "1,1"))
	randomrows.EqualLines(t, l.scan(), []string{"1, 1", "2, 0", "4, 1", "5, 0"})
}

func TestSmallRowsMayBecomeLargeOnes(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
		l := newLake(t, "id long, doc string, v int")
		var input, want []string
		var table []row
		for id := range 12 {
			doc := "NULL"
			if table = append(table, l.parse(fmt.Sprintf("%d,,%d", id, id))); id%4 != 2 {
				text := strings.Repeat(string(rune('a'+id)), 600<<10)
				input, doc = append(input, fmt.Sprintf("%d,%s", id, text)), `"`+text+`"`
			}
			want = append(want, fmt.Sprintf("%d, %s, %d", id, doc, id))
		}
		l.appendRows(table)
		l.commit(l.job(commit.Spec{Keys: firstColumn, UpdateColumns: []int{2}, MergeMode: mode}, input...))
		l.want(want...)
	})
}

func TestAFileOfAnotherWriter(t *testing.T) {
	l := newLake(t, "price decimal(9,2), v string")
	location := l.prefix("foreign") + ".parquet"
	batch := batchOf(l.Schema, []row{l.parse("-3.20,a"), l.parse("0.01,b"), l.parse("8.15,c"), l.parse("9.00,d")})
	pyiceberg.WriteParquet(t, location, l.Schema, batch, map[string]any{"store_decimal_as_integer": true, "row_group_size": 2})
	l.Files = []datafile.Live{{File: datafile.File{Location: location, Rows: 4}}}
	deletes := l.commit(l.job(commit.Spec{Keys: firstColumn, MergeMode: commit.MergeOnRead}, "del 9.00", "del -3.20")).Add[0]
	randomrows.EqualLines(t, pyiceberg.ReadParquet(t, deletes.Location).Lines(), []string{fmt.Sprintf("%q, 0", location), fmt.Sprintf("%q, 3", location)})
	copied := l.commit(l.job(commit.Spec{Keys: firstColumn}, "8.15,z")).Add[0]
	randomrows.EqualLines(t, pyiceberg.ReadParquet(t, copied.Location).Lines(), []string{`0.01, "b"`, `8.15, "z"`})
}

func TestRowsThatChangePartitionShareAFile(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
		l := newLake(t, "id long, region string, v int")
		l.Partition = testkit.Must(partition.ParseSpec("region", l.Schema))
		l.append("1,a,1", "2,b,2", "3,c,3")
		change := l.commit(l.job(commit.Spec{Keys: firstColumn, UpdateColumns: []int{2}, MergeMode: mode}, "1,z", "2,z", "3,z", "4,z"))
		if l.want(`1, "z", 1`, `2, "z", 2`, `3, "z", 3`, `4, "z", NULL`); len(change.Add) != 1 {
			t.Errorf("got %d files", len(change.Add))
		}
	})
}

func TestARoundReusesWhatStillHolds(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
		l := orderedLake(t, "long")
		spec := commit.Spec{Keys: []int{2}, MergeMode: mode}
		m := l.merger(l.job(spec, "t0,15,1", "t0,35,1", "t9,500,1"))
		first := l.plan(m)

		l.append("t9,400,0", "t9,600,0")
		l.Properties = map[string]string{"owner": "rival"}
		if second := l.plan(m); !slices.Equal(l.storage.opened, []string{l.Files[10].Location}) || len(l.storage.created) > 0 || len(second.Add) != len(first.Add) {
			t.Errorf("after an append: opened %v, created %v", l.storage.opened, l.storage.created)
		}

		l.commit(l.job(commit.Spec{Keys: spec.Keys, MergeMode: commit.MergeOnRead}, "del t0,35"))
		third := l.plan(m)
		// Merge-on-read has written the row as a new one already.
		created := map[commit.MergeMode]int{commit.CopyOnWrite: 1}[mode]
		if got := l.openedData(); !slices.Equal(got, []int{3}) || len(l.storage.created) != created || third.Counts != (commit.Counts{Inserted: 2, Updated: 1}) {
			t.Errorf("after a delete: opened %v, created %v, counted %+v", got, l.storage.created, third.Counts)
		}
	})
}

func TestARivalThatMovesMatchedRowsCostsOneFile(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
		l := newLake(t, "id long, v int")
		l.append("1,0", "2,0")
		l.append("3,0", "4,0")
		m := l.merger(l.job(commit.Spec{Keys: firstColumn, MergeMode: mode}, "1,1", "3,1", "5,1"))
		l.plan(m)
		l.commit(l.job(commit.Spec{Keys: firstColumn}, "2,2"))
		change := l.plan(m)
		readStaged := slices.ContainsFunc(l.storage.opened, func(location string) bool { return location == m.work.staged[0].Location })
		if len(l.storage.created) != 1 || readStaged != (mode == commit.CopyOnWrite) {
			t.Errorf("opened %v, created %v", l.storage.opened, l.storage.created)
		}
		l.apply(change)
		l.want("1, 1", "2, 2", "3, 1", "4, 0", "5, 1")
	})
}

func TestAPlanMayFailAtAnyStepAndBeRepeated(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode commit.MergeMode) {
		l := newLake(t, "id long, region string, v int")
		l.Partition = testkit.Must(partition.ParseSpec("region", l.Schema))
		l.append("1,a,1", "2,a,2", "3,b,3", "4,b,4")
		job, files := l.job(commit.Spec{Keys: firstColumn, UpdateColumns: []int{2}, MergeMode: mode}, "1,b", "3,b", "5,c"), l.Files
		for failAt := 1; ; failAt++ {
			calls, m := 0, l.merger(job)
			l.Files, l.storage.fail = files, func() error {
				if calls++; calls == failAt {
					return fault.New(fault.Unavailable, "the disk is away")
				}
				return nil
			}
			_, err := m.Plan(t.Context(), l.Table)
			if calls < failAt {
				return
			}
			if !errors.Is(err, fault.Unavailable) {
				t.Fatalf("call %d failed, and the error is %v", failAt, err)
			}
			l.apply(l.plan(m))
			l.want(`1, "b", 1`, `2, "a", 2`, `3, "b", 3`, `4, "b", 4`, `5, "c", NULL`)
		}
	})
}

func TestCancel(t *testing.T) {
	l := orderedLake(t, "long")
	ctx, cancel := context.WithCancel(t.Context())
	m := l.merger(l.job(commit.Spec{Keys: []int{2}}, "t0,15,1"))
	l.storage.fail = func() error {
		if len(l.storage.created) > 0 {
			cancel()
		}
		return nil
	}
	if _, err := m.Plan(ctx, l.Table); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v", err)
	}
}

func TestLargeInputsAreSplitBetweenWorkers(t *testing.T) {
	const tableRows, stagedRows = 300_000, 400_000
	l := newLake(t, "id long")
	l.Properties = map[string]string{"write.parquet.row-group-limit": "50000"}
	l.apply(Change{Add: l.write("data", l.Schema, partition.Spec{}, counting(l.Schema, 0, 1, tableRows))})
	keyed := datafile.KeyedSchema(l.Schema)
	staged := slices.Concat(l.write("staged", keyed, partition.Spec{}, counting(keyed, 0, 4, stagedRows/2)),
		l.write("staged", keyed, partition.Spec{}, counting(keyed, 1, 4, stagedRows/2)))
	l.limits.Memory, l.limits.Workers = 48<<20, 4
	change := l.plan(l.merger(l.jobOf(commit.Spec{Keys: firstColumn}, staged)))
	var added int64
	for _, file := range change.Add {
		added += file.Rows
	}
	if want := (commit.Counts{Updated: tableRows / 2, Inserted: stagedRows - tableRows/2}); change.Counts != want || added != tableRows+want.Inserted || len(change.Add) != 3 {
		t.Errorf("got %+v, and %d rows in %d files", change.Counts, added, len(change.Add))
	}
}

func TestReplaceReadsOnlyFilesThatMayHoldAValue(t *testing.T) {
	l := newLake(t, "id long, file string")
	l.append("1,a.csv", "2,a.csv")
	l.append("3,b.csv")
	l.append("4,c.csv", "5,d.csv", "6,")
	change := l.plan(l.merger(l.job(commit.Spec{Operation: commit.Append, Replace: &commit.Replace{Column: 2, Values: []string{"d.csv", "a.csv"}}})))
	if got := l.openedData(); !slices.Equal(got, []int{0, 2}) || change.Counts != (commit.Counts{Deleted: 3}) {
		t.Errorf("opened %v, counted %+v", got, change.Counts)
	}
	l.apply(change)
	l.want(`3, "b.csv"`, `4, "c.csv"`, "6, NULL")
}
