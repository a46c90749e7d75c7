package files

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestAnOverwriteSumsUpWhatItReads(t *testing.T) {
	inFolder(t, "d/a.csv", "n\n1\n", "d/b.gz", gz("n\n2\n"), "d/c.parquet", parquetOf(t, "n long", "3"), "d/d.csv", "n\n"+strings.Repeat("4\n", 1<<20))
	l := &loader{t: t, overwrite: true}
	testkit.Must(l.load("d"))
	for _, entry := range testkit.Must(os.ReadDir("d")) {
		check(os.Chtimes("d/"+entry.Name(), time.Time{}, time.Unix(1, 0)))
	}
	l.overwrite, l.Incremental = false, true
	l.expect("", "d")
	write("d/a.csv", "n\n5\n")
	l.refuse(fault.BadInput, "has changed", "d")
}

func TestASumTakesReadsInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	content := make([]byte, 600<<10)
	for i := range content {
		content[i] = byte(random.Uint32())
	}
	inFolder(t, "a", string(content))
	for range 50 {
		f := localFile("a", "a", testkit.Must(os.Stat("a")), nil)
		sum := &runningSum{size: f.size}
		for range random.IntN(20) {
			from := max(0, random.IntN(2*len(content))-len(content))
			sum.add(content[from:from+random.IntN(len(content)-from+1)], int64(from))
		}
		if check(f.finishSum(t.Context(), sum, f.size-sum.next-1)); f.summed {
			t.Fatal("more than the limit was read again")
		}
		if check(f.finishSum(t.Context(), sum, f.size)); f.sum != xxh3.Hash128(content).Bytes() {
			t.Fatal("the sum is not that of the content")
		}
	}
}
