package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/server/params"
)

const (
	// A caller that was let in may go on sending after its reply for longer than a stranger may.
	longLinger, shortLinger = 30 * time.Second, 2 * time.Second
	retryAfterSeconds       = "2"
)

// exchange is one request and its reply.
type exchange struct {
	*http.Request
	w     http.ResponseWriter
	body  *body
	stall time.Duration

	// route is the pattern that matched, or a fixed word: it labels metrics.
	route  string
	status int
	err    error
	// badQuery is left to an upload to report, since it must hold its slot first.
	badQuery error
}

// refusal is an error whose HTTP status does not follow from its code.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func refuse(status int, err error) error { return refusal{status, err} }

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	switch load.Explain(err).Code {
	case fault.Usage, fault.BadInput:
		return http.StatusBadRequest
	case fault.NotFound:
		return http.StatusNotFound
	case fault.Limit:
		return http.StatusRequestEntityTooLarge
	case fault.BadRow, fault.Ambiguous, fault.SchemaMismatch, fault.Unsupported:
		return http.StatusUnprocessableEntity
	case fault.Internal:
		return http.StatusInternalServerError
	case fault.Denied: // The server's own credentials were refused, and not the caller's.
		return http.StatusBadGateway
	case fault.Unavailable, fault.Interrupted, fault.OutcomeUnknown:
		return http.StatusServiceUnavailable
	default:
		return http.StatusConflict
	}
}

// failure is the least that the reply to a failed request holds.
type failure struct {
	Status load.Status  `json:"status"`
	Error  *fault.Error `json:"error"`
}

func (x *exchange) fail(err error) {
	x.err = err
	x.sendJSON(statusOf(err), failure{Status: load.StatusOf(err), Error: params.Spelling.Error(load.Explain(err))})
}

func (x *exchange) sendJSON(status int, value any) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		x.fail(err)
		return
	}
	x.send(status, "application/json", encoded.Bytes())
}

func (x *exchange) send(status int, contentType string, content []byte) {
	header := x.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(content)))
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		header.Set("Retry-After", retryAfterSeconds)
	}
	x.begin(status)
	x.w.WriteHeader(status)
	_, _ = x.w.Write(content) // A client that has gone needs no answer.
}

// begin readies the connection for the reply.
func (x *exchange) begin(status int) {
	x.status = status
	if !x.body.complete() {
		x.w.Header().Set("Connection", "close")
		_ = x.body.control.EnableFullDuplex()
	}
	_ = x.body.control.SetWriteDeadline(time.Now().Add(x.stall))
}

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange {
	x, _ := r.Context().Value(exchangeKey{}).(*exchange)
	x.Request = r
	return x
}

// handler guards, routes, counts and logs each request.
func (s *Server) handler() http.Handler {
	mux := s.mux()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		// The status stands only if the mux answers by itself, which it does to tidy a path.
		x := &exchange{Request: r, w: w, stall: s.config.StallTimeout, route: "other", status: http.StatusTemporaryRedirect}
		x.body = newBody(w, r, x.stall)
		linger := longLinger
		if err := s.guard.check(w, r); err != nil {
			x.route, linger = "refused", shortLinger
			x.fail(err)
		} else {
			mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x)))
		}
		s.record(x, time.Since(began))
		// A client that has stalled, or still waits for leave to send, has nothing on its way.
		if x.status == http.StatusRequestTimeout || r.Header.Get("Expect") != "" && x.body.size.Load() == 0 {
			linger = shortLinger
		}
		x.body.linger(min(linger, x.stall))
	})
}

// record logs no header and no query, which is where a confused client would put its token.
func (s *Server) record(x *exchange, took time.Duration) {
	s.metrics.requests.WithLabelValues(x.route, strconv.Itoa(x.status)).Inc()
	s.metrics.latency.WithLabelValues(x.route).Observe(took.Seconds())
	level := slog.LevelInfo
	switch {
	case x.status >= http.StatusInternalServerError:
		level = slog.LevelError
	case x.status >= http.StatusBadRequest:
		level = slog.LevelWarn
	case onlyReads(x.Request):
		level = slog.LevelDebug
	}
	attributes := []any{"method", x.Method, "path", x.URL.Path, "status", x.status, "seconds", seconds(took), "remote", x.RemoteAddr}
	if x.err != nil {
		explained := load.Explain(x.err)
		attributes = append(attributes, "code", string(explained.Code), "error", explained.Error())
	}
	s.log.Log(x.Context(), level, "request", attributes...)
}
