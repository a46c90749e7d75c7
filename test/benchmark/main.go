//go:build unix

// Benchmark runs Lakeload and its peers as whole processes on generated data, checks that each produced the right rows,
// and prints a Markdown table, with each single run on standard error. Run it
// from the repository's root, with `make bench`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

const mebibyte = 1 << 20

type settings struct {
	jobs, shapes, loader, folder string
	rows, runs                   int
	quick, alone, prepare        bool
}

func main() {
	var s settings
	flag.StringVar(&s.jobs, "jobs", strings.Join(jobNames(), ","), "the jobs to run")
	flag.StringVar(&s.shapes, "shapes", "orders", "the shapes of data, among orders,wide,text")
	flag.IntVar(&s.rows, "rows", 5_000_000, "the rows of orders; the other shapes have fewer, for files of like size")
	flag.IntVar(&s.runs, "runs", 5, "the timed runs of each contender")
	flag.BoolVar(&s.quick, "quick", false, "leave out the peers that take minutes")
	flag.BoolVar(&s.alone, "alone", false, "leave out every peer")
	flag.StringVar(&s.loader, "loader", "bin/loader", "the program to measure")
	flag.StringVar(&s.folder, "folder", "", "where to work and keep the data for later runs (default: a temporary folder)")
	flag.BoolVar(&s.prepare, "prepare", false, "only generate the data and build the programs, in -folder")
	flag.Parse()
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s)
	stop()
	services.Stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(1)
	}
}

func jobNames() (names []string) {
	for _, j := range jobs {
		names = append(names, j.name)
	}
	return names
}

func chosenJobs(s settings) (chosen []job, err error) {
	for name := range strings.SplitSeq(s.jobs, ",") {
		index := slices.Index(jobNames(), name)
		if index < 0 {
			return nil, fmt.Errorf("there is no job %q among %v", name, jobNames())
		}
		j := jobs[index]
		j.contenders = slices.DeleteFunc(slices.Clone(j.contenders), func(c contender) bool {
			return s.quick && c.slow || s.alone && !c.ours()
		})
		chosen = append(chosen, j)
	}
	return chosen, nil
}

func (c contender) ours() bool { return strings.HasPrefix(c.name, "Lakeload") }

func run(ctx context.Context, s settings) error {
	chosen, err := chosenJobs(s)
	if err != nil {
		return err
	}
	if s.runs < 1 {
		return fmt.Errorf("-runs must be at least 1, not %d", s.runs)
	}
	if s.folder == "" && s.prepare {
		return errors.New("-prepare needs -folder")
	}
	if s.folder == "" {
		if s.folder, err = os.MkdirTemp("", "lakeload-benchmark-"); err != nil {
			return err
		}
		defer os.RemoveAll(s.folder)
	}
	b, err := newBench(ctx, s, chosen)
	if err != nil {
		return err
	}
	fmt.Printf("%d rows of orders, %d cores, medians of %d runs. The ratio is the time over Lakeload's.\n\n", s.rows, runtime.NumCPU(), s.runs)
	fmt.Println("| Job | Shape | Contender | Wall time | CPU time | Peak memory | Output | Ratio |\n|---|---|---|--:|--:|--:|--:|--:|")
	var failed []string
	for shape := range strings.SplitSeq(s.shapes, ",") {
		for _, j := range chosen {
			results, err := b.runJob(ctx, j, shape)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				log.Printf("%s on %s failed: %v", j.name, shape, err)
				failed = append(failed, j.name+" on "+shape)
			}
			b.report(j, shape, results)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

func (b *bench) report(j job, shape string, results []result) {
	for i, r := range results {
		fmt.Printf("| %s | %s | %s | %.3f s | %.2f s | %d MiB | %.1f MiB | %.2f× |\n", j.name, shape, b.vars.expand(j.contenders[i].name),
			median(r.wall), median(r.cpu), r.peakMemory/mebibyte, float64(r.size)/mebibyte, median(r.wall)/median(results[0].wall))
	}
}

// median is in seconds.
func median(times []time.Duration) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() / 2
}
