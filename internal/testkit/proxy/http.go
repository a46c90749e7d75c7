// Package proxy stands between a client and a server that a test started, and makes the network fail.
package proxy

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Fault is what happens to one HTTP request.
type Fault int

// The faults.
const (
	None        Fault = iota
	DropRequest       // the connection closes, and the server sees nothing
	Refuse            // 503, and the server sees nothing
	DropReply         // the server applies the request, and the connection closes
	CutReply          // the server applies the request, and the reply ends halfway through its body
	FailApplied       // the server applies the request, and the client gets 503
	Repeat            // the server gets the request twice, and the client the second reply
	Delay             // the request and the reply each wait a little
	Late              // the connection closes, and the server gets the request a little later
	Forbid            // 403, which no client tries again, and the server sees nothing
)

const pause = 50 * time.Millisecond

// Plan chooses the fault for a request. Its calls never overlap.
type Plan func(*http.Request) Fault

// Random gives a share of the requests one of the faults, or if none is named one of all but Forbid.
func Random(seed uint64, share float64, faults ...Fault) Plan {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(*http.Request) Fault {
		switch {
		case random.Float64() >= share:
			return None
		case len(faults) == 0:
			return 1 + Fault(random.IntN(int(Late)))
		default:
			return faults[random.IntN(len(faults))]
		}
	}
}

// Once gives the first request that matches a fault.
func Once(fault Fault, matches func(*http.Request) bool) Plan {
	done := false
	return func(request *http.Request) Fault {
		if done || !matches(request) {
			return None
		}
		done = true
		return fault
	}
}

// HTTP is a proxy that leaves the Host header alone, so that signed requests stay valid.
type HTTP struct {
	// URL stands in for the server's http://HOST:PORT.
	URL string
	// Requests and Faults count what it has seen and done.
	Requests, Faults atomic.Int64

	host      string
	transport *http.Transport
	pending   sync.WaitGroup
	planning  sync.Mutex
	plan      Plan
}

// NewHTTP runs a proxy until the test ends. A nil plan makes no faults.
func NewHTTP(t testing.TB, serverURL string, plan Plan) *HTTP {
	t.Helper()
	target, err := url.Parse(serverURL)
	if err != nil {
		t.Fatal(err)
	}
	p := &HTTP{host: target.Host, plan: plan, transport: &http.Transport{DisableCompression: true}}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	p.URL = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		p.Settle()
		p.transport.CloseIdleConnections()
	})
	return p
}

// SetPlan replaces the plan.
func (p *HTTP) SetPlan(plan Plan) {
	p.planning.Lock()
	defer p.planning.Unlock()
	p.plan = plan
}

// Settle waits until the server has answered every request that was planned, even a Late one or one whose client has left.
func (p *HTTP) Settle() {
	// The lock keeps further requests from being counted during the wait.
	p.planning.Lock()
	defer p.planning.Unlock()
	p.pending.Wait()
}

// choose counts the request as pending.
func (p *HTTP) choose(request *http.Request) (fault Fault) {
	p.planning.Lock()
	defer p.planning.Unlock()
	p.pending.Add(1)
	if p.Requests.Add(1); p.plan != nil {
		fault = p.plan(request)
	}
	if fault != None {
		p.Faults.Add(1)
	}
	return fault
}

func (p *HTTP) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	fault := p.choose(request)
	defer p.pending.Done()
	switch fault {
	case DropRequest:
		panic(http.ErrAbortHandler)
	case Refuse:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case Forbid:
		w.WriteHeader(http.StatusForbidden)
		return
	case Late:
		p.pending.Go(func() { time.Sleep(pause); p.forward(request, body) })
		panic(http.ErrAbortHandler)
	case Repeat:
		p.forward(request, body)
	case Delay:
		time.Sleep(pause)
	}
	relay(w, p.forward(request, body), fault)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// forward returns nil if the server gave no whole reply.
func (p *HTTP) forward(request *http.Request, body []byte) *reply {
	onward, err := http.NewRequest(request.Method, "http://"+p.host+request.RequestURI, bytes.NewReader(body))
	if err != nil {
		return nil
	}
	onward.Host, onward.Header = request.Host, request.Header.Clone()
	response, err := p.transport.RoundTrip(onward)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return nil
	}
	return &reply{response.StatusCode, response.Header, content}
}

func relay(w http.ResponseWriter, r *reply, fault Fault) {
	switch {
	case r == nil, fault == DropReply:
		panic(http.ErrAbortHandler)
	case fault == FailApplied:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case fault == Delay:
		time.Sleep(pause)
	}
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	if fault == CutReply {
		_, _ = w.Write(r.body[:len(r.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(r.body) // The client may have left.
}
