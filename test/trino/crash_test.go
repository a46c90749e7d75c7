package trino

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/statemachine"
)

// onStatement leads the site's loads through a proxy that calls a function with each statement that has a prefix, and
// sends what that returns.
func (s *site) onStatement(prefix string, change func(sql string) string) {
	server := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: s.cluster.Address})
		if r.In.Method != http.MethodPost {
			return
		}
		body, _ := io.ReadAll(r.In.Body)
		if bytes.HasPrefix(body, []byte(prefix)) {
			body = []byte(change(string(body)))
		}
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}})
	s.t.Cleanup(server.Close)
	s.engine = "trino://test@" + server.Listener.Addr().String() + "/iceberg"
}

// stallFirstMerge has the worker wait a day for one of the first MERGE's inputs, which takes no CPU from other tests.
func (s *site) stallFirstMerge() {
	slow := "blackhole.default." + s.cluster.Namespace
	s.query("create table " + slow + " (name varchar) with (split_count = 1, pages_per_split = 1, rows_per_page = 1, page_processing_delay = '1d')")
	var merges atomic.Int32
	s.onStatement("MERGE", func(sql string) string {
		if merges.Add(1) > 1 {
			return sql
		}
		return strings.Replace(sql, "\nWHEN", " AND t.name < (SELECT max(name) FROM "+slow+")\nWHEN", 1)
	})
}

// awaitMerge waits until Trino lists a MERGE of the stream in a state, which includes any error's code.
func (s *site) awaitMerge(stream *engine.Stream, state string) {
	s.t.Helper()
	var last []string
	testkit.Eventually(s.t, "a MERGE that is "+state, func() bool {
		states := s.query(fmt.Sprintf(`select coalesce(error_code, state) from system.runtime.queries
			where source = 'lakeload-%s' and query like 'MERGE%%'`, stream.ID()))
		if !slices.Equal(states, last) {
			s.t.Logf("the MERGEs are %v", states)
		}
		last = states
		return slices.Contains(states, state)
	})
}

func (s *site) inBackground(stream *engine.Stream, wait engine.WaitOptions) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := stream.Commit(s.t.Context(), option.Set{}, wait)
		ended <- err
	}()
	return ended
}

const childVariable = "TRINO_TEST_COMMIT"

type childJob struct {
	Config   bulkload.Config
	StreamID string
}

func commitAsChild(text string) {
	ctx := context.Background()
	var job childJob
	if err := json.Unmarshal([]byte(text), &job); err != nil {
		panic(err)
	}
	testkit.Must(testkit.Must(testkit.Must(bulkload.Open(ctx, job.Config)).AttachStream(ctx, job.StreamID)).Commit(ctx, bulkload.CommitOptions{}))
}

// startChild commits in another process.
func (s *site) startChild(stream *engine.Stream) *exec.Cmd {
	s.t.Helper()
	child := exec.CommandContext(s.t.Context(), testkit.Must(os.Executable()))
	child.Env = append(os.Environ(), childVariable+"="+string(testkit.Must(json.Marshal(childJob{s.publicConfig(), stream.ID()}))))
	child.Stderr = os.Stderr
	testkit.Check(s.t, child.Start())
	return child
}

func (s *site) kill(child *exec.Cmd) {
	s.t.Helper()
	testkit.Check(s.t, child.Process.Kill())
	if child.Wait() == nil {
		s.t.Fatal("the commit ended before it was killed")
	}
	testkit.Equal(s.t, "the scratch tables that are left", len(s.scratchTables()), 2)
}

var (
	changes   = []string{"2,x", "4,y", "del 3,NULL"}
	unchanged = []string{"1,a", "2,b", "3,c"}
	changed   = []string{"1,a", "2,x", "4,y"}
)

