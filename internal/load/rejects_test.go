package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

func TestMain(m *testing.M) { services.Main(m) }

// rejectsSite is a lake whose loads share one file for their bad rows.
type rejectsSite struct {
	t       *testing.T
	client  *engine.Client
	storage staging.Storage
	folder  string
}

func (s rejectsSite) options(table string, values ...string) Options {
	return Options{
		Sources: []string{"-"}, Stdin: strings.NewReader("n\n1\n" + strings.Join(values, "\n")),
		Given: options.Of(s.t, "table="+table, "schema=n long", "max-bad-rows=10", "rejects="+s.folder+"/bad.jsonl"),
	}
}

// load returns the id of its stream.
func (s rejectsSite) load(table string, values ...string) string {
	report := Run(s.t.Context(), s.client, s.options(table, values...), &Observer{})
	if report.Error != nil {
		s.t.Error(report.Error)
	}
	return report.StreamID
}

// files returns the texts of the bad rows in each file.
func (s rejectsSite) files() map[string]string {
	found := map[string]string{}
	testkit.Check(s.t, s.storage.List(s.t.Context(), s.folder, func(info staging.Info) error {
		object, err := s.storage.Open(s.t.Context(), info.Location)
		testkit.Check(s.t, err)
		defer object.Close()
		var texts []string
		for decoder := json.NewDecoder(io.NewSectionReader(object, 0, object.Size())); decoder.More(); {
			var reject struct{ Text string }
			testkit.Check(s.t, decoder.Decode(&reject))
			texts = append(texts, reject.Text)
		}
		found[path.Base(info.Location)] = strings.Join(texts, " ")
		return nil
	}))
	return found
}

func keptName(id string) string { return "bad.jsonl." + id + ".rejects" }

func onDiskAndS3(t *testing.T, test func(t *testing.T, s rejectsSite, remote bool)) {
	for _, place := range []string{"disk", "S3"} {
		t.Run(place, func(t *testing.T) {
			s := rejectsSite{t: t, folder: t.TempDir()}
			if place == "S3" {
				server := services.S3(t)
				server.Setenv(t)
				s.folder = server.URL + "/rejects"
			}
			var err error
			s.client, err = engine.Open(engine.Config{Lake: t.TempDir()})
			testkit.Check(t, err)
			defer s.client.Close()
			s.storage = staging.New(staging.Options{})
			test(t, s, place == "S3")
		})
	}
}

func TestAnEarlierLoadsRejectsAreKept(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, s rejectsSite, remote bool) {
		// The first release wrote no stream's id.
		upload, err := s.storage.Create(t.Context(), s.folder+"/bad.jsonl")
		testkit.Check(t, err)
		_, err = io.WriteString(upload, `{"location":"a.csv, line 2","reason":"bad","text":"released"}`+"\n")
		testkit.Check(t, errors.Join(err, upload.Commit()))

		first := s.load("shop.a", "x", "y}")
		s.load("shop.b")
		if text, found := s.files()["bad.jsonl"]; !found || text != "" {
			t.Errorf("a load without bad rows left %q", s.files())
		}
		second, third := s.load("shop.a", "z"), s.load("shop.b", "z")

		got, want := s.files(), map[string]string{keptName(first): "x y}", keptName(second): "z", "bad.jsonl": "z"}
		if remote {
			want[keptName(third)] = "z"
		}
		count := len(got)
		maps.DeleteFunc(got, func(name, text string) bool {
			return strings.HasPrefix(name, "bad.jsonl.earlier-") && text == "released"
		})
		if !maps.Equal(got, want) || count != len(want)+1 {
			t.Errorf("got %q, want %q and the released rows", s.files(), want)
		}
	})
}

func TestLoadsThatShareRejectsAtOnceLoseNone(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, s rejectsSite, _ bool) {
		s.load("shop.a")
		streams := make([]*engine.Stream, 24)
		for i := range streams {
			var values []string
			if i%4 > 0 {
				values = append(values, fmt.Sprint("bad", i))
			}
			var err error
			streams[i], err = CreateStream(t.Context(), s.client, s.options("shop.a").Given)
			testkit.Check(t, err)
			testkit.Check(t, WriteSlot(t.Context(), s.client, streams[i], 0, s.options("shop.a", values...), &Observer{}))
			testkit.Check(t, streams[i].Seal(t.Context()))
		}
		var group sync.WaitGroup
		for _, stream := range slices.Concat(streams, streams[:6]) {
			group.Go(func() {
				if err := stream.Submit(t.Context(), option.Set{}); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		found := s.files()
		for i, stream := range streams {
			if text := fmt.Sprint("bad", i); i%4 > 0 && found[keptName(stream.ID())] != text && found["bad.jsonl"] != text {
				t.Errorf("%s is lost: %q", text, found)
			}
		}
	})
}

func TestARetryDeliversItsRejectsOnce(t *testing.T) {
	onDiskAndS3(t, func(t *testing.T, s rejectsSite, _ bool) {
		s.load("shop.a", "2", "3")
		overwrite := s.options("shop.a", "x")
		overwrite.Given = options.Of(t, "mode=overwrite", "max-delete=10%").Over(overwrite.Given)
		report := Run(t.Context(), s.client, overwrite, &Observer{})
		if !errors.Is(report.Err(), fault.Refused) {
			t.Fatalf("got %+v", report)
		}
		before := s.files()
		failed, err := s.client.AttachStream(t.Context(), report.StreamID)
		testkit.Check(t, err)
		retry, err := failed.Retry(t.Context())
		testkit.Check(t, err)
		testkit.Check(t, Commit(t.Context(), retry, options.Of(t, "max-delete=100%"), &Observer{}).Err())
		if after := s.files(); !maps.Equal(before, after) || after["bad.jsonl"] != "x" {
			t.Errorf("%q became %q", before, after)
		}
	})
}

func TestRejectsAreNoInput(t *testing.T) {
	client, err := engine.Open(engine.Config{Lake: t.TempDir()})
	testkit.Check(t, err)
	defer client.Close()
	s := rejectsSite{t: t, client: client, folder: t.TempDir()}
	s.load("shop.a", "x")
	s.load("shop.a")
	testkit.Check(t, os.WriteFile(s.folder+"/new.csv", []byte("n\n7\n"), 0o644))
	job := Options{Sources: []string{s.folder}, Given: options.Of(t, "table=shop.a")}
	if report := Run(t.Context(), client, job, &Observer{}); report.Error != nil || report.Rows.Read != 1 {
		t.Errorf("got %+v", report)
	}

	link := filepath.Join(t.TempDir(), "link")
	testkit.Check(t, os.Symlink(s.folder, link))
	for source, rejects := range map[string]string{s.folder: link + "/new/bad.jsonl", link + "/*.jsonl": s.folder + "/bad.jsonl", "s3://drop/in": "s3://drop/in/bad.jsonl"} {
		if job.Sources, job.Given = []string{source}, job.Given.With("rejects", rejects); !errors.Is(job.Validate(), fault.Usage) {
			t.Errorf("%s may take %s as input", source, rejects)
		}
	}
}
