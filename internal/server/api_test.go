package server

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestAStreamCommitsOnceHoweverOftenItsRequestsAreRepeated(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	const options = `{"table": "shop.orders", "schema": "id long, name string", "label": "day 1", "writers": 2}`
	stream := r.create(options)
	r.call("PUT "+stream+"/slots/0", "id,name\n1,a\n").want(200, "status", "staged", "slot.rows", "1")
	r.call("PUT "+stream+"/slots/0", "id,name\n9,z\n").want(200, "status", "already_finished")
	r.call("POST "+stream+"/commit", "").want(409, "error.code", "slot_unfinished", "state", "CREATED")
	r.call("PUT "+stream+"/slots/2", "id,name\n").want(400)
	r.call("PUT "+stream+"/slots/1", "").want(200, "slot.rows", "0")
	r.call("PUT "+stream+"/slots/1?replace&delimiter=%3B", "id;name\n2;b,c\n").want(200, "slot.attempt", "2")
	r.call("GET /v1/tables", "").want(200, "tables.length", "0")
	r.call("POST "+stream+"/seal", "").want(200, "state", "SEALED")
	r.call("PUT "+stream+"/slots/1?replace=true", "id,name\n9,z\n").want(409, "error.code", "wrong_state")
	r.call("POST "+stream+"/commit", "").want(200, "status", "committed", "rows.inserted", "2")

	if again := r.create(options); again != stream {
		t.Fatalf("the label made a second stream, %s", again)
	}
	r.call("PUT "+stream+"/slots/0", "id,name\n1,a\n").want(200, "status", "already_finished")
	r.call("POST "+stream+"/commit", "").want(200, "status", "already_committed", "rows.inserted", "2")
	r.call("POST "+stream+"/cancel", "").want(200, "state", "COMMIT_SUCCESS")
	r.call("POST /v1/streams", `{"table": "shop.orders", "label": "day 1"}`).want(409, "error.code", "label_conflict")
	r.wantRows("shop.orders", "1,a", "2,b,c")
	r.call("GET /v1/streams?table=shop.orders&label=day+1", "").want(200, "streams.0.state", "COMMIT_SUCCESS")
	r.call("GET /v1/streams?state=created,sealed", "").want(200, "streams.length", "0")
	r.call("GET /v1/tables/shop.orders", "").want(200, "columns.1.name", "name", "snapshots.0.label", "day 1")
}

func TestUpsertCancelAndRetry(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	r.load(ordersStream, "id,name\n1,a\n2,b\n3,c\n").want(200)
	r.load(`{"table": "shop.orders", "mode": "upsert", "key": ["id"], "delete-when": "op=D"}`, "id,name,op\n1,A,U\n2,,D\n").
		want(200, "rows.updated", "1", "rows.deleted", "1")

	cancelled := r.create(ordersStream)
	r.call("PUT "+cancelled+"/slots/0", "id,name\n9,z\n").want(200)
	r.call("POST "+cancelled+"/cancel", "").want(200, "state", "CANCELLED")
	r.call("POST "+cancelled+"/commit", "").want(409, "state", "CANCELLED")
	r.call("PUT "+cancelled+"/slots/1", "id,name\n9,z\n").want(409)

	failed := r.load(`{"table": "shop.orders", "mode": "overwrite", "max_delete": "10%"}`, "id,name\n7,g\n").
		want(409, "status", "failed", "state", "COMMIT_FAILED", "error.code", "commit_refused")
	r.wantRows("shop.orders", "1,A", "3,c")
	wantMetric(r, `lakeload_streams_in_trouble{trouble="failed"} 1`)
	r.call("POST /v1/streams/"+failed.get("stream_id")+"/retry", `{"max_delete": "100%"}`).want(200, "status", "committed")
	r.wantRows("shop.orders", "7,g")
	wantMetric(r, `lakeload_streams_in_trouble{trouble="failed"} 0`, `lakeload_commits_total{outcome="failed"} 1`)
}

func wantMetric(r *rig, lines ...string) {
	r.t.Helper()
	metrics := r.call("GET /metrics", "").want(200).text
	for _, line := range lines {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			r.t.Fatalf("the metrics lack %s:\n%s", line, metrics)
		}
	}
}

