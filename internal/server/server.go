// Package server is `loader serve`: it keeps the schedules, runs COPY jobs, collects garbage, and answers HTTP.
//
// A server holds no state that matters. All that it knows is in the state store, under leases, so any number of
// servers can share one store, and any of them can be killed at any point.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/syncs"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// The defaults of Config.
const (
	DefaultListen        = "127.0.0.1:8420"
	defaultMaxUploadSize = 16 << 30
	DefaultStallTimeout  = time.Minute
	DefaultGrace         = 30 * time.Second
	DefaultGCInterval    = time.Hour
)

const (
	maxConnections = 1024
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
)

// Config describes a server. A zero limit means its default.
type Config struct {
	Client *engine.Client
	Syncs  []*syncs.Sync
	Log    *slog.Logger

	Listen string
	// Token allows everything, and ReadToken only reading. Without a Token the server stays on loopback.
	Token, ReadToken string
	// TLSCert and TLSKey are PEM files.
	TLSCert, TLSKey string

	MaxUploadSize int64
	// StallTimeout is how long a client may take to send the next KiB of a body, or to take a reply.
	StallTimeout time.Duration
	// Grace is how long the work under way may go on once the server is told to stop.
	Grace      time.Duration
	GCInterval time.Duration

	Version string
	// Settings are the arguments that point a `loader` command at this server's lake. They hold no secrets.
	Settings []string
}

// Server is a listening server.
type Server struct {
	config    Config
	client    *engine.Client
	log       *slog.Logger
	listener  net.Listener
	guard     guard
	metrics   *metrics
	uploads   *admission
	jobs      *jobs
	runner    *syncs.Runner
	scheduler *syncs.Scheduler
	stopping  atomic.Bool
}

// Listen checks the configuration, takes the address, and opens the lake, which it makes if need be.
func Listen(ctx context.Context, config Config) (*Server, error) {
	config.Listen = cmp.Or(config.Listen, DefaultListen)
	config.MaxUploadSize = cmp.Or(config.MaxUploadSize, defaultMaxUploadSize)
	config.StallTimeout = cmp.Or(config.StallTimeout, DefaultStallTimeout)
	config.Grace = cmp.Or(config.Grace, DefaultGrace)
	config.GCInterval = cmp.Or(config.GCInterval, DefaultGCInterval)
	guard, err := newGuard(config.Token, config.ReadToken)
	if err != nil {
		return nil, err
	}
	listener, err := listen(config)
	if err != nil {
		return nil, err
	}
	if err := config.Client.Prepare(ctx); err != nil {
		listener.Close()
		return nil, err
	}
	s := &Server{config: config, client: config.Client, log: config.Log, listener: listener, guard: guard}
	s.uploads = newAdmission(s.client.Limits())
	s.metrics = newMetrics(s)
	s.jobs = newJobs(s.client, s.log, s.metrics)
	s.runner = &syncs.Runner{Client: s.client, Log: s.log, Settings: config.Settings, OnTable: s.metrics.tableSynced, OnRun: s.metrics.runEnded}
	s.scheduler = syncs.NewScheduler(s.runner, config.Syncs)
	return s, nil
}

func listen(config Config) (net.Listener, error) {
	host, _, err := net.SplitHostPort(config.Listen)
	switch {
	case err != nil:
		return nil, fault.New(fault.Usage, "--listen takes HOST:PORT, like %s, and not %q", DefaultListen, config.Listen)
	case config.Token == "" && !isLoopback(host):
		return nil, fault.New(fault.Usage, "without a token the server listens only on loopback, and not on %s", config.Listen).
			WithHint("set LAKELOAD_TOKEN to a long random text, or use --listen %s", DefaultListen)
	case (config.TLSCert == "") != (config.TLSKey == ""):
		return nil, fault.New(fault.Usage, "--tls-cert and --tls-key go together")
	}
	var certificate tls.Certificate
	if config.TLSCert != "" {
		if certificate, err = tls.LoadX509KeyPair(config.TLSCert, config.TLSKey); err != nil {
			return nil, fault.New(fault.Usage, "cannot read --tls-cert and --tls-key: %w", err)
		}
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%w", err).WithHint("choose another address with --listen")
	}
	if listener = netutil.LimitListener(listener, maxConnections); config.TLSCert != "" {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	return listener, nil
}

// URL returns the address at which the server answers.
func (s *Server) URL() string {
	if s.config.TLSCert != "" {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

var errStopping = fault.New(fault.Unavailable, "the server is stopping").WithHint("send the request again")

// Run serves until ctx ends. Then it takes no new work, gives what is under way the grace period, and hands the rest
// back for any other process to take over.
func (s *Server) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(errStopping)
	s.jobs.ctx = work
	web := &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return work },
		ReadHeaderTimeout: min(headerTimeout, s.config.StallTimeout), IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), DisableGeneralOptionsHandler: true,
	}
	s.log.Info("listening", "url", s.URL(), "version", s.config.Version, "token", s.config.Token != "", "syncs", len(s.config.Syncs))

	var serveErr, scheduleErr error
	var loops sync.WaitGroup
	loops.Go(func() {
		defer stop()
		if err := web.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			serveErr = err
		}
	})
	loops.Go(func() {
		if scheduleErr = s.scheduler.Run(ctx, s.config.Grace); scheduleErr != nil {
			stop()
		}
	})
	loops.Go(func() { every(ctx, pollInterval, s.jobs.adopt) })
	loops.Go(func() { every(ctx, s.config.GCInterval, s.collect) })

	<-ctx.Done()
	s.stopping.Store(true)
	s.log.Info("stopping", "grace", s.config.Grace.String())
	defer time.AfterFunc(s.config.Grace, func() { abort(errStopping) }).Stop()
	s.drain(work, web)
	loops.Wait()
	s.jobs.finish()
	s.log.Info("stopped")
	return errors.Join(serveErr, scheduleErr)
}

// drain waits for the requests under way. Those that work's end cuts short get a moment to say so.
func (s *Server) drain(work context.Context, web *http.Server) {
	const lastWords = 2 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(work), s.config.Grace+lastWords)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		web.Close()
	}
}

// every runs a step now, and again after each pause, until ctx ends.
func every(ctx context.Context, pause time.Duration, step func(context.Context)) {
	for ctx.Err() == nil {
		step(ctx)
		_ = retry.Sleep(ctx, pause)
	}
}

func (s *Server) collect(ctx context.Context) {
	collected, err := s.client.GC(ctx)
	s.metrics.gcFiles.Add(float64(collected.Files))
	if collected != (engine.Collected{}) {
		s.log.Info("collected garbage", "streams_expired", collected.Expired, "files_deleted", collected.Files, "bytes_deleted", collected.Bytes)
	}
	if err != nil && ctx.Err() == nil {
		s.metrics.gcFailures.Inc()
		s.log.Error("gc failed", "error", err.Error())
	}
}
