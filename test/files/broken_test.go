package files

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
)

const skip = " --on-bad-file skip"

func cutGzip(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	testkit.Must(w.Write([]byte(content)))
	_ = w.Close()
	return out.String()[:out.Len()-6]
}

func (r result) skipped(names ...string) result {
	r.site.t.Helper()
	var got []string
	for _, name := range r.SkippedFiles {
		got = append(got, filepath.Base(name))
	}
	testkit.Equal(r.site.t, "the skipped files", fmt.Sprint(r.Skipped, got), fmt.Sprint(len(names), names))
	return r
}

func TestABrokenFileIsLeftOutWholeAndLoadsOnceItIsMended(t *testing.T) {
	t.Parallel()
	long := "id,n,extra\n" + strings.Repeat("7,text,more than a few bytes in each line\n", 60_000)
	for name, c := range map[string]struct{ content, cause string }{
		"cut off":           {cutGzip(long), "cut off"},
		"last line":         {long + "8,x,y,z,z\n", "line 60002"},
		"open quote":        {long + "8,x,\"y\n", "line 60002"},
		"not UTF-8":         {long + "8,x,Z\xfcrich\n", "--encoding"},
		"foreign":           {"%PDF-1.4\n", "PDF"},
		"damaged Parquet":   {"PAR1\x00\x00\x00\x00\x00\x00", "b.csv"},
		"malformed JSON":    {"{\"id\":7,\"n\":\"text\",\"extra\":1}\n{\"id\":", "line 2"},
		"no shared columns": {"Read me first\n", "shares no column"},
	} {
		t.Run(name, func(t *testing.T) {
			s, command := start(t), "in --incremental"+skip
			s.write("in/a.csv", "id,n\n1,10\n")
			s.write("in/b.csv", c.content)
			s.write("in/c.csv", "id,n\n3,30\n")
			done := s.load(command).skipped("b.csv")
			done.notes(c.cause)
			testkit.Equal(t, "the number of notes", len(done.Notes), 1)
			s.expect("id long, n long: 1|10 / 3|30")
			testkit.Equal(t, "the next load", s.load(command).skipped("b.csv").Status, load.NoChanges)
			s.write("in/b.csv", "id,n\n2,20\n")
			s.load(command).skipped()
			s.expect("id long, n long: 1|10 / 2|20 / 3|30")
		})
	}
}

func TestAFileThatTheTableRefusesIsBroken(t *testing.T) {
	s := start(t)
	s.write("first.csv", "id,n,v\n1,10,1\n")
	s.load("first.csv")
	s.write("in/column.csv", "id,n,v,other\n2,20,2,x\n")
	s.write("in/good.csv", "id,n,v\n1,11,2\n")
	s.write("in/lacking.csv", "id,v\n3,2\n")
	s.write("in/null key.csv", "id,n,v\n4,40,2\n,50,2\n")
	s.write("in/value.csv", "id,n,v\n6,60,2\n7,x,2\n")
	s.write("in/wider.csv", "id,n,v\n8,1.5,2\n")
	command := "in --mode upsert --key id --order-by v" + skip
	s.load(command+" --dry-run").skipped("column.csv", "lacking.csv", "null key.csv", "value.csv", "wider.csv")
	s.load(command).skipped("column.csv", "lacking.csv", "null key.csv", "value.csv", "wider.csv")
	s.expect("id long, n long, v long: 1|11|2")
}

func TestToLackAnotherFilesNewColumnIsNoFault(t *testing.T) {
	s, command := start(t), "in --mode upsert --key id --order-by v"+skip
	s.write("in/a.csv", "id,v\n1,1\n")
	s.write("in/b.csv", "id,v,extra\n2,1,x\n")
	s.stops(command, `lacks "extra"`)
	s.write("in/b.csv", "id,v,extra\n2,1,x\n,1,y\n")
	s.load(command).skipped("b.csv")
	s.expect("id long, v long: 1|1")
}

