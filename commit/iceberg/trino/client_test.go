package trino

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
)

// These tests use a double for what the cluster in test/trino lacks: TLS, sign-in and a failing gateway.

const secret = "s3cret"

func wantFault(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), secret) {
		t.Errorf("got error %v, want a %s one with %q and no secret", err, code, text)
	}
}

func signInWith(t *testing.T, password, token string) {
	t.Setenv(passwordVariable, password)
	t.Setenv(tokenVariable, token)
}

func TestAddresses(t *testing.T) {
	signInWith(t, "", "")
	for text, want := range map[string]address{
		"trino://etl@host/lake":                    {"etl", "host:8080", "lake", false},
		"trino://etl%40corp@host/lake?tls=true":    {"etl@corp", "host:443", "lake", true},
		"trino://etl@[::1]:9/my%20lake/?tls=false": {"etl", "[::1]:9", "my lake", false},
	} {
		if got, err := parseAddress(text); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"trino://etl:s3cret@host/lake":                 "may not hold a password",
		"trino://etl%3As3cret@host/lake":               "may not hold a password",
		"trino://etl@host/lake?password=s3cret":        "no parameter but",
		"trino://etl@host/lake?tls=true&access=s3cret": "no parameter but",
		"trino://etl:s3cret/x@host/lake":               "not the address",
		"trino://etl:1#s3cret@host/lake":               "not the address",
		"https://etl:s3cret@host/lake":                 "not the address",
		"trino://host/lake":                            "names no user",
		"trino://etl@host":                             "one catalog",
		"trino://etl@host/lake/shop":                   "one catalog",
	} {
		_, err := NewClient(text, "")
		wantFault(t, err, fault.Usage, want)
	}
	signInWith(t, secret, "")
	_, err := NewClient("trino://etl@host/lake", "")
	wantFault(t, err, fault.Usage, "never sent without TLS")
	signInWith(t, secret, secret)
	_, err = NewClient("trino://etl@host/lake?tls=true", "")
	wantFault(t, err, fault.Usage, "both")
}

// double is a server on HTTPS, and a client that trusts it.
type double struct {
	*Client
	server   *httptest.Server
	mu       sync.Mutex
	requests []string
}

func newDouble(t *testing.T, answer func(n int, w http.ResponseWriter, r *http.Request)) *double {
	d := &double{}
	d.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.requests = append(d.requests, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization")))
		answer(len(d.requests), w, r)
	}))
	d.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	d.server.StartTLS()
	t.Cleanup(d.server.Close)
	d.Client = d.untrusting(t)
	d.http.Transport = d.server.Client().Transport
	return d
}

func (d *double) untrusting(t *testing.T) *Client {
	client, err := NewClient("trino://etl@"+d.server.Listener.Addr().String()+"/lake?tls=true", "")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func (d *double) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Equal(d.requests, want) {
		t.Errorf("got the requests %q, want %q", d.requests, want)
	}
}

// queued names the coordinator as it knows itself, behind a gateway.
const queued = `{"id": "q", "nextUri": "http://127.0.0.1:0/next"}`

func TestSignsInOverTLSAndOutlastsABusyGateway(t *testing.T) {
	for header, secrets := range map[string][2]string{"Basic ZXRsOnMzY3JldA==": {secret, ""}, "Bearer s3cret": {"", secret + "\n"}} {
		signInWith(t, secrets[0], secrets[1])
		d := newDouble(t, func(n int, w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader([]int{503, 200, 502, 200}[n-1])
			fmt.Fprint(w, []string{"", queued, "", `{"id": "q", "data": [[1]]}`}[n-1])
		})
		if err := d.CheckCatalog(t.Context()); err != nil {
			t.Error(err)
		}
		d.wantRequests(t, "POST /v1/statement "+header, "POST /v1/statement "+header, "GET /next "+header, "GET /next "+header)
	}
}

func TestNoNextURILeadsToAnotherHost(t *testing.T) {
	signInWith(t, "", secret)
	for next, followed := range map[string]bool{"https://other/next": true, "//other/next": true, "/@other/next": true, "@other/next": false, "%2F@other/next": false} {
		d := newDouble(t, func(n int, w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"id": "q", "nextUri": %q}`, []string{next, ""}[n-1])
		})
		// The transport asks this before it dials, so a stray request goes nowhere.
		d.http.Transport.(*http.Transport).Proxy = func(r *http.Request) (*url.URL, error) {
			if r.URL.Host != d.host {
				t.Fatalf("the nextUri %s led to %s", next, r.URL.Host)
			}
			return nil, nil
		}
		if _, err := d.query(t.Context(), "SELECT 1", nil); (err == nil) != followed {
			t.Errorf("the nextUri %s: got %v", next, err)
		}
	}
}

func TestAnEchoedPasswordIsHiddenInEitherForm(t *testing.T) {
	signInWith(t, secret, "")
	d := newDouble(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, "bad [%s] [%s]", strings.TrimPrefix(r.Header.Get("Authorization"), "Basic "), secret)
	})
	wantFault(t, d.CheckCatalog(t.Context()), fault.Denied, "bad […] […]")
}

func TestFailuresAreExplained(t *testing.T) {
	signInWith(t, "", secret)
	for _, c := range []struct {
		status int
		body   string
		code   fault.Code
		want   string
	}{
		{401, "Bad token " + secret, fault.Denied, `refused user "etl"`},
		{200, "<html>", fault.Usage, "does not answer as Trino does"},
		{404, "", fault.Usage, "does not answer as Trino does"},
		{200, `{"id": "q", "error": {"errorName": "EXCEEDED_TIME_LIMIT", "message": "s3cret slow"}}`, fault.Refused, "query q failed: EXCEEDED_TIME_LIMIT: … slow"},
	} {
		d := newDouble(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		wantFault(t, d.CheckCatalog(t.Context()), c.code, c.want)
	}
	d := newDouble(t, func(int, http.ResponseWriter, *http.Request) {})
	wantFault(t, d.untrusting(t).CheckCatalog(t.Context()), fault.Denied, "cannot trust Trino")
	d.wantRequests(t)
	d.server.Close()
	wantFault(t, d.CheckCatalog(t.Context()), fault.Unavailable, "cannot reach Trino")
}

func TestAQueryIsStoppedWhenItsContextEnds(t *testing.T) {
	signInWith(t, "", "")
	d := newDouble(t, func(_ int, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, queued) })
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := d.query(ctx, "SELECT 1", func(string, queryStats) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	d.wantRequests(t, "POST /v1/statement", "DELETE /next")
}

func TestLongListsAreSplit(t *testing.T) {
	values := slices.Repeat([]string{strings.Repeat("x", 99) + "'"}, 10_000)
	parts := slices.Collect(lists(values))
	if whole := strings.Join(parts, ", "); len(parts) != 3 || whole != strings.Join(slices.Repeat([]string{"'" + values[0] + "''"}, len(values)), ", ") {
		t.Errorf("got %d lists of %d bytes", len(parts), len(whole))
	}
}
