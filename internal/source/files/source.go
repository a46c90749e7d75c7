// Package files is the source for files: local ones, pipes, standard input and S3 objects, in any supported format.
package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/option"
	storedoptions "github.com/lakeload/lakeload/internal/option/stored"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/staging"
)

// checkpointName is both the default name of a checkpoint of files and its source. The source names no path,
// since the list has each file's own address: a table may take its files from anywhere.
const checkpointName = "files"

// pipeCheckpoint takes its place in an overwrite from a pipe. Nothing says which of the files that were loaded before
// went into the pipe, so their list must go stale rather than be replaced.
const pipeCheckpoint = "pipe"

// The values of Options.OnChanged. OnBadFile takes the first two.
const (
	Fail    = "fail"
	Skip    = "skip"
	Replace = "replace"
	Load    = "load"
)

const (
	defaultSlotSize = 256 << 20
	// remoteRequests is how many small requests to an object store are under way at once.
	remoteRequests = 16
)

// SlotSize is the bytes of input after which a new slot starts. Only tests change it.
var SlotSize int64 = defaultSlotSize

// Options say how files are read.
type Options struct {
	// Format is csv, tsv, json, jsonl, parquet, arrow or avro. Empty means that each file's content tells.
	Format string `option:"format"`
	Text   text.Options
	// Incremental loads only the files that the checkpoint does not list.
	Incremental bool `option:"incremental"`
	// OnChanged says what to do with a listed file that has changed. Empty means Fail.
	OnChanged string `option:"on-changed"`
	// OnBadFile says what to do with a file that cannot be loaded. Empty means Fail.
	OnBadFile string `option:"on-bad-file"`
	// OfferSkip says that the load could skip a broken file, but was not told to.
	OfferSkip bool
	// SharedRecords says that --records was given to a stream, whose other slots may be JSON.
	SharedRecords bool
	// Exclude has patterns for the files to leave out.
	Exclude []string `option:"exclude-files"`
	// FileColumn, if set, names a column that gets the address of each row's file.
	FileColumn string `option:"file-column"`
	// Stdin is what "-" reads. Nil means the process's standard input.
	Stdin io.Reader
	// Upload, if set, takes the place of Stdin. The caller closes it.
	Upload *Upload
}

type files struct {
	addresses []string
	options   Options
	env       source.Env
	remote    staging.Storage
	slotSize  int64
	named     given
	// piped says that some input cannot be read twice.
	piped bool

	// all is listed once, so that the fingerprint, the plan and the rows are of the same files.
	all    []*file
	lakes  *lakes
	spools []io.Closer
	// leftOut has the notes on what the listing passed over.
	leftOut []string
	// keptSize is the bytes of all files that are kept in memory.
	keptSize int64

	selection *selection
	slots     [][]*file
	verdicts
	// isPart says that the source has one of another's files.
	isPart bool

	// request is that of the latest Discover.
	request    source.Request
	formats    map[*fileFormat]format.Format
	discovered []group
	columns    schema.Schema
	added      *addedColumns
}

// Open checks the options. The files are not looked for until they are needed.
func Open(addresses []string, options Options, env source.Env) (source.Source, error) {
	if env.Note == nil {
		env.Note = func(string) {}
	}
	if env.Advance == nil {
		env.Advance = func(int64) {}
	}
	if env.Skip == nil {
		env.Skip = func(string, int64) {}
	}
	if strings.EqualFold(options.Format, "tsv") {
		options.Text.Delimiter = cmp.Or(options.Text.Delimiter, "tab")
	}
	s := &files{addresses: addresses, options: options, env: env, remote: staging.New(staging.Options{}), slotSize: SlotSize}
	s.broken = map[string]error{}
	s.piped = slices.ContainsFunc(addresses, isPipe)
	if err := s.validate(); err != nil {
		return nil, err
	}
	s.named.format, _ = formatNamed(options.Format)
	s.named.encoding, _ = blocks.ParseEncoding(options.Text.Encoding)
	s.env.Zone, _ = options.Text.Zone() // validated above
	return s, nil
}

