package server

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/syncs"
)

// metrics are labelled only with what the program or its configuration names, never with what a caller sends.
type metrics struct {
	handler http.Handler

	requests, commits, runs, syncedRows          *prometheus.CounterVec
	latency                                      *prometheus.HistogramVec
	uploadBytes, uploadRows, gcFiles, gcFailures prometheus.Counter
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), newStoreCollector(s))
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "lakeload_build_info", Help: "The release that is running.", ConstLabels: prometheus.Labels{"version": s.config.Version},
	}).Set(1)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "lakeload_uploads_active", Help: "Uploads that are arriving, waiting or being parsed."},
		func() float64 { return float64(len(s.uploads.places)) })
	m := &metrics{
		handler:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:    counters("lakeload_http_requests_total", "Requests answered.", "route", "status"),
		commits:     counters("lakeload_commits_total", "COPY jobs that this server's workers ran.", "outcome"),
		runs:        counters("lakeload_sync_runs_total", "Runs that this server finished.", "sync", "status"),
		syncedRows:  counters("lakeload_sync_rows_total", "Rows that this server's runs read and committed.", "sync", "table"),
		uploadBytes: counters("lakeload_upload_bytes_total", "Bytes of uploads received.").WithLabelValues(),
		uploadRows:  counters("lakeload_upload_rows_total", "Rows of uploads staged.").WithLabelValues(),
		gcFiles:     counters("lakeload_gc_files_deleted_total", "Staged files that gc deleted.").WithLabelValues(),
		gcFailures:  counters("lakeload_gc_failures_total", "Rounds of gc that failed.").WithLabelValues(),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "lakeload_http_request_seconds", Help: "Time to answer a request.", Buckets: prometheus.ExponentialBuckets(0.005, 4, 10),
		}, []string{"route"}),
	}
	// A series that starts at 1 shows no increase, so an alert would miss the first failure.
	for _, outcome := range []string{"committed", "failed", "cancelled", "unknown"} {
		m.commits.WithLabelValues(outcome)
	}
	for _, sync := range s.config.Syncs {
		m.runs.WithLabelValues(sync.Name, string(syncs.Succeeded))
		m.runs.WithLabelValues(sync.Name, string(syncs.Failed))
	}
	return m
}

func (m *metrics) serve(x *exchange, _ option.Set) error {
	x.begin(http.StatusOK)
	m.handler.ServeHTTP(x.w, x.Request)
	return nil
}

func (m *metrics) runEnded(run syncs.Run) { m.runs.WithLabelValues(run.Sync, string(run.Status)).Inc() }

func (m *metrics) tableSynced(run syncs.Run, table syncs.TableResult) {
	if table.Error == nil {
		m.syncedRows.WithLabelValues(run.Sync, table.Table).Add(float64(table.Rows.Read))
	}
}

// storeCollector reads its gauges from the state store at each scrape, so all servers agree and a restart loses nothing.
type storeCollector struct {
	server                                            *Server
	up, troubled, failing, next, lastSuccess, heldLog *prometheus.Desc
}

func newStoreCollector(s *Server) *storeCollector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &storeCollector{
		server:      s,
		up:          describe("lakeload_state_store_up", "Whether this scrape could read the state store."),
		troubled:    describe("lakeload_streams_in_trouble", "Streams that need a person.", "trouble"),
		failing:     describe("lakeload_sync_failing", "Whether the latest load of some table of the sync failed.", "sync"),
		next:        describe("lakeload_sync_next_run_timestamp_seconds", "When the sync is next due.", "sync"),
		lastSuccess: describe("lakeload_sync_last_success_timestamp_seconds", "When a run last found the table up to date, or 0.", "sync", "table"),
		heldLog:     describe("lakeload_mirror_slot_held_bytes", "The log that a mirror's replication slot keeps on its source.", "sync", "into", "slot"),
	}
}

func (c *storeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{c.up, c.troubled, c.failing, c.next, c.lastSuccess, c.heldLog} {
		out <- description
	}
}

func (c *storeCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	troubled, streamsErr := c.server.client.Troubled(ctx)
	statuses, syncsErr := c.server.runner.Status(ctx, c.server.config.Syncs)
	up := streamsErr == nil && syncsErr == nil
	if gauge(c.up, oneIf(up)); !up {
		return
	}
	counts := map[engine.Trouble]float64{engine.Failed: 0, engine.InDoubt: 0, engine.Stuck: 0, engine.Abandoned: 0}
	for _, stream := range troubled {
		counts[stream.Trouble]++
	}
	for trouble, count := range counts {
		gauge(c.troubled, count, string(trouble))
	}
	for _, status := range statuses {
		failed := slices.ContainsFunc(status.Tables, func(table syncs.TableStatus) bool { return table.Error != nil })
		gauge(c.failing, oneIf(failed || status.State == syncs.StateFailing), status.Name)
		if !status.Next.IsZero() {
			gauge(c.next, float64(status.Next.Unix()), status.Name)
		}
		reported := map[[2]string]bool{}
		for _, table := range status.Tables {
			if slot := table.Slot; slot != nil && !reported[[2]string{table.Table, slot.Name}] {
				reported[[2]string{table.Table, slot.Name}] = true
				gauge(c.heldLog, float64(slot.Held), status.Name, table.Table, slot.Name)
			}
		}
		for table, at := range lastSuccesses(status) {
			gauge(c.lastSuccess, float64(at), status.Name, table)
		}
	}
}

// lastSuccesses gives a table that has several sources the time of the stalest.
func lastSuccesses(status syncs.Status) map[string]int64 {
	times := map[string]int64{}
	for _, table := range status.Tables {
		at := max(table.LastSuccess.Unix(), 0)
		if other, seen := times[table.Table]; !seen || at < other {
			times[table.Table] = at
		}
	}
	return times
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
