package catalog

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
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/stall"
)

const (
	longestSilence = time.Minute
	maxTries       = 5
	maxRetryAfter  = 10 * time.Second
	maxAnswerBytes = 1 << 30
)

var errForeignAnswer = errors.New("the server's answer is not that of an Iceberg REST catalog")

// restClient makes single calls of the REST protocol.
type restClient struct {
	http          *http.Client
	authenticator *authenticator
	headers       http.Header
}

func newRESTClient(base string, settings map[string]string) *restClient {
	client := stall.Client(longestSilence)
	headers := http.Header{
		"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"lakeload"},
		"X-Iceberg-Access-Delegation": {"vended-credentials"},
	}
	for name, value := range settings {
		if header, isHeader := strings.CutPrefix(name, settingHeader); isHeader {
			headers.Set(header, value)
		}
	}
	return &restClient{http: client, authenticator: newAuthenticator(base, settings, client), headers: headers}
}

// refusal is an answer other than success.
type refusal struct {
	status int
	// kind is the specification's type of error. It is empty if the answer came from something else, such as a proxy.
	kind, message string
	retryAfter    time.Duration
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the catalog answered %d: %s", r.status, cmp.Or(r.message, http.StatusText(r.status))), ": ")
}

// refused reports whether the catalog itself answered with a status.
func refused(err error, status int) bool {
	answer, ok := errors.AsType[*refusal](err)
	return ok && answer.status == status && (answer.kind != "" || status != http.StatusNotFound)
}

// statusTokenExpired is the specification's AuthenticationTimeoutResponse.
const statusTokenExpired = 419

func isTemporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// call makes a request that is safe to repeat, and repeats it after a failure that may pass.
func (c *restClient) call(ctx context.Context, method, address string, body, answer any) error {
	renewed, tries := false, 0
	try := func() error {
		tries++
		return c.callOnce(ctx, method, address, body, answer)
	}
	return retry.Policy{First: 40 * time.Millisecond, Max: LongestPause, Jitter: 0.5, RetryAfter: retryAfter}.Do(ctx, func() error {
		err := try()
		if !renewed && c.renewAfter(err) {
			renewed, err = true, try()
		}
		return err
	}, func(err error) bool { return errors.Is(err, fault.Unavailable) && !stall.Is(err) && tries < maxTries })
}

func retryAfter(err error) time.Duration {
	if answer, ok := errors.AsType[*refusal](err); ok {
		return min(answer.retryAfter, maxRetryAfter)
	}
	return 0
}

// renewAfter reports whether the error refused a token that can be replaced.
func (c *restClient) renewAfter(err error) bool {
	return (refused(err, http.StatusUnauthorized) || refused(err, statusTokenExpired)) && c.authenticator.renew()
}

// callOnce sends a POST at most once: net/http repeats one only if none of it was written.
func (c *restClient) callOnce(ctx context.Context, method, address string, body, answer any) (err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(payload))
	if err != nil {
		return fault.New(fault.Usage, "--catalog is not a valid address: %w", withoutURL(err))
	}
	request.Header = c.headers.Clone()
	if err := c.authenticator.authorize(request, payload); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), unreachable(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return cmp.Or(context.Cause(ctx), unreachable(err))
	case response.StatusCode >= http.StatusMultipleChoices:
		return c.explain(request, response, text)
	case answer != nil && json.Unmarshal(text, answer) != nil:
		return fault.New(fault.Unsupported, "%w", errForeignAnswer).WithHint("check --catalog")
	}
	return nil
}

func unreachable(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fault.New(fault.Denied, "cannot trust the catalog: %w", withoutURL(err)).WithHint("check --catalog, or name its authority in SSL_CERT_FILE")
	}
	return fault.New(fault.Unavailable, "cannot reach the catalog: %w", withoutURL(err)).WithHint("check that the server in --catalog is up")
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func (c *restClient) explain(request *http.Request, response *http.Response, text []byte) error {
	var body struct {
		Error struct{ Message, Type string }
		// Message is where AWS's gateways put theirs.
		Message string
	}
	_ = json.Unmarshal(text, &body) // Without a body that parses, the status has to do.
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	message := c.authenticator.hide(cmp.Or(body.Error.Message, body.Message), request)
	answer := &refusal{
		status: response.StatusCode, kind: body.Error.Type, retryAfter: time.Duration(seconds) * time.Second,
		message: fmt.Sprintf("%.400s", strings.Join(strings.Fields(message), " ")),
	}
	switch status := answer.status; {
	case isTemporary(status):
		return fault.New(fault.Unavailable, "%w", answer)
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == statusTokenExpired:
		return fault.New(fault.Denied, "%w", answer).WithHint("%s", c.authenticator.hint())
	case status == http.StatusNotAcceptable, status == http.StatusNotImplemented:
		return fault.New(fault.Unsupported, "%w", answer)
	case status < http.StatusBadRequest, status == http.StatusNotFound:
		return fault.New(fault.Usage, "%w", answer).WithHint("check --catalog and --warehouse")
	default:
		return fault.New(fault.Refused, "%w", answer)
	}
}
