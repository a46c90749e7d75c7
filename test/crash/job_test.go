//go:build linux

package crash

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

// file is an input with one row in each line. Here every file gets a slot of its own.
type file struct{ name, text string }

func (f file) rows() int64 {
	lines := int64(strings.Count(f.text, "\n"))
	if filepath.Ext(f.name) == ".csv" {
		return lines - 1
	}
	return lines
}

// job is a load as a user would run it, and run it again after a crash.
type job struct {
	label string
	// flags are name=value. In a value, $DISK stands for the folder that crashes.
	flags []string
	files []file
	// byWriters has the job use `stream create`, `stream write` and `stream commit` in place of `load`.
	byWriters bool
}

func (j job) with(flags ...string) job {
	j.flags = slices.Concat(j.flags, flags)
	return j
}

func (j job) labelled(label string) job {
	j.label = label
	return j
}

func (j job) withWriters() job {
	j.byWriters = true
	return j
}

func (j job) rows() (sum int64) {
	for _, f := range j.files {
		sum += f.rows()
	}
	return sum
}

// progress is what a job was told had succeeded, which no crash may take back.
type progress struct {
	streamID string
	// read counts the rows that it read, and finished those of the slots that it knows to be finished.
	read, finished int64
	report         load.Report
}

func (s *site) options(flags []string, sources ...string) load.Options {
	flags = slices.Clone(flags)
	for i, flag := range flags {
		flags[i] = strings.ReplaceAll(flag, "$DISK", s.drive.root)
	}
	return load.Options{Sources: sources, Given: options.Of(s.t, flags...)}
}

func (s *site) flags(j job) []string {
	if j.label != "" {
		j = j.with("label=" + j.label)
	}
	return j.with("table=" + s.table()).flags
}

// inputs returns the paths of a job's files, which it writes the first time. No crash touches them.
func (s *site) inputs(j job) (paths []string) {
	for _, f := range j.files {
		path := filepath.Join(s.inbox, f.name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			testkit.WriteFile(s.t, s.inbox, f.name, f.text)
		}
		paths = append(paths, path)
	}
	return paths
}

// runJob records in told how far the job came, also if it fails.
func (s *site) runJob(ctx context.Context, client *engine.Client, j job, told *progress) error {
	if j.byWriters {
		stream, err := s.stage(ctx, client, j, told)
		if err != nil {
			return err
		}
		told.report = s.commit(ctx, stream)
		return told.report.Err()
	}
	sources := s.inputs(j)
	if slices.Contains(j.flags, "incremental=true") {
		sources = []string{s.inbox} // With the files of earlier jobs, which it must pass over.
	}
	committing := false
	observer := &load.Observer{OnStep: func(line string) { committing = committing || line == "committing" }}
	told.report = load.Run(ctx, client, s.options(s.flags(j), sources...), observer)
	told.streamID, told.read = told.report.StreamID, observer.Rows.Load()
	// Files are read one after the other, so a slot is finished once a row of the next has been read.
	for _, f := range j.files {
		if !committing && told.finished+f.rows() >= told.read {
			break
		}
		told.finished += f.rows()
	}
	return told.report.Err()
}

// stage creates a stream and has a writer fill each slot.
func (s *site) stage(ctx context.Context, client *engine.Client, j job, told *progress) (*engine.Stream, error) {
	stream, err := load.CreateStream(ctx, client, s.options(s.flags(j)).Given)
	if err != nil && !errors.Is(err, fault.AlreadyCommitted) {
		return nil, err
	}
	told.streamID = stream.ID()
	for slot, path := range s.inputs(j) {
		var observer load.Observer
		err := load.WriteSlot(ctx, client, stream, slot, s.options(nil, path), &observer)
		if err != nil && !errors.Is(err, fault.SlotFinished) {
			return nil, err
		}
		told.read += observer.Rows.Load()
		told.finished += j.files[slot].rows()
	}
	return stream, nil
}

func (s *site) commit(ctx context.Context, stream *engine.Stream, flags ...string) load.Report {
	return load.Commit(ctx, stream, s.options(flags).Given, &load.Observer{})
}

// finish runs a job that must succeed.
func (s *site) finish(client *engine.Client, j job) (told progress) {
	s.t.Helper()
	testkit.Check(s.t, s.runJob(s.t.Context(), client, j, &told))
	return told
}

// load runs a job to its end, and then gc.
func (s *site) load(j job) {
	s.with(func(client *engine.Client) {
		s.finish(client, j)
		s.collect(client)
	})
}

func (s *site) collect(client *engine.Client) {
	s.t.Helper()
	_, err := client.GC(s.t.Context())
	testkit.Check(s.t, err)
}
