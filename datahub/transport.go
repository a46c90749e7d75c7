package datahub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// resource is a path of the service. A name that cannot be part of a path leaves an error, which each call returns.
type resource struct {
	client *Client
	path   string
	err    error
}

func (r resource) child(name string) resource {
	if r.err == nil && (name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "") {
		r.err = failure(ErrInvalidParameter, "%q is not an id", name)
	}
	r.path += "/" + name
	return r
}

func (r resource) named(what, name string, shortest, longest int) resource {
	if err := wire.CheckName(what, name, shortest, longest); err != nil && r.err == nil {
		r.err = failure(ErrInvalidParameter, "%w", err)
	}
	return r.child(what + "s").child(name)
}

// object is the body of a JSON request.
type object map[string]any

type request struct {
	method, contentType, action string
	body                        []byte
	// compress is set for bodies of records, in both directions.
	compress bool
	// repeatable says that sending the request twice does no harm.
	repeatable bool
	// decode reads the body of a success.
	decode func(body []byte, requestID string) error
}

func jsonRequest(method string, body object, result any) request {
	req := request{method: method, contentType: wire.ContentJSON}
	if body != nil {
		req.body, _ = json.Marshal(body) // Bodies hold only strings, numbers, and lists and maps of them.
	}
	if result != nil {
		req.decode = func(body []byte, _ string) error { return decodeJSON(body, result) }
	}
	return req
}

func decodeJSON(body []byte, result any) error {
	if err := json.Unmarshal(body, result); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// once sends a JSON request that must not be repeated.
func (r resource) once(ctx context.Context, method string, body object, result any) error {
	return r.send(ctx, jsonRequest(method, body, result))
}

// call sends a JSON request, with retries.
func (r resource) call(ctx context.Context, method string, body object, result any) error {
	req := jsonRequest(method, body, result)
	req.repeatable = true
	return r.send(ctx, req)
}

func (r resource) send(ctx context.Context, req request) error {
	if r.err != nil {
		return r.err
	}
	var err error
	retry := r.client.config.Retry
	_, stopped := backoff.Retry(ctx, func() (struct{}, error) {
		if err = r.attempt(ctx, req); req.repeatable && transient(err) {
			return struct{}{}, err
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(retry.backOff()), backoff.WithMaxTries(uint(retry.Attempts)), backoff.WithMaxElapsedTime(0))
	if stopped != nil && ctx.Err() != nil && !errors.Is(stopped, err) {
		return fmt.Errorf("%w, after %w", ctx.Err(), err)
	}
	return err
}

func (r resource) attempt(ctx context.Context, req request) error {
	signed, err := r.sign(ctx, req)
	if err != nil {
		return err
	}
	response, err := r.client.config.HTTPClient.Do(signed)
	if err != nil {
		return networkError(ctx, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxRawSize+1))
	if err != nil {
		return networkError(ctx, err)
	}
	id := response.Header.Get(wire.HeaderRequestID)
	body, err = decompress(response.Header, body)
	if response.StatusCode >= 300 {
		var reported struct{ ErrorCode, ErrorMessage string }
		_ = json.Unmarshal(body, &reported) // A gateway's error is not JSON.
		return &Error{Code: reported.ErrorCode, Message: reported.ErrorMessage, RequestID: id, StatusCode: response.StatusCode}
	}
	if req.decode == nil {
		return nil
	}
	if err == nil {
		err = req.decode(body, id)
	}
	if _, partial := err.(*PutError); err != nil && !partial { //nolint:errorlint // Only decode's own result counts.
		return fmt.Errorf("datahub: %s: %w (request %s)", r.path, err, id)
	}
	return err
}

func (r resource) sign(ctx context.Context, req request) (*http.Request, error) {
	config := &r.client.config
	credentials, err := config.CredentialsFunc(ctx)
	if err != nil {
		return nil, fmt.Errorf("datahub: getting credentials: %w", err)
	}
	header := http.Header{}
	header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	header.Set("Content-Type", req.contentType)
	header.Set(wire.HeaderVersion, "1.1")
	if credentials.SecurityToken != "" {
		header.Set(wire.HeaderToken, credentials.SecurityToken)
	}
	if req.action != "" {
		header.Set(wire.HeaderAction, req.action)
	}
	if codec := string(config.Compression); req.compress && config.Compression != CompressionNone {
		header.Set("Accept-Encoding", codec)
		if packed, ok := wire.Compress(codec, req.body); ok {
			header.Set("Content-Encoding", codec)
			header.Set(wire.HeaderRawSize, strconv.Itoa(len(req.body)))
			req.body = packed
		}
	}
	header.Set("Authorization", wire.Authorization(credentials.AccessID, credentials.AccessKey, req.method, r.path, header))
	signed, err := http.NewRequestWithContext(ctx, req.method, config.Endpoint+r.path, bytes.NewReader(req.body))
	if err != nil {
		return nil, failure(ErrInvalidParameter, "%w", err)
	}
	signed.Header = header
	return signed, nil
}

func decompress(header http.Header, body []byte) ([]byte, error) {
	codec := header.Get("Content-Encoding")
	switch {
	case len(body) > wire.MaxRawSize:
		return nil, wire.ErrTooLarge
	case codec == "" || codec == "identity" || len(body) == 0:
		return body, nil
	}
	size, err := strconv.Atoi(header.Get(wire.HeaderRawSize))
	if err != nil {
		return nil, fmt.Errorf("%w: a compressed body does not state its size", ErrDamaged)
	}
	return wire.Decompress(codec, body, size)
}

func networkError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("datahub: %w", err)
	}
	return failure(ErrUnavailable, "%w", err)
}

// Retry says how often to try after [ErrUnavailable], [ErrLimitExceeded] or [ErrDamaged]. The pause between tries
// doubles from MinDelay to MaxDelay, with jitter.
type Retry struct {
	// Attempts counts the first try too, so 1 means no retry. The default is 8.
	Attempts int
	// MinDelay is 100 ms by default, and MaxDelay 5 s.
	MinDelay, MaxDelay time.Duration
}

func (r Retry) or(fallback Retry) Retry {
	return Retry{cmp.Or(r.Attempts, fallback.Attempts), cmp.Or(r.MinDelay, fallback.MinDelay), cmp.Or(r.MaxDelay, fallback.MaxDelay)}
}

func (r Retry) valid() bool { return r.Attempts >= 0 && r.MinDelay >= 0 && r.MaxDelay >= 0 }

// backOff gives pauses between the half and the whole of each step, which is three quarters of it, give or take a third.
func (r Retry) backOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: min(r.MinDelay, r.MaxDelay) / 4 * 3, MaxInterval: r.MaxDelay / 4 * 3, Multiplier: 2, RandomizationFactor: 1.0 / 3,
	}
}

// delay returns the pause after so many failed tries.
func (r Retry) delay(failures int) (delay time.Duration) {
	pauses := r.backOff()
	for range max(failures, 1) {
		delay = pauses.NextBackOff()
	}
	return delay
}

// transient reports whether the same request could succeed later.
func transient(err error) bool {
	// A shard can be missing for a moment after a split or a merge.
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrLimitExceeded) || errors.Is(err, ErrDamaged) || hasCode(err, "NoSuchShard")
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// signal wakes the goroutine that waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
