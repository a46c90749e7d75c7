package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestSparseItemsLoadWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	var content strings.Builder
	for line := range 400 {
		items := make([]string, 50)
		for i := range items {
			items[i] = fmt.Sprintf(`{"k%d":1}`, (line*50+i)%1000)
		}
		fmt.Fprintf(&content, `{"a":[%s]}`+"\n", strings.Join(items, ","))
	}
	s := onLake(t)
	testkit.WriteFile(t, s.folder, "sparse.jsonl", content.String())
	p := s.loading("sparse.jsonl --memory 96MiB").start()
	peak := p.Peak()
	p.succeeds()
	if peak == 0 || peak > 96 {
		t.Errorf("180 MB of columns took %d MiB", peak)
	}
}

func TestTooManyColumnsForTheMemoryNameTheMemoryThatWillDo(t *testing.T) {
	t.Parallel()
	names := make([]string, 4200)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	s := onLake(t)
	testkit.WriteFile(t, s.folder, "wide.csv", strings.Join(names, ",")+"\n1"+strings.Repeat(",", len(names)-1))
	s.loading("wide.csv --memory 64MiB").exits(1, "4200 columns", "--memory 65MiB")
	s.load("wide.csv --memory 65MiB")
}

func TestARowTooLargeForAJoinIsRefusedWhileStaging(t *testing.T) {
	t.Parallel()
	s := onLake(t)
	testkit.WriteFile(t, s.folder, "large.csv", "id,v\n1,"+strings.Repeat("x", 5<<20))
	s.load("large.csv --memory 64MiB")
	s.loading("large.csv --mode upsert --key id --memory 64MiB").exits(1, "large.csv, line 2", "--memory 113MiB")
	s.load("large.csv --mode upsert --key id --memory 113MiB")
}