func TestTheBadRowsOfASkippedFileDoNotCount(t *testing.T) {
	s := start(t)
	s.write("in/a.csv", "id\n1\nfirst\n")
	s.write("in/b.csv", "id\n2\nsecond\nthird\n")
	s.write("in/c.csv", "id\n3\nfourth\n")
	rejects := filepath.Join(t.TempDir(), "bad.jsonl")
	done := s.load("in --schema 'id long' --max-bad-rows 2 --rejects " + rejects + skip).skipped("b.csv")
	s.expect("id long: 1 / 3")
	if kept := string(testkit.ReadFile(t, rejects)); done.Rows.Rejected != 2 || strings.Count(kept, "\n") != 2 || strings.Contains(kept, "b.csv") {
		t.Errorf("%d rows are rejected:\n%s", done.Rows.Rejected, kept)
	}
}

func TestADoubtThatAnotherFileSettlesIsNoFault(t *testing.T) {
	s := start(t)
	s.write("in/a.csv", "id,day\n1,03/04/2026\n")
	s.write("in/b.csv", "id,day\n2,25/04/2026\n")
	s.write("in/c.csv", "id,day\n3,03/04/2026\n4,04/04/2026,x,y\n")
	s.write("in/d.csv", "id,day\n5,25/04/2026\n6,04/25/2026\n")
	s.write("in/e.csv", "%PDF-")
	s.load("in"+skip).skipped("c.csv", "d.csv", "e.csv")
	s.expect("id long, day date: 1|2026-04-03 / 2|2026-04-25")
}

func TestManyBrokenFilesTakeFewPasses(t *testing.T) {
	s, passes := start(t), 0
	for i := range 400 {
		kinds := []string{"id,day\n1,2026-01-02\n", "id,day\n1,2,3,4\n", "id,day\n,2026-01-02\n", fmt.Sprintf("id,day,at\n1,2026-01-02,%02d/04/%d\n", 1+i%3, 2000+i%20)}
		s.write(fmt.Sprintf("in/%03d.csv", i), kinds[i%4])
	}
	done := s.observed(t.Context(), func(step string) {
		if step == "looking for broken files" {
			passes++
		}
	}, "schema", "id long not null", "evolve", "true")
	testkit.Check(t, done.Err())
	done.notes("250 more files")
	testkit.Equal(t, "the skipped files and the passes", fmt.Sprint(len(done.SkippedFiles), passes), "300 3")
	s.expect("id long, day date: 1|2026-01-02 ×100")
}

// observed loads the folder "in", skipping its broken files.
func (s *site) observed(ctx context.Context, onStep func(string), namesAndValues ...string) result {
	options := load.Options{Sources: []string{filepath.Join(s.folder, "in")}}
	namesAndValues = append(namesAndValues, "table", table, "on-bad-file", "skip")
	for i := 0; i < len(namesAndValues); i += 2 {
		testkit.Check(s.t, options.Given.Add(option.Named(namesAndValues[i]), namesAndValues[i+1]))
	}
	return result{Report: load.Run(ctx, s.client, options, &load.Observer{OnStep: onStep}), site: s}
}

func TestALoadFailsIfItHasNoGoodFile(t *testing.T) {
	s := start(t)
	s.write("in/a.csv", "%PDF-")
	s.write("in/b.csv", cutGzip("id\n1\n"))
	s.write("in/c.csv", "")
	s.stops("in"+skip, "a.csv", "PDF", "no other file")
	s.stops("in --incremental"+skip, "a.csv", "PDF", "no other file")
}

func TestWhatIsLeftBesideBrokenDataMakesNoTable(t *testing.T) {
	s := start(t)
	s.write("in/a.csv", cutGzip("id\n1\n"))
	s.write("in/notes.txt", "name\nAnn\n")
	s.stops("in"+skip, "a.csv", "cut off").follow("--exclude-files a.csv")
	s.expect("name string: Ann")
}