func (s *site) wantAppliedOnce(result engine.Result) {
	s.t.Helper()
	testkit.Equal(s.t, "the counts", result.Counts, commit.Counts{Inserted: 1, Updated: 1, Deletes: 1, Deleted: 1})
	testkit.Equal(s.t, "the commits", len(testkit.Must(s.History(s.t.Context(), s.table))), 2)
	s.wantNoScratch()
	testkit.Must(s.GC(s.t.Context()))
	s.wantRows(changed...)
}

func TestCancelStopsTheQuery(t *testing.T) {
	t.Parallel()
	s := withOrders(t)
	s.stallFirstMerge()
	stream := s.stageLines(upsert(commit.MergeOnRead), changes...)
	var progress atomic.Value
	ended := s.inBackground(stream, engine.WaitOptions{Progress: func(line string) { progress.Store(line) }})
	testkit.Eventually(s.t, "the MERGE shows progress", func() bool {
		line, _ := progress.Load().(string)
		return strings.HasPrefix(line, "merging: Trino query ") && strings.Contains(line, "splits done")
	})
	testkit.Equal(t, "the state", testkit.Must(stream.Cancel(t.Context(), "test")), statemachine.Cancelled)
	testkit.WantError(t, <-ended, fault.Cancelled, "")
	s.awaitMerge(stream, "USER_CANCELED")
	s.wantNoScratch()
	s.wantRows(unchanged...)
}

func TestARerunAfterACrashStopsTheOldQueryAndAppliesOnce(t *testing.T) {
	t.Parallel()
	s := withOrders(t)
	s.stallFirstMerge()
	stream := s.stageLines(upsert(commit.CopyOnWrite), changes...)
	child := s.startChild(stream)
	s.awaitMerge(stream, "RUNNING")
	s.kill(child)
	randomrows.EqualLines(t, s.scan(), []string{`1, "a"`, `2, "b"`, `3, "c"`})
	if tables := testkit.Must(s.Tables(t.Context())); strings.Contains(fmt.Sprint(tables), "scratch") || !slices.Contains(tables, s.table) {
		t.Errorf("the tables are %q", tables)
	}
	result := s.commit(stream)
	s.awaitMerge(stream, "USER_CANCELED")
	s.wantAppliedOnce(result)
}

// This one is not parallel, and so runs before the others.
func TestKillingTheWorkerFailsTheStreamAndARetryAppliesOnce(t *testing.T) {
	s, ctx := withOrders(t), t.Context()
	s.stallFirstMerge()
	stream := s.stageLines(upsert(commit.MergeOnRead), changes...)
	ended := s.inBackground(stream, engine.WaitOptions{})
	s.awaitMerge(stream, "RUNNING")
	s.cluster.KillWorker()
	s.cluster.StartWorker(t)
	testkit.WantError(t, <-ended, fault.Refused, "loader stream retry")
	client := testkit.Must(bulkload.Open(ctx, s.publicConfig()))
	defer client.Close()
	if message := testkit.Must(testkit.Must(client.AttachStream(ctx, stream.ID())).SQLErrorMessage(ctx)); !strings.Contains(message, "Trino query") {
		t.Errorf("the SQL error message is %q", message)
	}
	s.wantNoScratch()
	s.wantRows(unchanged...)
	s.wantAppliedOnce(s.commit(testkit.Must(stream.Retry(ctx))))
}

// abandon leaves what a process would that died as it sent its MERGE, and returns that statement.
func (s *site) abandon() (*engine.Stream, string) {
	sent, killed := make(chan string), make(chan struct{})
	s.onStatement("MERGE", func(sql string) string {
		sent <- sql
		<-killed
		return "SELECT 1"
	})
	stream := s.stageLines(upsert(commit.MergeOnRead), changes...)
	child := s.startChild(stream)
	defer close(killed)
	select {
	case sql := <-sent:
		s.kill(child)
		return stream, sql
	case <-time.After(testkit.Patience):
		s.t.Fatal("no MERGE was sent")
		return nil, ""
	}
}