func TestWorkersRunCommitsThatNobodyWaitsFor(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	mine, foreign := r.create(ordersStream), r.create(ordersStream)
	r.call("PUT "+mine+"/slots/0", "id,name\n1,a\n").want(200)
	r.call("PUT "+foreign+"/slots/0", "id,name\n2,b\n").want(200)
	// A worker that is quick enough may have ended the job before the reply.
	if reply := r.call("POST "+mine+"/commit", `{"wait": false}`); reply.status != 200 {
		reply.want(202, "status", "unknown", "state", "COMMIT_SUBMITTED")
	}
	stream, err := r.client.AttachStream(t.Context(), filepath.Base(foreign))
	testkit.Check(t, err)
	_, err = stream.CommitAsync(t.Context(), option.Set{})
	testkit.Check(t, err)
	testkit.Eventually(t, "both commits", func() bool { return r.call("GET /v1/streams?state=commit_success", "").get("streams.length") == "2" })
	r.wantRows("shop.orders", "1,a", "2,b")
}

func TestAWaitThatEndsFirstIsNoSuccess(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	stream := r.create(ordersStream)
	r.call("PUT "+stream+"/slots/0", "id,name\n1,a\n").want(200)
	for range othersAtOnce {
		r.jobs.others <- struct{}{}
	}
	r.call("POST "+stream+"/commit?timeout=10ms", "").want(503, "status", "unknown", "error.code", "outcome_unknown")
	<-r.jobs.others
	r.call("POST "+stream+"/commit", "").want(200, "rows.inserted", "1")
}

func TestGarbageIsCollected(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{Config: Config{GCInterval: 50e6}})
	stream := r.create(ordersStream)
	r.call("PUT "+stream+"/slots/0", "id,name\n1,a\n").want(200)
	staged := func() (found bool) {
		_ = filepath.WalkDir(r.folder, func(path string, _ fs.DirEntry, _ error) error {
			found = found || strings.HasSuffix(path, ".parquet")
			return nil
		})
		return found
	}
	if !staged() {
		t.Fatal("nothing was staged")
	}
	r.call("POST "+stream+"/cancel", "").want(200)
	testkit.Eventually(t, "gc", func() bool { return !staged() })
}

const pricesSync = `
syncs:
  nightly:
    schedule: "30 2 29 2 *"
    tables:
      - {table: shop.prices, source: prices.csv}
`

// runSync runs a sync to its end, and returns the run.
func (r *rig) runSync(name string) (run reply) {
	r.t.Helper()
	location := r.call("POST /v1/syncs/"+name+"/runs", "").want(202).header.Get("Location")
	testkit.Eventually(r.t, "the run's end", func() bool {
		run = r.call("GET "+location, "").want(200)
		return run.get("status") != "running"
	})
	return run
}

func TestSyncsRunOnRequest(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{yaml: pricesSync})
	r.call("GET /v1/syncs", "").want(200, "syncs.0.state", "never_run")
	r.runSync("nightly").want(200, "status", "failed", "tables.0.error.code", "not_found")
	wantMetric(r, `lakeload_sync_failing{sync="nightly"} 1`, `lakeload_sync_last_success_timestamp_seconds{sync="nightly",table="shop.prices"} 0`)
	r.write("prices.csv", "sku,price\na,1\n")
	r.runSync("nightly").want(200, "status", "succeeded", "tables.0.rows.inserted", "1")
	wantMetric(r, `lakeload_sync_failing{sync="nightly"} 0`, `lakeload_sync_rows_total{sync="nightly",table="shop.prices"} 1`)
	r.call("GET /v1/syncs/nightly", "").want(200, "state", "ok")
	r.call("GET /v1/syncs/nightly/runs?limit=1", "").want(200, "runs.length", "1", "runs.0.status", "succeeded")
	r.call("POST /v1/syncs/weekly/runs", "").want(404)
	r.call("POST /v1/syncs/nightly/runs", `{"source": "other.csv"}`).want(400)
}

