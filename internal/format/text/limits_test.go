package text

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

func fileOf(open func() io.Reader) []format.File {
	return []format.File{{Name: "a", Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(open()), nil }}}
}

// endless never ends, and counts what it has given.
type endless struct{ given *atomic.Int64 }

func (e endless) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = 'x'
	}
	e.given.Add(int64(len(buffer)))
	return len(buffer), nil
}

func TestARecordThatNeverEndsIsRefusedAtTheLimit(t *testing.T) {
	const limit = 1 << 20
	for start, format := range map[string]constructor{
		"a,b\n1,\"": csvFormat, "a,b\n1,": csvFormat, "\n\"": csvFormat, "{}\n{\"a\":\"": jsonFormat, "[{},\n{\"a\":\"": jsonFormat,
	} {
		var given atomic.Int64
		files := fileOf(func() io.Reader { return io.MultiReader(strings.NewReader(start), endless{&given}) })
		o := job{format: format, options: Options{MaxRecordSize: limit}}.loadFiles(t, files)
		if !errors.Is(o.err, fault.Limit) || given.Load() > 2*limit {
			t.Errorf("%q: after %d bytes: %v", start, given.Load(), o.err)
		}
	}
}

func TestAFailedReadIsNeverTakenForTheEnd(t *testing.T) {
	for start, format := range map[string]constructor{"a,b\n1,2\n": csvFormat, "{}\n{\"a\":1}\n": jsonFormat} {
		files := fileOf(func() io.Reader {
			return io.MultiReader(iotest.OneByteReader(strings.NewReader(start)), iotest.ErrReader(io.ErrUnexpectedEOF))
		})
		if got := (job{format: format}).loadFiles(t, files).summary(); !strings.HasPrefix(got, "bad_input: a, line 3: the file is cut off") {
			t.Errorf("%q gives %s", start, got)
		}
	}
}

func TestShortRecordsOfAWideTableMakeSmallBatches(t *testing.T) {
	var first strings.Builder
	for i := range 1000 {
		first.WriteString(`,"k` + strings.Repeat("a", i%40) + strings.Repeat("b", i/40) + `":1`)
	}
	input := "{" + first.String()[1:] + "}\n" + strings.Repeat("{}\n", 2999)
	files := fileOf(func() io.Reader { return strings.NewReader(input) })
	format := NewJSON(Options{}, source.Env{Limits: resource.New(0, 2, "")})
	columns, err := discover(t, format, files, source.Request{Grow: true})
	if err != nil {
		t.Fatal(err)
	}
	total, largest := 0, 0
	err = format.Read(t.Context(), files, append(columns, schema.Field{Name: "extra", Type: schema.Of(schema.String)}), func(_ int, batch *rows.Batch) error {
		if total, largest = total+batch.Len, max(largest, batch.Size()); batch.Columns[1000] != nil {
			return errors.New("the extra column is filled")
		}
		return nil
	})
	if err != nil || total != 3000 || largest > 4<<20 {
		t.Errorf("read %d rows in batches of up to %d bytes: %v", total, largest, err)
	}
}

func TestOptions(t *testing.T) {
	for flag, options := range map[string]Options{
		"--delimiter": {Delimiter: `"`}, "--encoding": {Encoding: "klingon"},
		"--date-format": {DateFormat: "DD/DD/YYYY"}, "--timezone": {Timezone: "Local"}, "--max-record-size": {MaxRecordSize: 1 << 40},
	} {
		err := options.Validate()
		if !errors.Is(err, fault.Usage) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
		if o := (job{format: csvFormat, options: options}).load(t, "a\n"); !errors.Is(o.err, fault.Usage) {
			t.Errorf("%s: a load gives %v", flag, o.err)
		}
	}
	for _, options := range []Options{
		{Delimiter: `\t`, SkipRows: new(0), Encoding: "UTF-16", DecimalComma: new(false), DateFormat: "dmy", Timezone: "-05:30", Nulls: []string{""}},
		{Encoding: "latin-1", DateFormat: "%m/%d/%Y %H:%M", Timezone: "utc"},
		{Encoding: "utf-8-sig", DateFormat: "02.01.2006", Timezone: "America/New_York"},
		{Encoding: "cp1252", DateFormat: "MMM d, yyyy"},
	} {
		var again Options
		stored, err := json.Marshal(options)
		if err = errors.Join(err, json.Unmarshal(stored, &again), options.Validate()); err != nil || !reflect.DeepEqual(again, options) {
			t.Errorf("%s: %v", stored, err)
		}
	}
}
