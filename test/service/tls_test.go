//go:build unix

package service

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestALoadOverTLS(t *testing.T) {
	t.Parallel()
	// This server only lends its certificate for loopback, and a client that trusts it.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	testkit.Check(t, err)
	folder := t.TempDir()
	testkit.WriteFile(t, folder, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	testkit.WriteFile(t, folder, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	s := serve(t, folder, "serve", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	s.client = lender.Client()
	stream := "/v1/streams/" + s.call("POST", "/v1/streams", `{"table": "shop.orders", "schema": "id long"}`).StreamID
	s.call("PUT", stream+"/slots/0", "id\n1\n2\n")
	if got := s.call("POST", stream+"/commit", "").Rows.Inserted; got != 2 || !strings.HasPrefix(s.url, "https://") {
		t.Errorf("%d rows were inserted through %s", got, s.url)
	}
	s.url = strings.Replace(s.url, "https", "http", 1)
	if status, _, _ := s.try("GET", stream, nil); status == http.StatusOK {
		t.Error("a request without TLS was answered")
	}
	s.stop()
}