func TestMistakesGetAStatusAndAJSONError(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	stream := r.create(ordersStream)
	for _, c := range []struct {
		line, body string
		status     int
		says       string
	}{
		{"GET /v1/nothing", "", 404, "no such path"},
		{"DELETE /v1/streams", "", 405, "POST and GET"},
		{"GET /v1/streams/nothing", "", 404, "no stream"},
		{"GET /v1/streams/%00%ff", "", 404, "no stream"},
		{"GET /v1/runs/%00%ff", "", 404, "no run"},
		{"GET /v1/tables/shop.nothing", "", 404, "shop.nothing"},
		{"GET /v1/streams?limit=0", "", 400, "from 1 to"},
		{"GET /v1/streams?state=done", "", 400, "not a state"},
		{"GET /v1/streams?table=%zz", "", 400, "malformed"},
		{"POST /v1/streams", "", 400, "no table"},
		{"POST /v1/streams", `{"table": "a.b"`, 400, "JSON object"},
		{"POST /v1/streams", `["a.b"]`, 400, "JSON object"},
		{"POST /v1/streams", `{"table": "a.b", "table": "a.c"}`, 400, "once"},
		{"POST /v1/streams", `{"table": {"name": "a.b"}}`, 400, "must be text"},
		{"POST /v1/streams", `{"table": "a.b", "writers": 1.5}`, 400, "a whole number"},
		{"POST /v1/streams", `{"table": "a.b", "evolve": ""}`, 400, "evolve is empty"},
		{"POST /v1/streams", `{"table": "a.b", "schema": "id lung"}`, 400, "lung"},
		{"POST /v1/streams", `{"table": "a.b", "schema": "id long", "format": "xls"}`, 400, "xls"},
		{"POST /v1/streams", `{"table": "a.b", "label": "` + strings.Repeat("x", maxJSONSize) + `"}`, 413, "1.0 MiB"},
		{"POST " + stream + "/commit", `{"max_delete": 10}`, 400, "percentage"},
		{"POST " + stream + "/retry", "", 409, "CREATED"},
		{"PUT " + stream + "/slots/-1", "id\n1\n", 400, "from 0 to"},
		{"PUT " + stream + "/slots/0", "id,colour\n1,red\n", 422, "colour"},
		{"PUT " + stream + "/slots/0?format=parquet", "id\n1\n", 400, "Parquet"},
		{"PUT " + stream + "/slots/0", "id,name\n1,a\nx,b\n", 422, "request body, line 3"},
	} {
		if got := r.call(c.line, c.body); got.status != c.status || got.get("status") != "failed" || !strings.Contains(got.get("error"), c.says) {
			t.Errorf("%s %.60s: got %d %s, want %d and %q", c.line, c.body, got.status, got.text, c.status, c.says)
		}
	}
	r.call("PUT "+stream+"/slots/0", "id\n1\n", "Content-Type", "multipart/form-data; boundary=x").want(415)
	r.call("PUT "+stream+"/slots/0", "id\n1\n", "Content-Encoding", "br").want(415)
	r.call("POST "+stream+"/commit", "").want(409, "error.code", "slot_unfinished")
	if metrics := r.call("GET /metrics", "").text; strings.Contains(metrics, "nothing") || strings.Contains(metrics, filepath.Base(stream)) {
		t.Errorf("a caller's text became a label:\n%s", metrics)
	}
}

func TestCallersChooseNoPathOrAddress(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	stream, bait := r.create(ordersStream), r.write("bait.csv", "id,name\n1,secret\n")
	refused := []string{"source", "sources", "lake", "warehouse", "property", "rejects", "engine", "registry"}
	for _, o := range option.Of(^option.Stage(0)) {
		if !o.Is(option.HTTP) {
			refused = append(refused, o.Name)
		}
	}
	for _, name := range refused {
		r.call("POST /v1/streams", fmt.Sprintf(`{"table": "a.b", "schema": "id long", %q: %q}`, name, bait)).want(400)
		r.call("PUT "+stream+"/slots/0?"+name+"="+bait, "id\n1\n").want(400)
		r.call("POST "+stream+"/commit?"+name+"="+bait, "").want(400)
	}
	for _, name := range []string{"../../x.y", "a./tmp/b", `a.b\\c`, "a.%2e%2e", "a..b"} {
		r.call("POST /v1/streams", `{"schema": "id long", "table": "`+name+`"}`).want(400)
	}
	r.call("GET /v1/streams", "").want(200, "streams.length", "1")
	if content, _ := os.ReadFile(bait); string(content) != "id,name\n1,secret\n" {
		t.Errorf("the file now holds %q", content)
	}
}

func TestTheStateStoreIsNoTarget(t *testing.T) {
	t.Parallel()
	database := services.Postgres(t)
	r := start(t, setUp{engine: engine.Config{State: database, Database: database}})
	r.load(`{"table": "public.orders", "schema": "id long, name string"}`, "id,name\n1,a\n").want(200)
	r.wantRows("public.orders", "1,a")
	for _, name := range []string{"public.lakeload_payloads", `Public.\"Lakeload_Streams\"`, "lakeload.ledger", "public.iceberg_tables"} {
		r.call("POST /v1/streams", `{"table": "`+name+`"}`).want(403)
	}
}

