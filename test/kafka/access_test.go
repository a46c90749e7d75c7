package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestTLSWithAPrivateAuthorityAndSASL(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	lender.Close()
	authority, roots := filepath.Join(t.TempDir(), "ca.pem"), x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	testkit.Check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	b := newGuardedBroker(t, 1, []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.SASL(plain.Auth{User: "u", Pass: "hush-hush"}.AsMechanism())},
		kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "u", "hush-hush"), kfake.Superuser("SCRAM-SHA-256", "u", "hush-hush"), kfake.Superuser("SCRAM-SHA-512", "u", "hush-hush"))
	s, address := onLake(t, b), b.address
	s.address = address + "?tls=true&sasl=plain"
	s.refuses("set KAFKA_USERNAME")
	s.env = append(s.env, "KAFKA_USERNAME=u", "KAFKA_PASSWORD=hush-hush")
	s.refuses("KAFKA_CA_FILE")
	s.env = append(s.env, "KAFKA_CA_FILE="+authority)
	for id, mechanism := range []string{"plain", "scram-sha-256", "SCRAM-SHA-512"} {
		s.address = address + "?tls=true&sasl=" + mechanism
		s.putIDs(id, id+1)
		s.load(load.Committed)
	}
	s.wantIDs(3)
	s.wantNowhere("hush-hush")
	s.env = append(s.env, "KAFKA_PASSWORD=wrong")
	s.refuses("KAFKA_PASSWORD")
}

// wantNowhere looks through every file that the loads have left.
func (s *site) wantNowhere(secret string) {
	testkit.Check(s.t, filepath.WalkDir(s.folder, func(path string, _ os.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), secret) {
			s.t.Errorf("%s holds the secret", path)
		}
		return err
	}))
}

func TestAnUnusableBrokerIsAnError(t *testing.T) {
	t.Run("missing topic", func(t *testing.T) {
		t.Parallel()
		s := onLake(t, newGuardedBroker(t, 1, nil, kfake.AllowAutoTopicCreation()))
		s.address += "2"
		s.refuses("there is no such topic")
		if s.TopicInfo(topic+"2") != nil {
			t.Error("the load created the topic")
		}
	})
	t.Run("hangs up", func(t *testing.T) {
		s := newSite(t, 1)
		s.address = "kafka://" + listen(t, func(c net.Conn) { c.Close() }) + "/orders"
		s.refuses("closed the connection")
	})
	t.Run("silent", func(t *testing.T) {
		s := newSite(t, 1)
		s.address = "kafka://" + listen(t, func(c net.Conn) { t.Cleanup(func() { c.Close() }) }) + "/orders"
		s.refuses("no broker answered")
	})
	t.Run("one of two", func(t *testing.T) {
		s := newSite(t, 1)
		s.putIDs(0, 1)
		s.address = "kafka://" + listen(t, func(c net.Conn) { c.Close() }) + "," + s.ListenAddrs()[0] + "/orders"
		s.load(load.Committed)
	})
}

func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			serve(connection)
		}
	}()
	return listener.Addr().String()
}

func TestWrongUsage(t *testing.T) {
	s := newSite(t, 1)
	host := s.ListenAddrs()[0]
	for arguments, want := range map[string]string{
		"kafka://" + host:                             "names no topic",
		"kafka://u:hush@" + host + "/orders":          "takes no credentials",
		s.address + "?password=hush":                  "other than tls and sasl",
		s.address + "?sasl=gssapi":                    "sasl=plain",
		s.address + " a.csv":                          "only one of its load",
		s.address + " --format csv":                   "json, avro or raw",
		s.address + " --format avro":                  "--registry",
		s.address + " --registry u:hush@" + host:      "--registry takes",
		s.address + " --from yesterday":               "--from takes",
		s.address + " --from latest --mode overwrite": "whole source",
		s.address + " --on-gap ignore":                "fail or skip",
		s.address + " --no-header":                    "is for files, and not for topics",
		"a.csv --meta-columns":                        "is for topics",
	} {
		running := s.start(append([]string{"load", "--table", table, "--json"}, strings.Fields(arguments)...)...)
		failure := running.report().Error
		if failure == nil || failure.Code != fault.Usage || !strings.Contains(failure.Error(), want) || strings.Contains(running.Out.String(), "hush") {
			t.Errorf("%s: got %v", arguments, failure)
		}
	}
}
