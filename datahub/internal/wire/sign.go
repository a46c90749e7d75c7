// Package wire holds DataHub's formats, for the client and the test server: signatures, frames, compression, and the
// JSON, protobuf and batch forms of records. Its decoders trust no length that they read.
package wire

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// The headers of the protocol.
const (
	HeaderVersion   = "x-datahub-client-version"
	HeaderToken     = "x-datahub-security-token"
	HeaderAction    = "x-datahub-request-action"
	HeaderRawSize   = "x-datahub-content-raw-size"
	HeaderRequestID = "x-datahub-request-id"
)

// The content types of the three forms of records.
const (
	ContentJSON     = "application/json"
	ContentProtobuf = "application/x-protobuf"
	ContentBatch    = "application/x-binary"
)

// The service's limits.
const (
	MaxBody    = 4 << 20
	MaxString  = 2 << 20
	MaxRecords = 10_000
	MaxRead    = 1000
)

// Authorization returns the value of that header. resource is the path with its sorted query, if it has one.
func Authorization(id, secret, method, resource string, header http.Header) string {
	var names []string
	for name := range header {
		if name = strings.ToLower(name); strings.HasPrefix(name, "x-datahub-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	lines := []string{method, header.Get("Content-Type"), header.Get("Date")}
	for _, name := range names {
		lines = append(lines, name+":"+header.Get(name))
	}
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(strings.Join(append(lines, resource), "\n")))
	return "DATAHUB " + id + ":" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
