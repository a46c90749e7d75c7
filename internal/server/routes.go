package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/server/params"
	"github.com/lakeload/lakeload/internal/syncs"
)

const (
	healthPath = "/healthz"
	readyPath  = "/readyz"

	// readTimeout bounds a request that only reads.
	readTimeout = 30 * time.Second
	maxListed   = 1000
	maxJSONSize = 1 << 20
)

// route is one operation. The mux and the OpenAPI description are both made from it.
type route struct {
	method, path string
	id, summary  string
	// options come from the query, and in a POST from the JSON body too.
	options []*option.Option
	// serve sends the reply, unless it returns an error.
	serve func(x *exchange, given option.Set) error
	// reply is a value of the type that a success sends, or a media type.
	reply    any
	statuses []int
}

func (s *Server) routes() []route {
	const get, post, put = http.MethodGet, http.MethodPost, http.MethodPut
	ok, okOrAccepted := []int{http.StatusOK}, []int{http.StatusOK, http.StatusAccepted}
	return []route{
		{post, "/v1/streams", "createStream", "Create a stream. With a label, repeating this returns the same stream.",
			params.Allowed(option.Stream | option.Shared | option.Commit | option.Read), s.createStream, engine.Status{}, []int{http.StatusCreated}},
		{get, "/v1/streams", "listStreams", "List streams, newest first.", streamListOptions, s.listStreams, streamList{}, ok},
		{get, "/v1/streams/{id}", "getStream", "Show a stream's state, slots, history and error.", nil, s.getStream, engine.Status{}, ok},
		{put, "/v1/streams/{id}/slots/{slot}", "uploadSlot", "Stage the body as one slot. Repeating this replaces an unfinished try, and leaves a finished slot as it is.",
			params.Allowed(option.Write | option.Read), s.uploadSlot, uploaded{}, ok},
		{post, "/v1/streams/{id}/seal", "sealStream", "Freeze a stream's list of files, without committing.", nil, s.sealStream, engine.Status{}, ok},
		{post, "/v1/streams/{id}/commit", "commitStream", "Make a stream's rows visible, all at once. It is safe to repeat.",
			params.Allowed(option.Commit, waitOptions...), s.commitStream, load.Report{}, okOrAccepted},
		{post, "/v1/streams/{id}/cancel", "cancelStream", "Stop a stream from committing, if that is still possible, and show the state that it then has.",
			nil, s.cancelStream, engine.Status{}, ok},
		{post, "/v1/streams/{id}/retry", "retryStream", "Commit a failed stream's files again, as a new stream.",
			params.Allowed(option.Commit|option.Retry, waitOptions...), s.retryStream, load.Report{}, okOrAccepted},
		{get, "/v1/tables", "listTables", "List the tables.", nil, s.listTables, tableList{}, ok},
		{get, "/v1/tables/{table}", "getTable", "Show a table's columns and latest snapshots.", limitOptions, s.getTable, tableDetail{}, ok},
		{get, "/v1/syncs", "listSyncs", "Show each sync's state, last run and next run.", nil, s.listSyncs, syncList{}, ok},
		{get, "/v1/syncs/{name}", "getSync", "Show one sync.", nil, s.getSync, syncs.Status{}, ok},
		{get, "/v1/syncs/{name}/runs", "listRuns", "List a sync's runs, newest first.", limitOptions, s.listRuns, runList{}, ok},
		{post, "/v1/syncs/{name}/runs", "startRun", "Start a run of a sync, and return at once.", runOptions, s.startRun, syncs.Run{}, []int{http.StatusAccepted}},
		{get, "/v1/runs/{id}", "getRun", "Show a run.", nil, s.getRun, syncs.Run{}, ok},
		{get, healthPath, "health", "Say that the process is alive.", nil, s.health, probe{}, ok},
		{get, readyPath, "ready", "Say whether the server can reach its state store and takes work.", nil, s.ready, probe{}, ok},
		{get, "/metrics", "metrics", "Give Prometheus metrics.", nil, s.metrics.serve, "text/plain", ok},
		{get, "/openapi.json", "openAPI", "Give this description.", nil, s.openAPI, "application/json", ok},
		{get, "/", "statusPage", "Show the status page.", pageOptions, s.statusPage, "text/html", ok},
		{get, "/streams/{id}", "streamPage", "Show a stream's page.", nil, s.streamPage, "text/html", ok},
	}
}

var limitOptions = []*option.Option{params.Own("limit", option.Number, "give at most this many, up to 1000 (default 100)")}

func limitOf(given option.Set) (int, error) {
	list := struct {
		Limit int `option:"limit"`
	}{100}
	if given.Fill(&list); list.Limit < 1 || list.Limit > maxListed {
		return 0, fault.New(fault.Usage, "limit must be from 1 to %d", maxListed).About("limit")
	}
	return list.Limit, nil
}

// mux answers an unknown path or method in JSON, like any other mistake.
func (s *Server) mux() *http.ServeMux {
	mux, allowed := http.NewServeMux(), map[string][]string{}
	handle := func(pattern string, serve func(*exchange) error) {
		mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			x := exchangeOf(r)
			if err := serve(x); err != nil {
				x.fail(err)
			}
		})
	}
	for _, r := range s.routes() {
		pattern := r.path
		if pattern == "/" {
			pattern = "/{$}"
		}
		allowed[pattern] = append(allowed[pattern], r.method)
		handle(r.method+" "+pattern, r.answer)
	}
	for pattern, methods := range allowed {
		handle(pattern, func(x *exchange) error {
			x.w.Header().Set("Allow", strings.Join(methods, ", "))
			return refuse(http.StatusMethodNotAllowed, fault.New(fault.Usage, "this path takes only %s", strings.Join(methods, " and ")))
		})
	}
	handle("/", func(*exchange) error {
		return fault.New(fault.NotFound, "there is no such path").WithHint("see /openapi.json")
	})
	return mux
}

func (r route) answer(x *exchange) error {
	x.route = r.method + " " + r.path
	reader := params.Reader{Known: r.options}
	// Links to the pages, and probes, gather parameters that mean nothing to us.
	if x.badQuery = reader.ReadQuery(x.URL.RawQuery); x.badQuery != nil && strings.HasPrefix(r.path, "/v1/") && r.method != http.MethodPut {
		return x.badQuery
	}
	switch r.method {
	case http.MethodPost:
		if err := reader.ReadJSON(x.body); err != nil {
			return err
		}
	case http.MethodGet:
		ctx, cancel := context.WithTimeoutCause(x.Context(), readTimeout,
			fault.New(fault.Unavailable, "the state store or the catalog did not answer within %s", readTimeout))
		defer cancel()
		x.Request = x.WithContext(ctx)
	}
	return r.serve(x, reader.Given)
}
