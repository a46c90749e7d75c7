package files

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

// BenchmarkSmallFiles reads the same million rows from one file and from 10,000.
func BenchmarkSmallFiles(b *testing.B) {
	for _, count := range []int{1, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			folder := b.TempDir()
			content := "id,amount,city,day\n" + strings.Repeat("1234567,12.50,a town with a long name,2026-12-24\n", 1_000_000/count)
			for i := range count {
				write(fmt.Sprintf("%s/%05d.csv", folder, i), content)
			}
			for b.Loop() {
				src := testkit.Must(Open([]string{folder}, Options{}, source.Env{Limits: resource.New(0, 0, "")}))
				testkit.Must(src.Plan(b.Context(), nil))
				testkit.Must(source.Resolve(b.Context(), src, source.Request{Grow: true}))
				check(src.Read(b.Context(), 0, func(*rows.Batch) error { return nil }))
			}
		})
	}
}
