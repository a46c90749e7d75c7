// Package tlsconfig sets TLS up for servers that have a private authority, or ask for a client certificate.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/lakeload/lakeload/internal/fault"
)

// FromEnvironment reads the PEM files that PREFIX_CA_FILE, PREFIX_CERT_FILE and PREFIX_KEY_FILE name. An authority
// given there is trusted in place of the system's.
func FromEnvironment(prefix string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := os.Getenv(prefix + "_CA_FILE"); path != "" {
		authorities, err := os.ReadFile(path)
		if err != nil {
			return nil, fault.New(fault.Usage, "%s_CA_FILE cannot be read: %w", prefix, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fault.New(fault.Usage, "%s_CA_FILE names %s, which holds no certificate in PEM form", prefix, path)
		}
	}
	if certificate, key := os.Getenv(prefix+"_CERT_FILE"), os.Getenv(prefix+"_KEY_FILE"); certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fault.New(fault.Usage, "%[1]s_CERT_FILE and %[1]s_KEY_FILE must name a certificate and its key: %[2]w", prefix, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
