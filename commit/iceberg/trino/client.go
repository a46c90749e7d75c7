// Package trino runs the join of an UPSERT on a Trino cluster: the client protocol, and the SQL.
//
// It is given the names of scratch tables, and changes no others. Only counts and file names come back, never rows.
package trino

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/stall"
)

const (
	// longestSilence bounds one poll, which Trino answers within a second or two however long the query runs.
	longestSilence = time.Minute
	cancelTimeout  = 10 * time.Second
	maxPageBytes   = 64 << 20
	// A running query is worth more patience than one that has not started.
	submitTries, pollTries = 4, 20
)

// Client runs queries on one cluster.
type Client struct {
	address
	http                  *http.Client
	authorization, secret string
	// source tags the queries, in Trino's own lists too.
	source string
	// session is a session property as NAME=VALUE, or empty.
	session string
}

// NewClient does no I/O. The stream id may be empty.
func NewClient(engine, streamID string) (c *Client, err error) {
	c = &Client{source: strings.TrimSuffix("lakeload-"+streamID, "-")}
	if c.address, err = parseAddress(engine); err != nil {
		return nil, err
	}
	if c.authorization, c.secret, err = c.authHeader(); err != nil {
		return nil, err
	}
	c.http = stall.Client(longestSilence)
	return c, nil
}

// Close frees the connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// row is a row of a result, as JSON values.
type row []json.RawMessage

// scan decodes the first values. A NULL leaves its variable alone.
func (r row) scan(into ...any) error {
	for i, variable := range into {
		if i >= len(r) || json.Unmarshal(r[i], variable) != nil {
			return fault.New(fault.Internal, "Trino's answer does not have the columns that were asked for")
		}
	}
	return nil
}

// page is one answer of the protocol.
type page struct {
	ID      string
	NextURI string
	Data    []row
	Stats   queryStats
	Error   *queryError
}

type queryStats struct {
	Queued                       bool
	TotalSplits, CompletedSplits int
	ProcessedRows                int64
}

// queryError is Trino's account of a failed query.
type queryError struct {
	Message, ErrorName string
}

func (e *queryError) Error() string { return e.ErrorName + ": " + e.Message }

// query runs a statement to its end, or stops it. watch may be nil.
func (c *Client) query(ctx context.Context, sql string, watch func(id string, stats queryStats)) (result []row, err error) {
	// Trino starts a query at its first poll, so a repeated POST cannot run it twice.
	current, err := c.fetch(ctx, http.MethodPost, "/v1/statement", sql, submitTries)
	for err == nil {
		if current.Error != nil {
			return nil, c.failure(current)
		}
		if result = append(result, current.Data...); current.NextURI == "" {
			return result, nil
		}
		if watch != nil {
			watch(current.ID, current.Stats)
		}
		// Only the path is followed: the host may be one that a proxy hides, and must not get the secret if it is another.
		next, parseErr := url.Parse(current.NextURI)
		if parseErr != nil || !strings.HasPrefix(next.EscapedPath(), "/") {
			return nil, c.notTrino()
		}
		if current, err = c.fetch(ctx, http.MethodGet, next.RequestURI(), "", pollTries); err != nil {
			c.stop(ctx, next.RequestURI())
		}
	}
	return nil, err
}

// stop cancels a query, also after ctx has ended. Trino itself ends one that nobody polls, after five minutes.
func (c *Client) stop(ctx context.Context, path string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	_, _ = c.send(ctx, http.MethodDelete, path, "")
}

// StopQueries cancels the queries of this client's stream that name any of some tables.
func (c *Client) StopQueries(ctx context.Context, tables []catalog.Name) error {
	const mark = "/* looking for abandoned queries */"
	names := make([]string, len(tables))
	for i, name := range tables {
		names[i] = fmt.Sprintf("strpos(query, %s) > 0", literal(name.Table))
	}
	found, err := c.query(ctx, fmt.Sprintf(`SELECT query_id FROM system.runtime.queries
WHERE source = %s AND state NOT IN ('FINISHED', 'FAILED') AND strpos(query, %s) = 0 AND (%s)`,
		literal(c.source), literal(mark), strings.Join(names, " OR ")), nil)
	for _, r := range found {
		var id string
		if err := r.scan(&id); err != nil {
			return err
		}
		c.stop(ctx, "/v1/query/"+url.PathEscape(id))
	}
	return err
}

func (c *Client) failure(failed page) error {
	failed.Error.Message = c.hide(failed.Error.Message)
	code := fault.Refused
	switch failed.Error.ErrorName {
	case "PERMISSION_DENIED":
		code = fault.Denied
	case "SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "QUERY_QUEUE_FULL":
		code = fault.Unavailable
	}
	return fault.New(code, "Trino query %s failed: %w", failed.ID, failed.Error)
}

func (c *Client) hide(text string) string {
	if c.secret == "" {
		return text
	}
	_, encoded, _ := strings.Cut(c.authorization, " ")
	return strings.NewReplacer(encoded, "…", c.secret, "…").Replace(text)
}

// errForgotten is the answer of a coordinator that has restarted, to a poll.
var errForgotten = errors.New("no longer knows the query")

func (c *Client) fetch(ctx context.Context, method, path, body string, tries uint) (answer page, err error) {
	err = retry.Policy{First: 80 * time.Millisecond, Max: catalog.LongestPause, Jitter: 0.5, Tries: tries}.Do(ctx, func() error {
		text, err := c.send(ctx, method, path, body)
		if err == nil && (json.Unmarshal(text, &answer) != nil || answer.ID == "") {
			return c.notTrino()
		}
		return err
	}, func(err error) bool {
		return errors.Is(err, fault.Unavailable) && !errors.Is(err, errForgotten) && !stall.Is(err)
	})
	return answer, err
}

func (c *Client) send(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.origin()+path, strings.NewReader(body))
	if err != nil {
		return nil, c.notTrino()
	}
	request.Header = http.Header{
		"User-Agent": {"lakeload"}, "Content-Type": {"text/plain; charset=utf-8"},
		"X-Trino-User": {c.user}, "X-Trino-Source": {c.source}, "X-Trino-Time-Zone": {"UTC"},
	}
	if c.session != "" {
		request.Header.Set("X-Trino-Session", c.session)
	}
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), c.unreachable(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), c.unreachable(err))
	}
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return text, nil
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return nil, fault.New(fault.Denied, "Trino at %s refused user %q: %s %.200s", c.host, c.user, response.Status, oneLine(c.hide(string(text)))).
			WithHint("check %s or %s, which need ?tls=true in --engine", passwordVariable, tokenVariable)
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return nil, fault.New(fault.Unavailable, "Trino at %s answered %s", c.host, response.Status)
	case method == http.MethodGet && (status == http.StatusNotFound || status == http.StatusGone):
		return nil, fault.New(fault.Unavailable, "Trino at %s %w", c.host, errForgotten)
	default:
		return nil, c.notTrino()
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (c *Client) notTrino() error {
	return fault.New(fault.Usage, "the server at %s does not answer as Trino does", c.host).WithHint("check the port in --engine, and whether it needs ?tls=true")
}

func (c *Client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fault.New(fault.Denied, "cannot trust Trino at %s: %w", c.host, err).WithHint("check --engine, or name its authority in SSL_CERT_FILE")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return c.notTrino()
	}
	return fault.New(fault.Unavailable, "cannot reach Trino at %s: %w", c.host, err).WithHint("check --engine, and that the coordinator is up")
}
