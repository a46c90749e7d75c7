//go:build unix

package compat

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// Checkpoints, labels and streams hold their servers' addresses, so these can never change. No other test uses ports this low.
const (
	postgresAddress = "127.0.0.1:7461"
	kafkaAddress    = "127.0.0.1:7462"
	dataHubAddress  = "127.0.0.1:7463"
	kafkaTopic      = "clicks"
)

// listen waits while another run of this test has the address.
func listen(t *testing.T, address string) net.Listener {
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			t.Cleanup(func() { listener.Close() })
			return listener
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// startPostgres returns the URL of an empty database.
func startPostgres(t *testing.T) string {
	admin, err := pgx.Connect(t.Context(), services.Postgres(t))
	testkit.Check(t, err)
	defer admin.Close(t.Context())
	for _, statement := range []string{"DROP DATABASE IF EXISTS fixture WITH (FORCE)", "CREATE DATABASE fixture"} {
		_, err = admin.Exec(t.Context(), statement)
		testkit.Check(t, err)
	}
	server, listener := admin.PgConn().Conn().RemoteAddr().String(), listen(t, postgresAddress)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client, server)
		}
	}()
	return "postgres://test:" + services.PostgresPassword + "@" + postgresAddress + "/fixture?sslmode=disable"
}

// forward ends both connections when either fails, which is all that it can do about it.
func forward(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// startKafka returns the command `produce PARTITION VALUE...`. The broker draws a new id for its topic at each start,
// which would show the topic as made again. So only while a fixture is written does it speak a version that has ids.
func startKafka(t *testing.T, withTopicIDs bool) func(*testscript.TestScript, bool, []string) {
	options := []kfake.Opt{
		kfake.NumBrokers(1), kfake.SeedTopics(2, kafkaTopic),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return listen(t, kafkaAddress), nil }),
	}
	if !withTopicIDs {
		options = append(options, kfake.MaxVersions(kversion.V2_7_0()))
	}
	cluster, err := kfake.NewCluster(options...)
	testkit.Check(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(kafkaAddress), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testkit.Check(t, err)
	t.Cleanup(client.Close)
	return func(ts *testscript.TestScript, _ bool, args []string) {
		for _, value := range args[1:] {
			record := &kgo.Record{Topic: kafkaTopic, Partition: int32(args[0][0] - '0'), Value: []byte(value)}
			ts.Check(client.ProduceSync(context.Background(), record).FirstErr())
		}
	}
}

var createTime = regexp.MustCompile(`"CreateTime":\d{10}`)

// startDataHub runs a server whose topics were all made at one time, since a checkpoint knows its topic by that.
func startDataHub(t *testing.T) {
	server, err := datahubtest.Start(datahubtest.Config{})
	testkit.Check(t, err)
	t.Cleanup(func() { server.Close() })
	address, err := url.Parse(server.URL())
	testkit.Check(t, err)
	front := httputil.NewSingleHostReverseProxy(address)
	front.ModifyResponse = func(reply *http.Response) error {
		defer reply.Body.Close()
		content, err := io.ReadAll(reply.Body)
		reply.Body = io.NopCloser(bytes.NewReader(createTime.ReplaceAll(content, []byte(`"CreateTime":1577836800`))))
		return err
	}
	served := &http.Server{Handler: front}
	t.Cleanup(func() { served.Close() })
	listener := listen(t, dataHubAddress)
	go func() { _ = served.Serve(listener) }() // It ends with the test.
}
