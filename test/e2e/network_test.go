package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
)

// network is a proxy before each of a site's servers.
type network struct {
	databases []*proxy.TCP
	servers   []*proxy.HTTP
}

// proxied returns the site as reached through proxies, which pass everything until they are told otherwise.
func (s *site) proxied() (*site, *network) {
	far, n := *s, &network{}
	far.unproxied = s
	for _, address := range []*string{&far.s3.Endpoint, &far.config.State, &far.config.Catalog, &far.config.Target} {
		if strings.HasPrefix(*address, "postgres") {
			p := proxy.NewTCP(s.t, *address, nil)
			*address, n.databases = p.URL, append(n.databases, p)
		} else if *address != "" {
			p := proxy.NewHTTP(s.t, *address, nil)
			*address, n.servers = p.URL, append(n.servers, p)
		}
	}
	if strings.HasPrefix(far.config.Catalog, "http") {
		far.config.Catalog += "?s3.endpoint=" + url.QueryEscape(far.s3.Endpoint)
	}
	return &far, n
}

// calm ends the faults, and lets the requests that are still on their way arrive.
func (n *network) calm() {
	for _, p := range n.databases {
		p.SetRule(nil)
	}
	for _, p := range n.servers {
		p.SetPlan(nil)
		p.Settle()
	}
}

// gate holds requests back, so that a test can act while a process stands at a known step.
type gate struct {
	url     string
	reached chan struct{}
	open    func()
}

// newGate passes the first `free` requests that match, and holds the others until it is opened.
func (s *site) newGate(serverURL string, free int64, matches func(*http.Request) bool) *gate {
	server, err := url.Parse(serverURL)
	testkit.Check(s.t, err)
	onward := httputil.NewSingleHostReverseProxy(server)
	onward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	opened, seen := make(chan struct{}), new(atomic.Int64)
	g := &gate{reached: make(chan struct{}), open: sync.OnceFunc(func() { close(opened) })}
	reach := sync.OnceFunc(func() { close(g.reached) })
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		if matches(request) && seen.Add(1) > free {
			reach()
			<-opened
		}
		onward.ServeHTTP(w, request)
	}))
	s.t.Cleanup(func() { g.open(); front.Close() })
	g.url = front.URL
	return g
}

// await returns when the process stands at the gate.
func (g *gate) await(p *process) {
	p.t.Helper()
	select {
	case <-g.reached:
	case <-p.Ended:
		p.t.Fatalf("%q ended before the gate:\n%s", p.Args[1:], p.wait().text)
	}
}

// holdUploads starts a process, and returns when it has uploaded `free` files of a kind and is held at the next.
func (s *site) holdUploads(p *process, suffix string, free int64) *gate {
	s.t.Helper()
	g := s.newGate(s.s3.Endpoint, free, func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, suffix)
	})
	p.Env = append(p.Env, "AWS_ENDPOINT_URL="+g.url, "AWS_ENDPOINT_URL_S3="+g.url)
	g.await(p.start())
	return g
}

// isCommit matches a REST catalog's request to commit to a site's table.
func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/tables/orders")
}