// TestOpenAPIDescribesWhatIsServed calls each documented operation, and holds the reply to its schema.
func TestOpenAPIDescribesWhatIsServed(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{yaml: pricesSync})
	r.write("prices.csv", "sku,price\na,1\n")
	run, stream := r.runSync("nightly").get("id"), r.load(ordersStream, "id,name\n1,a\n").get("stream_id")
	var document struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct {
				Content map[string]struct{ Schema jsonSchema }
			}
		}
		Components struct{ Schemas map[string]jsonSchema }
	}
	testkit.Check(t, json.Unmarshal([]byte(r.call("GET /openapi.json", "").want(200).text), &document))
	documented := 0
	for pattern, operations := range document.Paths {
		path := strings.NewReplacer("runs/{id}", "runs/"+run, "{id}", stream, "{slot}", "0", "{table}", "shop.orders", "{name}", "nightly").Replace(pattern)
		for method, operation := range operations {
			documented++
			method, body := strings.ToUpper(method), ""
			if pattern == "/v1/streams" && method == "POST" {
				body = ordersStream
			}
			got := r.call(method+" "+path, body)
			response, found := operation.Responses[fmt.Sprint(got.status)]
			if strings.HasSuffix(pattern, "/retry") {
				response, found = operation.Responses["default"], got.status == 409
			}
			mediaType, _, _ := strings.Cut(got.header.Get("Content-Type"), ";")
			described, hasType := response.Content[mediaType]
			if !found || !hasType {
				t.Errorf("%s %s gave an undocumented %d in %s: %s", method, pattern, got.status, mediaType, got.text)
			}
			var value any
			if json.Unmarshal([]byte(got.text), &value) == nil {
				if problem := described.Schema.mismatch(value, document.Components.Schemas); problem != "" {
					t.Errorf("%s %s: %s in %s", method, pattern, problem, got.text)
				}
			}
		}
	}
	if documented != len(r.routes()) {
		t.Errorf("%d operations are documented, and %d are served", documented, len(r.routes()))
	}
	manual := testkit.ReadFile(t, filepath.Join(services.Root(t), "docs", "service.md"))
	metrics := regexp.MustCompile(`# TYPE (lakeload_\w+)`).FindAllStringSubmatch(r.call("GET /metrics", "").text, -1)
	var names []string
	for _, match := range metrics {
		names = append(names, match[1])
	}
	for _, route := range r.routes() {
		names = append(names, route.method+" "+route.path)
	}
	for _, name := range names {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/service.md does not mention %s", name)
		}
	}
}

type jsonSchema struct {
	Ref        string `json:"$ref"`
	Type       string
	Items      *jsonSchema
	Properties map[string]jsonSchema
	Required   []string
	AnyOf      []jsonSchema
}

func (s jsonSchema) mismatch(value any, named map[string]jsonSchema) (problem string) {
	switch {
	case s.Ref != "":
		referred, found := named[filepath.Base(s.Ref)]
		if !found {
			return s.Ref + " is not defined"
		}
		return referred.mismatch(value, named)
	case s.AnyOf != nil && value != nil:
		return s.AnyOf[0].mismatch(value, named)
	case s.Type == "":
		return ""
	}
	types := map[string]string{"string": "string", "integer": "float64", "boolean": "bool", "array": "[]interface {}", "object": "map[string]interface {}"}
	if fmt.Sprintf("%T", value) != types[s.Type] {
		return fmt.Sprintf("%v is no %s; ", value, s.Type)
	}
	items, _ := value.([]any)
	for _, item := range items {
		problem += s.Items.mismatch(item, named)
	}
	members, _ := value.(map[string]any)
	for name, member := range members {
		if _, described := s.Properties[name]; !described {
			problem += name + " is not described; "
		}
		problem += s.Properties[name].mismatch(member, named)
	}
	for _, name := range s.Required {
		if _, present := members[name]; !present {
			problem += name + " is missing; "
		}
	}
	return problem
}

func TestRowsAreShapedAndGuarded(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	const stream = `{"table": "shop.orders", "schema": "id long, name string", "exclude": ["pin"], "where": "id > 1", "check": ["id < 4"], `
	const body = "id,name,pin\n1,a,x\n2,b,x\n3,c,x\n4,d,x\n"
	r.load(stream+`"max_bad_rows": "33%"}`, body).want(422, "error.code", "bad_row")
	r.load(stream+`"max_bad_rows": "34%", "min_rows": 3}`, body).want(409, "error.code", "commit_refused")
	r.load(stream+`"max_bad_rows": "34%", "min_rows": 2}`, body).want(200, "rows.read", "4", "rows.filtered", "1", "rows.rejected", "1")
	r.wantRows("shop.orders", "2,b", "3,c")
}