func TestASkippedFileHidesNoOtherThatIsLeftOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("in/a.csv", "id,v\n1,2\n")
	s.write("in/b.csv", "id,v\n3,\"cut")
	s.write("in/c.csv.part", "id,v\n4,")
	s.load("in --on-bad-file skip").notes("still being written")
	s.expect("id long, v long: 1|2")
}

func TestAWrongOptionBreaksNoFile(t *testing.T) {
	s, command := start(t), "in --incremental"+skip
	s.write("in/a.csv", "id\n1\n")
	s.load(command)
	s.write("in/b.csv", "id\n2\n")
	s.stops(command+" --file-column file", "--file-column")
	s.stops(command+" --type idd=long", "--type")
	s.stops(command+" --mode upsert --key idd --order-by id", "idd")
}

func TestALateFileCannotUndoNewerRows(t *testing.T) {
	s, command := start(t), "in --incremental"+skip
	s.write("in/1.csv", cutGzip("id,v,op\n"))
	s.write("in/2.csv", "id,v,op\n1,2,U\n2,2,D\n")
	s.stops(command+" --mode overwrite", "does not go with an overwrite")
	s.stops("in --mode overwrite --dynamic"+skip, "does not go with an overwrite")
	command += " --mode upsert --key id --delete-when op=D"
	s.stops(command, "needs --order-by")
	command = s.stops(command+" --order-by v", "bring back deleted rows").advises("--soft-delete deleted --evolve")
	s.load(command).skipped("1.csv")
	s.write("in/1.csv", "id,v,op\n1,1,I\n2,1,I\n3,1,I\n")
	s.load(command)
	s.expect("id long, v long, deleted boolean: 1|2|false / 2|2|true / 3|1|false")
}

func TestAChangedFileThatIsBrokenKeepsItsRows(t *testing.T) {
	s, command := start(t), "in --incremental --file-column file --on-changed replace"
	s.write("in/a.csv", "id\n1\n")
	s.load(command)
	s.write("in/a.csv", cutGzip("id\n2\n"))
	s.write("in/b.csv", "id\n3\n")
	s.stops(command, "cut off").follow("--on-bad-file skip").skipped("a.csv")
	in := testkit.Must(filepath.EvalSymlinks(filepath.Join(s.folder, "in")))
	s.expect("id long, file string: 1|" + in + "/a.csv / 3|" + in + "/b.csv")
	s.write("in/a.csv", "id\n2\n")
	s.load(command)
	s.expect("id long, file string: 2|" + in + "/a.csv / 3|" + in + "/b.csv")
}

func TestALabelledLoadThatSkips(t *testing.T) {
	interrupted := func(t *testing.T) *site {
		s := start(t)
		s.write("in/a.csv", "id\n1\n")
		s.write("in/b.csv", "id\ntext\n1,2,3\n")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		done := s.observed(ctx, func(step string) {
			if step == "committing" {
				cancel()
			}
		}, "label", "day")
		testkit.Equal(t, "the first run", done.Error.Code, fault.Interrupted)
		return s
	}
	command := "in --label day" + skip
	t.Run("resumed", func(t *testing.T) {
		s := interrupted(t)
		done := s.load(command).skipped("b.csv")
		done.notes("resuming")
		done.notes("b.csv, line 3")
		testkit.Equal(t, "the rerun", s.load(command).skipped("b.csv").Status, load.AlreadyCommitted)
		s.write("in/b.csv", "id\n2\n")
		s.stops(command, "b.csv; if you have mended any, load only those")
		s.load("in/b.csv --label mended")
		s.expect("id long: 1 / 2")
	})
	t.Run("mended meanwhile", func(t *testing.T) {
		s := interrupted(t)
		s.write("in/b.csv", "id\n2\n")
		s.load(command).skipped()
		s.expect("id long: 1 / 2")
	})
}