func TestWhatADeadProcessLeftCannotHarmTheTable(t *testing.T) {
	t.Parallel()
	s := withOrders(t)
	stream, merge := s.abandon()
	testkit.Equal(t, "the rows that the abandoned MERGE changed", s.query(merge)[0], "3")
	s.wantRows(unchanged...)
	// Trino refuses to drop the other one, for its write.data.path.
	data, names := s.files(".parquet"), s.scratchTables()
	staged := names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "_staged_") })]
	s.query(fmt.Sprintf("drop table iceberg.%s.%s", s.cluster.Namespace, staged))
	randomrows.EqualLines(t, s.files(".parquet"), data)
	testkit.Equal(t, "the state", testkit.Must(stream.Cancel(t.Context(), "test")), statemachine.Cancelled)
	s.wantNoScratch()
	testkit.Must(s.GC(t.Context()))
	randomrows.EqualLines(t, s.files(stream.ID()), nil)
	s.wantRows(unchanged...)
}

func TestGCRemovesScratchTablesThatNobodyElseDid(t *testing.T) {
	t.Parallel()
	s, ctx := withOrders(t), t.Context()
	stream, _ := s.abandon()
	// This is a process that dies between ending the stream and cleaning up.
	store := testkit.Must(s.Store(ctx, false))
	testkit.Eventually(s.t, "the lease expires", func() bool {
		record, acquired, err := store.AcquireLease(ctx, stream.ID(), "test", time.Minute)
		if testkit.Check(t, err); acquired {
			testkit.Must(store.Cancel(ctx, stream.ID(), "test"))
			testkit.Check(t, store.ConfirmCancel(ctx, stream.ID(), record.Lease.Term))
		}
		return acquired
	})
	testkit.Must(s.GC(ctx))
	s.wantNoScratch()
	s.wantRows(unchanged...)
}

func TestTheJoinRunsAgainOnlyIfARivalTouchedItsKeys(t *testing.T) {
	t.Parallel()
	s := withOrders(t)
	rivals := make(chan *engine.Stream, 1)
	var merges atomic.Int32
	s.onStatement("MERGE", func(sql string) string {
		if merges.Add(1); len(rivals) > 0 {
			if _, err := s.try(<-rivals); err != nil {
				t.Error(err)
			}
		}
		return sql
	})
	for _, c := range []struct {
		rival  *engine.Stream
		lines  []string
		merges int32
		counts commit.Counts
	}{
		{s.stageLines(appending, "7,r"), []string{"1,x", "4,x"}, 1, commit.Counts{Inserted: 1, Updated: 1}},
		{s.stageLines(appending, "5,r"), []string{"5,y"}, 2, commit.Counts{Updated: 1}},
		{s.beside("orders").stageLines(upsert(commit.MergeOnRead), "del 2,NULL"), []string{"2,z"}, 2, commit.Counts{Inserted: 1}},
		{s.beside("orders").stageLines(upsert(commit.MergeOnRead), "del 4,NULL"), []string{"1,w"}, 1, commit.Counts{Updated: 1}},
	} {
		rivals <- c.rival
		testkit.Equal(t, "the counts", s.load(upsert(commit.MergeOnRead), c.lines...).Counts, c.counts)
		testkit.Equal(t, "the MERGEs", merges.Swap(0), c.merges)
	}
	s.wantRows("1,w", "2,z", "3,c", "5,y", "7,r")
	s.wantNoScratch()
}

func TestARowThatTrinoLosesFailsTheLoad(t *testing.T) {
	t.Parallel()
	s := withOrders(t)
	s.beside("orders").load(upsert(commit.MergeOnRead), "del 1,NULL")
	s.onStatement("INSERT", func(sql string) string { return sql + " AND id <> 3" })
	_, err := s.try(s.stageLines(upsert(commit.CopyOnWrite), "2,x"))
	testkit.WantError(t, err, fault.Unsupported, "wrote 1 rows, where 2 were due")
	randomrows.EqualLines(t, s.scan(), []string{`2, "b"`, `3, "c"`})
}
