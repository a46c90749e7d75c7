// Package stall ends waits on a network that has gone silent, and leaves alone those on one that is only slow.
package stall

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// Error says that nothing came from a server. It is a net.Error, and matches context.DeadlineExceeded.
type Error struct{ For time.Duration }

func (e *Error) Error() string {
	return "the connection was silent for " + e.For.Round(time.Second).String()
}

// Timeout implements net.Error.
func (*Error) Timeout() bool { return true }

// Temporary implements net.Error.
func (*Error) Temporary() bool { return true }

func (*Error) Unwrap() error { return context.DeadlineExceeded }

// Is reports whether an error ended a wait that got no answer, as opposed to a refusal.
func Is(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

// A healthy server may need this long, however short the caller's own limit is.
const shortestLimit = 10 * time.Second

type limitKey struct{}

// Within returns a context in which a wait on a silent link ends at the limit. Zero sets none.
func Within(ctx context.Context, limit time.Duration) context.Context {
	if limit == 0 {
		return ctx
	}
	return context.WithValue(ctx, limitKey{}, max(limit, shortestLimit))
}

// Limit is how long to wait on a silent link: the usual time, or less under Within.
func Limit(ctx context.Context, usual time.Duration) time.Duration {
	if limit, ok := ctx.Value(limitKey{}).(time.Duration); ok {
		return min(limit, usual)
	}
	return usual
}

type transport struct {
	*http.Transport
	usual time.Duration
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return Do(t.Transport.RoundTrip, request, Limit(request.Context(), t.usual))
}

// Client returns a client that waits so long on a silent link, or less under Within. It follows no redirect, which could
// send a commit twice, or a secret to another host.
func Client(usual time.Duration) *http.Client {
	const connectTimeout = 10 * time.Second
	return &http.Client{
		Transport: transport{usual: usual, Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 64,
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Do sends a request, which fails with an Error once it has waited for so long and no byte has moved either way.
// The time between two reads of the answer is the caller's, and does not count.
func Do(send func(*http.Request) (*http.Response, error), request *http.Request, limit time.Duration) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	w := &watch{ctx: ctx, cancel: cancel, limit: limit, timer: time.AfterFunc(limit, func() { cancel(&Error{For: limit}) })}
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = sentBody{request.Body, w}
	}
	response, err := send(request)
	w.timer.Stop()
	if err != nil {
		defer cancel(nil)
		return response, w.explain(err)
	}
	response.Body = answerBody{response.Body, w}
	return response, nil
}

type watch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration
	timer  *time.Timer
}

func (w *watch) explain(err error) error {
	if silence, ok := errors.AsType[*Error](context.Cause(w.ctx)); ok && err != nil && !errors.Is(err, io.EOF) {
		return silence
	}
	return err
}

// sentBody is read whenever the network has taken what came before.
type sentBody struct {
	io.ReadCloser
	*watch
}

func (b sentBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.limit)
	return b.ReadCloser.Read(p)
}

type answerBody struct {
	io.ReadCloser
	*watch
}

func (b answerBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.limit)
	defer b.timer.Stop()
	n, err := b.ReadCloser.Read(p)
	return n, b.explain(err)
}

func (b answerBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
