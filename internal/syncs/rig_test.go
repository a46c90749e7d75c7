package syncs

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

func at(text string) time.Time {
	moment, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return moment
}

// testClock moves only when it is set.
type testClock struct {
	mu      sync.Mutex
	now     time.Time
	waiting map[chan time.Time]time.Time
}

func (c *testClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *testClock) At(moment time.Time) <-chan time.Time {
	due := make(chan time.Time, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if moment.After(c.now) {
		c.waiting[due] = moment
	} else {
		due <- c.now
	}
	return due
}

func (c *testClock) set(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = now
	for due, moment := range c.waiting {
		if !moment.After(now) {
			due <- now
			delete(c.waiting, due)
		}
	}
}

func (c *testClock) sleepers() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting)
}

// rig is a folder with a lake, a.csv of one row, and a sync whose webhook is listened to.
type rig struct {
	t      *testing.T
	folder string
	config engine.Config
	clock  *testClock
	sync   *Sync
	alerts chan alert
}

func newRig(t *testing.T, body string) *rig {
	t.Helper()
	r := &rig{t: t, folder: t.TempDir(), alerts: make(chan alert, 100)}
	r.clock = &testClock{now: at("2027-03-26 12:00"), waiting: map[chan time.Time]time.Time{}}
	r.config.Lake = filepath.Join(r.folder, "lake")
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var sent alert
		if err := json.NewDecoder(request.Body).Decode(&sent); err != nil {
			t.Error(err)
		}
		r.alerts <- sent
	}))
	t.Cleanup(hook.Close)
	r.write("a.csv", "id\n1\n")
	all, err := r.parse("syncs:\n  nightly: {webhook: '" + hook.URL + "', " + strings.ReplaceAll(body, "\t", "  ") + "}")
	testkit.Check(r.t, err)
	r.sync = all[0]
	return r
}

func (r *rig) parse(content string) ([]*Sync, error) {
	r.write("lakeload.yaml", content)
	file, err := settings.ReadFile(filepath.Join(r.folder, "lakeload.yaml"))
	testkit.Check(r.t, err)
	return Parse(file)
}

func (r *rig) write(name, content string) {
	testkit.WriteFile(r.t, r.folder, name, content)
}

func (r *rig) equal(got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("got %+v, want %+v", got, want)
	}
}

// process returns a runner with connections of its own.
func (r *rig) process() *Runner {
	client, err := engine.Open(r.config)
	testkit.Check(r.t, err)
	r.t.Cleanup(func() { _ = client.Close() })
	return &Runner{Client: client, Clock: r.clock}
}

func (r *rig) run(runner *Runner, request Request) Run {
	r.t.Helper()
	run, err := runner.Run(r.t.Context(), r.sync, request)
	testkit.Check(r.t, err)
	return run
}

// serve starts a scheduler, and returns what stops it.
func (r *rig) serve(runner *Runner) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- NewScheduler(runner, []*Sync{r.sync}).Run(ctx, 0) }()
	stop = sync.OnceFunc(func() { cancel(); testkit.Check(r.t, <-done) })
	r.t.Cleanup(stop)
	return stop
}

// idle waits until so many goroutines wait for the clock.
func (r *rig) idle(sleepers int) {
	r.t.Helper()
	testkit.Eventually(r.t, "the sleepers", func() bool { return r.clock.sleepers() >= sleepers })
}

// history spells each run's scheduled time and status, the oldest first.
func (r *rig) history() (lines []string) {
	runs, err := r.process().Runs(r.t.Context(), "", 0)
	testkit.Check(r.t, err)
	for _, run := range runs {
		lines = append([]string{run.Scheduled.Format("01-02 15:04 ") + string(run.Status)}, lines...)
	}
	return lines
}

func (r *rig) rows(table string) int {
	r.t.Helper()
	return len(randomrows.Scan(r.t, r.process().Client, table, "", randomrows.Lines))
}

func outcomes(run Run) string {
	var words []string
	for _, table := range run.Tables {
		words = append(words, string(table.Status))
	}
	return strings.Join(words, " ")
}
