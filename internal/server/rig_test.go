package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/syncs"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

const (
	testToken, testReadToken = "full-token", "reading-token"
	ordersStream             = `{"table": "shop.orders", "schema": "id long, name string"}`
)

// rig is a running server on a lake of its own.
type rig struct {
	*Server
	t      *testing.T
	folder string
	logged lockedBuffer
	// stop shuts the server down, and waits for that.
	stop func()
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

type setUp struct {
	Config
	engine  engine.Config
	yaml    string
	noToken bool
}

func start(t *testing.T, with setUp) *rig {
	t.Helper()
	r := &rig{t: t, folder: t.TempDir()}
	with.engine.Lake = filepath.Join(r.folder, "lake")
	client, err := engine.Open(with.engine)
	testkit.Check(t, err)
	t.Cleanup(func() { client.Close() })
	config := with.Config
	config.Client, config.Listen = client, "127.0.0.1:0"
	config.Log = slog.New(slog.NewJSONHandler(&r.logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if !with.noToken {
		config.Token, config.ReadToken = testToken, testReadToken
	}
	if with.yaml != "" {
		file, err := settings.ReadFile(r.write("lakeload.yaml", with.yaml))
		testkit.Check(t, err)
		config.Syncs, err = syncs.Parse(file)
		testkit.Check(t, err)
	}
	r.Server, err = Listen(t.Context(), config)
	testkit.Check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- r.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("the server ended with: %v", err)
		}
	})
	t.Cleanup(r.stop)
	return r
}

func (r *rig) write(name, content string) string {
	return testkit.WriteFile(r.t, r.folder, name, content)
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	text   string
}

func readReply(t *testing.T, response *http.Response, err error) reply {
	t.Helper()
	testkit.Check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Check(t, err)
	return reply{t, response.StatusCode, response.Header, string(text)}
}

// get returns the text of the JSON value at a path like "rows.read" or "streams.0.state".
func (r reply) get(path string) string {
	r.t.Helper()
	var value any
	decoder := json.NewDecoder(strings.NewReader(r.text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || r.header.Get("Content-Type") != "application/json" {
		r.t.Fatalf("the reply is not JSON: %d %s", r.status, r.text)
	}
	for key := range strings.SplitSeq(path, ".") {
		members, _ := value.(map[string]any)
		if items, isArray := value.([]any); isArray {
			members = map[string]any{"length": len(items)}
			for i, item := range items {
				members[fmt.Sprint(i)] = item
			}
		}
		value = members[key]
	}
	return fmt.Sprint(value)
}

// want checks the status, and then pairs of a path and its value.
func (r reply) want(status int, pairs ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d, want %d: %s", r.status, status, r.text)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if got := r.get(pair[0]); got != pair[1] {
			r.t.Fatalf("%s is %s, want %s: %s", pair[0], got, pair[1], r.text)
		}
	}
	return r
}

// call sends "METHOD PATH" with the full token, unless the pairs of headers say otherwise.
func (r *rig) call(line, body string, headers ...string) reply {
	r.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.URL()+path, strings.NewReader(body))
	testkit.Check(r.t, err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+testToken)
	for pair := range slices.Chunk(headers, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	return readReply(r.t, response, err)
}

// create returns the path of a new stream.
func (r *rig) create(options string) string {
	r.t.Helper()
	return r.call("POST /v1/streams", options).want(201).header.Get("Location")
}

// load takes CSV through a whole stream, and returns the reply to its commit.
func (r *rig) load(options, csv string) reply {
	r.t.Helper()
	stream := r.create(options)
	r.call("PUT "+stream+"/slots/0", csv).want(200)
	return r.call("POST "+stream+"/commit", "")
}

// upload is a PUT whose bytes the test sends by itself.
type upload struct {
	*net.TCPConn
	t *testing.T
}

func (r *rig) begin(path, framing string) upload {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.listener.Addr().String())
	testkit.Check(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	u := upload{conn.(*net.TCPConn), r.t}
	u.send("PUT " + path + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + testToken + "\r\n" + framing + "\r\n\r\n")
	return u
}

const chunked = "Transfer-Encoding: chunked"

func (u upload) send(text string) {
	u.t.Helper()
	_, err := io.WriteString(u, text)
	testkit.Check(u.t, err)
}

func (u upload) chunk(text string) { u.send(fmt.Sprintf("%x\r\n%s\r\n", len(text), text)) }

func (u upload) reply() reply {
	u.t.Helper()
	defer u.Close()
	testkit.Check(u.t, u.SetReadDeadline(time.Now().Add(time.Minute)))
	response, err := http.ReadResponse(bufio.NewReader(u), nil)
	return readReply(u.t, response, err)
}

// scan returns a table's rows, sorted, as lines of CSV.
func (r *rig) scan(table string) []string {
	r.t.Helper()
	return randomrows.Scan(r.t, r.client, table, "", randomrows.Joined(scalar.AppendText))
}

func (r *rig) wantRows(table string, want ...string) {
	r.t.Helper()
	if got := r.scan(table); !slices.Equal(got, want) {
		r.t.Fatalf("%s holds %q, want %q", table, got, want)
	}
}

// orders returns CSV rows, without a header.
func orders(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, "%d,the name of order number %d\n", id, id)
	}
	return text.String()
}
