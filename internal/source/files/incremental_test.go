package files

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestEachFileLoadsOnce(t *testing.T) {
	folder := inFolder(t, "d/a", "n\n1\n", "d/later", "")
	l := &loader{t: t, Options: Options{Incremental: true}}
	l.expect("1", "d")
	if l.expect("", folder+"/d/*"); l.plan.Moved {
		t.Error("nothing is new, but the checkpoint moves")
	}
	check(os.Chtimes("d/a", time.Time{}, time.Unix(1, 0)))
	write("d/later", "n\n2\n", "e/b", "n\n3\n")
	l.expect("2; 3", "d", "e")
	if got := testkit.Must(Loaded(*l.checkpoint)); !slices.Equal(got, []string{folder + "/d/a", folder + "/d/later", folder + "/e/b"}) {
		t.Errorf("listed: %q", got)
	}

	src, _ := testkit.Must(l.open("d", "e")).(*files)
	if testkit.Must(src.Plan(t.Context(), l.checkpoint)); slices.ContainsFunc(src.all, func(f *file) bool { return f.summed }) {
		t.Error("an unchanged file was read")
	}

	l.checkpoint.Log = l.checkpoint.Log[:1]
	l.refuse(fault.BadInput, "missing", "d")
	l.checkpoint.Log[0] = l.checkpoint.Log[0][:20]
	l.refuse(fault.BadInput, "cannot be read", "d")
	l.checkpoint.Log[0][0] = entryVersion + 1
	l.refuse(fault.Unsupported, "newer release", "d")
}

func TestChangedFiles(t *testing.T) {
	folder := inFolder(t, "old/a", "n\n1\n", "d/b", "n\n2\n")
	l := &loader{t: t, Options: Options{Incremental: true}}
	l.expect("1", "old")
	l.FileColumn = "f"
	l.expect("2 "+folder+"/d/b", "d")
	write("old/a", "n\n10\n", "d/b", "n\n20\n", "d/c", "n\n3\n")
	l.refuse(fault.BadInput, "--on-changed", "d")

	l.OnChanged = Skip
	if l.expect("3 "+folder+"/d/c", "d"); len(l.notes) != 1 || l.skipped != 1 {
		t.Errorf("%d skipped, with the notes %q", l.skipped, l.notes)
	}

	l.OnChanged = Replace
	l.refuse(fault.BadInput, "not loaded with --file-column", "old")
	if l.expect("20 "+folder+"/d/b", "d"); l.plan.ReplaceColumn != "f" || !slices.Equal(l.plan.ReplaceValues, []string{folder + "/d/b"}) {
		t.Errorf("plan: %+v", l.plan)
	}
	l.expect("", "d")
}

func TestTheLogStaysShort(t *testing.T) {
	inFolder(t)
	l := &loader{t: t, Options: Options{Incremental: true}, table: "n int"}
	for i := range maxLogEntries + 2 {
		write(fmt.Sprint("d/", i), fmt.Sprint("n\n", i))
		l.expect(fmt.Sprint(i), "d")
	}
	if len(l.checkpoint.Log) != 2 || len(testkit.Must(Loaded(*l.checkpoint))) != maxLogEntries+2 {
		t.Errorf("%d entries, value %s", len(l.checkpoint.Log), l.checkpoint.Value)
	}
}

func TestALongListIsSeldomCopied(t *testing.T) {
	loaded := map[string]record{}
	for i := range 100 * filesPerEntry {
		loaded[fmt.Sprint(i)] = record{address: fmt.Sprint(i)}
	}
	for entries, copied := range map[int]bool{99: false, 100: true} {
		source := &files{selection: &selection{loaded: loaded, entries: entries}}
		if change := testkit.Must(source.Position(t.Context())); change.ClearLog != copied {
			t.Errorf("with %d entries, ClearLog is %v", entries, change.ClearLog)
		}
	}
}

func TestAnEntryIsCompact(t *testing.T) {
	records := make([]record, 20_000)
	for i := range records {
		address := fmt.Sprintf("s3://drop/orders/2026/part-%06d.csv.gz", i)
		records[i] = record{address: address, size: int64(i), stamp: xxh3.HashStringSeed(address, 1), sum: [8]byte(binary.BigEndian.AppendUint64(nil, xxh3.HashString(address)))}
	}
	if perFile := len(testkit.Must(encodeEntry(records))) / len(records); perFile > 24 {
		t.Errorf("%d bytes a file", perFile)
	}
}

func TestAFileThatWasMovedIsNotNew(t *testing.T) {
	inFolder(t, "d/a", "n\n1\n", "d/k=1/b", "n\n2\n", "d/c", "n\n3\n", "d/e", "n\n4\n")
	l := &loader{t: t, Options: Options{Incremental: true}, table: "n long, k long"}
	l.expect("1 -; 3 -; 4 -; 2 1", "d")
	check(os.Rename("d/a", "d/a.done"))
	check(os.Rename("d", "moved"))
	l.expect("", "moved")

	// These are alike, but one has other rows, one was delivered later, and one is a copy.
	check(os.Rename("moved/k=1", "moved/k=2"))
	check(os.Rename("moved/c", "moved/c2"))
	check(os.Chtimes("moved/c2", time.Time{}, time.Unix(1, 0)))
	write("moved/e2", "n\n4\n")
	l.expect("3 -; 4 -; 2 2", "moved")
	check(os.Rename("moved/a.done", "moved/a.old"))
	l.expect("", "moved")
}
