// Package datahubtest is a DataHub server in memory, for tests and for trying things out.
//
// It checks signatures, enforces the service's rules and limits, and can be told to fail. Where the service's behaviour
// is not known it takes the reading that is hardest on a client: it gives no cursor for the sequence after the last,
// assigns a shard to a consumer before its parents are read, and does not convert between batches and single records.
package datahubtest

import (
	"cmp"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// Config configures a [Server]. The zero value is ready to use.
type Config struct {
	// Address is where to listen. The default is a free port of 127.0.0.1.
	Address string
	// Credentials are the only ones accepted. The default is "test" for both the id and the key.
	Credentials datahub.Credentials
	// Latency delays each request.
	Latency time.Duration
	// Throttle enforces each shard's quota of 2,000 writes and 5 MiB a second.
	Throttle bool
}

// Server is a running server. It is safe for concurrent use.
type Server struct {
	config   Config
	listener net.Listener
	http     *http.Server
	client   *datahub.Client

	mu        sync.Mutex
	projects  map[string]*project
	intercept func(Request) Fault
	ahead     time.Duration
	lastID    int64
}

// Start starts a server, which must be closed.
func Start(config Config) (*Server, error) {
	config.Credentials = cmp.Or(config.Credentials, datahub.Credentials{AccessID: "test", AccessKey: "test"})
	listener, err := net.Listen("tcp", cmp.Or(config.Address, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, listener: listener, projects: map[string]*project{}}
	if s.client, err = datahub.NewClient(s.ClientConfig()); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // It returns once the server is closed.
	return s, nil
}

// URL returns the server's endpoint.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// ClientConfig returns the configuration of a client for this server, with short pauses between retries.
func (s *Server) ClientConfig() datahub.Config {
	return datahub.Config{
		Endpoint: s.URL(), Credentials: s.config.Credentials,
		Retry: datahub.Retry{MinDelay: time.Millisecond, MaxDelay: 50 * time.Millisecond},
	}
}

// Client returns a client for this server.
func (s *Server) Client() *datahub.Client { return s.client }

// Close stops the server.
func (s *Server) Close() error {
	s.client.CloseIdleConnections()
	return s.http.Close()
}

// Advance moves the server's clock, which stamps records, expires them, and lets a shard be split or merged once it is
// five seconds old. A negative duration starts a test in the past. Signatures and heartbeats go by the real time.
func (s *Server) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ahead += d
}

func (s *Server) now() time.Time { return time.Now().Add(s.ahead) }

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// refusal is an error as the service reports it.
type refusal struct{ ErrorCode, ErrorMessage string }

func (r *refusal) Error() string { return r.ErrorCode + ": " + r.ErrorMessage }

func refuse(code, format string, args ...any) *refusal {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse("InvalidParameter", format, args...) }

func (r *refusal) status() int {
	switch code := r.ErrorCode; {
	case code == "Unauthorized", code == "NoPermission":
		return http.StatusForbidden
	case strings.HasPrefix(code, "NoSuch"), code == "ResourceNotFound":
		return http.StatusNotFound
	case code == "InternalServerError":
		return http.StatusInternalServerError
	default:
		return http.StatusBadRequest
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	w.Header().Set(wire.HeaderRequestID, fmt.Sprintf("%016x", s.nextID()))
	intercept := s.intercept
	s.mu.Unlock()
	var response any
	c, err := s.receive(r)
	if err == nil && intercept != nil {
		c.fault = intercept(c.Request)
	}
	select {
	case <-time.After(s.config.Latency + c.fault.Delay):
	case <-r.Context().Done():
		return
	}
	if err == nil && c.fault.Code != "" && c.fault.Records == nil {
		err = refuse(c.fault.Code, "an injected fault")
	}
	if err == nil {
		response, err = s.apply(c)
	}
	if c.fault.LoseResponse {
		panic(http.ErrAbortHandler)
	}
	respond(w, r, c, response, err)
}

func (s *Server) apply(c *call) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.now = s.now()
	return s.route(c)
}

// receive authenticates and parses a request.
func (s *Server) receive(r *http.Request) (*call, error) {
	c := &call{Request: Request{Method: r.Method, Path: r.URL.Path}, form: r.Header.Get("Content-Type"), filter: r.URL.Query().Get("filter")}
	err := s.authenticate(r)
	if err != nil {
		return c, err
	}
	if c.body, err = io.ReadAll(io.LimitReader(r.Body, wire.MaxBody+1)); err != nil {
		return c, err
	}
	if codec := r.Header.Get("Content-Encoding"); codec != "" && len(c.body) > 0 && len(c.body) <= wire.MaxBody {
		size, _ := strconv.Atoi(r.Header.Get(wire.HeaderRawSize)) // Decompress refuses a wrong size.
		if c.body, err = wire.Decompress(codec, c.body, size); err != nil {
			return c, err
		}
	}
	if len(c.body) > wire.MaxBody {
		return c, invalid("the body is larger than 4 MiB")
	}
	if c.form == wire.ContentJSON && len(c.body) > 0 {
		err = json.Unmarshal(c.body, &c.arguments)
	}
	c.Action = strings.ToLower(cmp.Or(r.Header.Get(wire.HeaderAction), c.arguments.Action))
	return c, err
}

func (s *Server) authenticate(r *http.Request) error {
	if date, err := http.ParseTime(r.Header.Get("Date")); err != nil || time.Since(date).Abs() > 15*time.Minute {
		return refuse("Unauthorized", "the Date header is missing or wrong")
	}
	// Clients differ in whether they sign a query's empty value with its equals sign.
	resources := []string{r.URL.Path}
	if query := r.URL.Query().Encode(); query != "" {
		resources = []string{r.URL.Path + "?" + query, r.URL.Path + "?" + strings.TrimSuffix(strings.ReplaceAll(query, "=&", "&"), "=")}
	}
	credentials := s.config.Credentials
	for _, resource := range resources {
		expected := wire.Authorization(credentials.AccessID, credentials.AccessKey, r.Method, resource, r.Header)
		if hmac.Equal([]byte(expected), []byte(r.Header.Get("Authorization"))) && r.Header.Get(wire.HeaderToken) == credentials.SecurityToken {
			return nil
		}
	}
	return refuse("Unauthorized", "the signature or the credentials are wrong")
}

func respond(w http.ResponseWriter, r *http.Request, c *call, response any, err error) {
	status := cmp.Or(c.status, http.StatusOK)
	if err != nil {
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			refused = refuse("InvalidParameter", "%v", err)
		}
		status, response = refused.status(), refused
	}
	body, binary := response.([]byte)
	w.Header().Set("Content-Type", c.form)
	if !binary {
		w.Header().Set("Content-Type", wire.ContentJSON)
		if response != nil {
			body, _ = json.Marshal(response) // Responses hold only strings, numbers, and lists and maps of them.
		}
	}
	if c.fault.Damage && err == nil && len(body) > 0 {
		body[len(body)-1] ^= 1
	}
	codec := r.Header.Get("Accept-Encoding")
	if packed, ok := wire.Compress(codec, body); ok {
		w.Header().Set("Content-Encoding", codec)
		w.Header().Set(wire.HeaderRawSize, strconv.Itoa(len(body)))
		body = packed
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // The client is gone.
}
