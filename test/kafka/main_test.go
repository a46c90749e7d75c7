// Package kafka tests loads from Kafka as users run them: real loader processes, with kfake as the broker.
package kafka

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

const table = "shop.orders"

// site is a broker with the topic "orders", and a place to load it into.
type site struct {
	*broker
	folder string
	env    []string
}

func onLake(t *testing.T, b *broker) *site {
	folder := t.TempDir()
	return &site{broker: b, folder: folder, env: []string{"LAKELOAD_LAKE=" + filepath.Join(folder, "lake")}}
}

func newSite(t *testing.T, partitions int32) *site {
	t.Parallel()
	return onLake(t, newBroker(t, partitions))
}

func onBothTargets(t *testing.T, partitions int32, test func(t *testing.T, s *site)) {
	t.Parallel()
	t.Run("Iceberg", func(t *testing.T) { test(t, newSite(t, partitions)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		s := newSite(t, partitions)
		s.env = append(s.env, "LAKELOAD_TARGET="+services.Postgres(t), "LAKELOAD_STAGING="+filepath.Join(s.folder, "staging"))
		test(t, s)
	})
}

// process is a loader that has been started.
type process struct {
	*services.Command
	t *testing.T
}

func (s *site) start(args ...string) *process {
	s.t.Helper()
	p := &process{services.LoaderCommand(s.t, s.folder, s.env, args...), s.t}
	p.Start()
	return p
}

func (s *site) run(args ...string) string {
	s.t.Helper()
	p := s.start(args...)
	if p.Wait() != 0 {
		s.t.Fatalf("loader %v: %v\n%s%s", args, p.ProcessState, &p.Out, &p.ErrOut)
	}
	return p.Out.String()
}

func (s *site) startLoad(flags ...string) *process {
	s.t.Helper()
	return s.start(append([]string{"load", s.address, "--table", table, "--json"}, flags...)...)
}

func (p *process) report() (report load.Report) {
	p.t.Helper()
	failed := p.Wait() != 0
	if err := json.Unmarshal(p.Out.Bytes(), &report); err != nil || failed != (report.Error != nil) {
		p.t.Fatalf("%v, %s\n%s%s", err, p.ProcessState, &p.Out, &p.ErrOut)
	}
	return report
}

// load runs a load that must end with a status.
func (s *site) load(want load.Status, flags ...string) load.Report {
	s.t.Helper()
	report := s.startLoad(flags...).report()
	if report.Status != want {
		s.t.Fatalf("load %v: %s, want %s: %v", flags, report.Status, want, report.Error)
	}
	return report
}

// refuses runs a load that must fail with an error that has the text.
func (s *site) refuses(text string, flags ...string) {
	s.t.Helper()
	wantText(s.t, s.load(load.Failed, flags...).Error.Error(), text)
}

func wantText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Fatalf("%q lacks %q", got, part)
	}
}

func (s *site) lines() []string {
	s.t.Helper()
	return strings.FieldsFunc(s.run("scan", table, "--format", "csv"), func(r rune) bool { return r == '\n' })
}

// wantRows takes the header, and then the rows in any order.
func (s *site) wantRows(want ...string) {
	s.t.Helper()
	got := s.lines()
	slices.Sort(got[1:])
	slices.Sort(want[1:])
	if !slices.Equal(got, want) {
		s.t.Fatalf("the table has %d lines: %.1000s\nwant %d: %.1000s", len(got), strings.Join(got, "\n"), len(want), strings.Join(want, "\n"))
	}
}

// wantIDs checks that the table has each id below a number once, and nothing else.
func (s *site) wantIDs(count int) {
	s.t.Helper()
	want := []string{"id"}
	for id := range count {
		want = append(want, fmt.Sprint(id))
	}
	s.wantRows(want...)
}

func wantOffsets(t *testing.T, report load.Report, want ...int64) {
	t.Helper()
	var value struct{ Offsets map[int]int64 }
	testkit.Check(t, json.Unmarshal(report.Checkpoint.Value, &value))
	got := make([]int64, len(value.Offsets))
	for partition, offset := range value.Offsets {
		got[partition] = offset
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the checkpoint is %s, want offsets %v", report.Checkpoint.Value, want)
	}
}
