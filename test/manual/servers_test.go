//go:build unix

package manual

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// servers are those that one page names, each started when it is first met.
type servers struct {
	t   *testing.T
	env []string
	// listen is for the server that the page itself starts.
	listen    string
	broker    string
	databases map[string]string
}

func newServers(t *testing.T) *servers {
	listen := services.FreeAddress()
	return &servers{t: t, listen: listen, databases: map[string]string{}, env: []string{"AWS_EC2_METADATA_DISABLED=true", "LAKELOAD_LISTEN=" + listen}}
}

var (
	ownServer = regexp.MustCompile(`127\.0\.0\.1:842[01]`)
	database  = regexp.MustCompile(`postgres://(?:\S+@)?db(?::5432)?/(\w+)`)
	address   = regexp.MustCompile(`(\w+)://(?:[^/\s]*@)?([^/:\s'"]*)`)
)

// localise leads the addresses in an example to the test's servers, and ends the test if one would lead anywhere else.
func (s *servers) localise(code string) string {
	code = ownServer.ReplaceAllString(code, s.listen)
	code = database.ReplaceAllStringFunc(code, func(url string) string { return s.database(database.FindStringSubmatch(url)[1]) })
	if strings.Contains(code, "broker:9092") {
		code = strings.ReplaceAll(code, "broker:9092", s.kafka())
	}
	if strings.Contains(code, "psql ") {
		services.Need(s.t, "psql")
	}
	if strings.Contains(code, "${ALERT_URL}") {
		webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.t.Error("a sync failed") }))
		s.t.Cleanup(webhook.Close)
		s.env = append(s.env, "ALERT_URL="+webhook.URL)
	}
	for _, match := range address.FindAllStringSubmatch(code, -1) {
		switch scheme, host := match[1], match[2]; {
		case scheme == "s3":
			s.env = append(s.env, services.S3Bucket(s.t, host).Env()...)
		case host != "" && host != "127.0.0.1":
			s.t.Fatalf("the test has no server for %s://%s: use an address that it knows, or add an exception", scheme, host)
		}
	}
	return code
}

func (s *servers) database(name string) string {
	switch {
	case s.databases[name] != "":
	case strings.HasSuffix(s.t.Name(), "/mirror"):
		s.databases[name] = services.PrivatePostgres(s.t, services.Logical...).Database(s.t)
	default:
		s.databases[name] = services.Postgres(s.t)
	}
	return s.databases[name]
}

// kafka returns the address of a broker whose topics have one message each.
func (s *servers) kafka() string {
	if s.broker != "" {
		return s.broker
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "clicks", "orders", "shop.public.customers"))
	testkit.Check(s.t, err)
	s.t.Cleanup(cluster.Close)
	s.broker = cluster.ListenAddrs()[0]
	client, err := kgo.NewClient(kgo.SeedBrokers(s.broker))
	testkit.Check(s.t, err)
	defer client.Close()
	testkit.Check(s.t, client.ProduceSync(s.t.Context(),
		&kgo.Record{Topic: "clicks", Value: []byte(`{"user_id":9,"page":"/"}`)},
		&kgo.Record{Topic: "orders", Value: []byte(`{"order_id":1001,"item":"Wing nut"}`)},
		&kgo.Record{Topic: "shop.public.customers", Value: []byte(`{"before":null,"after":{"id":7,"country":"DE"},"source":{},"op":"c"}`)},
	).FirstErr())
	return s.broker
}