func isPipe(address string) bool {
	if address == stdinAddress {
		return true
	}
	info, err := os.Stat(localPath(address))
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func (s *files) validate() error {
	o := s.options
	_, knownFormat := formatNamed(o.Format)
	switch {
	case len(s.addresses) == 0 || slices.Contains(s.addresses, ""):
		return fault.New(fault.Usage, "a source is missing or empty").WithHint("name a file, a folder or a pattern, or - for standard input")
	case !knownFormat:
		return fault.New(fault.Usage, "files have no format %q", o.Format).About("format").WithHint("use %s", formatNames())
	case o.OnChanged != "" && o.OnChanged != Fail && !o.Incremental:
		return fault.New(fault.Usage, "--on-changed needs --incremental")
	case o.OnChanged == Replace && o.FileColumn == "":
		return fault.New(fault.Usage, "--on-changed replace needs --file-column, to find the rows of a changed file")
	case o.Incremental && s.piped:
		return fault.New(fault.Usage, "--incremental cannot track standard input or a pipe").WithHint("use --label to load it once")
	}
	for _, address := range s.addresses {
		if !scheme.IsLocal(address) && !scheme.IsRemote(address) {
			return fault.New(fault.Usage, "%s is neither a local path nor %s", fault.Redact(address), scheme.Remote()).
				WithHint("pipe its content in, with - as the source")
		}
	}
	return o.Text.Validate()
}

func (s *files) Describe() source.Description {
	description := source.Description{Address: checkpointName, Resumable: !s.piped}
	if s.piped && s.env.Overwrite {
		description.Address = pipeCheckpoint
	}
	if s.options.Incremental || s.env.Overwrite {
		description.Checkpoint, description.Implicit = description.Address, !s.options.Incremental
	}
	return description
}

func (s *files) Fingerprint(ctx context.Context) (string, error) {
	if err := s.list(ctx); err != nil {
		return "", err
	}
	if err := s.each(ctx, s.all, (*file).hash); err != nil {
		return "", err
	}
	sum := xxh3.New()
	given, err := option.From(s.options)
	if err = cmp.Or(err, json.NewEncoder(sum).Encode(option.Into[storedoptions.Files](given))); err != nil {
		return "", err
	}
	for _, f := range s.all {
		fmt.Fprintf(sum, "%q %q %x\n", f.address, f.folders, f.sum)
	}
	return fmt.Sprintf("%x", sum.Sum128().Bytes()), nil
}

// detail is all that a stored plan says of its files: they are listed again, and must be the same.
type detail struct {
	Files  int    `json:"files"`
	Digest string `json:"digest"`
}

func (s *files) Plan(ctx context.Context, from *commit.Checkpoint) (plan source.Plan, err error) {
	if err := s.list(ctx); err != nil {
		return plan, err
	}
	if s.selection, err = s.choose(ctx, from); err != nil {
		return plan, err
	}
	if plan.Skipped, err = s.withoutBroken(s.selection); err != nil {
		return plan, err
	}
	chosen, digest, filled := s.selection.chosen, xxh3.New(), int64(0)
	s.slots = nil
	for _, f := range chosen {
		if len(s.slots) == 0 || filled+f.size > s.slotSize && filled > 0 {
			s.slots, filled = append(s.slots, nil), 0
		}
		last := len(s.slots) - 1
		s.slots[last], filled, plan.Size = append(s.slots[last], f), filled+f.size, plan.Size+f.size
		fmt.Fprintf(digest, "%d %q %d\n", last, f.address, f.size)
	}
	if s.options.Upload != nil {
		plan.Size = 0
	}
	plan.Slots, plan.Moved = len(s.slots), s.options.Incremental && len(chosen) > 0 || s.selection.relisted
	if plan.ReplaceValues = slices.Sorted(maps.Keys(s.selection.replaced)); len(plan.ReplaceValues) > 0 {
		plan.ReplaceColumn = s.options.FileColumn
	}
	plan.Detail, err = json.Marshal(detail{Files: len(chosen), Digest: fmt.Sprintf("%016x", digest.Sum64())})
	return plan, err
}

func (s *files) Restore(ctx context.Context, from *commit.Checkpoint, stored source.Plan) error {
	// The label's fingerprint has shown that they are as broken as they were.
	for _, f := range stored.Skipped {
		s.broken[f.Address] = errors.New(cmp.Or(f.Cause, f.Name))
	}
	plan, err := s.Plan(ctx, from)
	if err != nil {
		return err
	}
	var before, now detail
	if json.Unmarshal(stored.Detail, &before) != nil || json.Unmarshal(plan.Detail, &now) != nil || before != now {
		clear(s.broken)
		return fault.New(fault.LabelConflict, "the files are not those that the stream began with")
	}
	return nil
}

// each visits files in parallel, and returns the error of the first one that has any.
func (s *files) each(ctx context.Context, list []*file, visit func(*file, context.Context) error) error {
	workers := s.env.Limits.Workers
	if slices.ContainsFunc(list, func(f *file) bool { return f.remote != nil }) {
		workers = remoteRequests
	}
	var group sync.WaitGroup
	errs, share := make([]error, workers), (len(list)+workers-1)/workers
	for worker := range workers {
		group.Go(func() {
			for _, f := range list[min(worker*share, len(list)):min((worker+1)*share, len(list))] {
				if errs[worker] = context.Cause(ctx); errs[worker] == nil {
					errs[worker] = visit(f, ctx)
				}
				if errs[worker] != nil {
					return
				}
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

func (s *files) Close() error {
	for _, spool := range s.spools {
		spool.Close()
	}
	s.spools = nil
	return nil
}
