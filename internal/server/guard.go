package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// guard decides who may ask for what. It holds digests, which all have one length, so that a comparison takes the
// same time whatever is presented.
type guard struct {
	full, readOnly []byte
}

func digest(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

func newGuard(token, readToken string) (g guard, err error) {
	switch {
	case token == "" && readToken != "":
		return g, fault.New(fault.Usage, "LAKELOAD_READ_TOKEN needs LAKELOAD_TOKEN too")
	case token != "" && token == readToken:
		return g, fault.New(fault.Usage, "LAKELOAD_READ_TOKEN must differ from LAKELOAD_TOKEN")
	case strings.ContainsFunc(token+readToken, func(r rune) bool { return r <= ' ' || r > '~' }):
		return g, fault.New(fault.Usage, "a token must be printable ASCII without spaces").WithHint("look for a line break at its end")
	}
	if token != "" {
		g.full = digest(token)
	}
	if readToken != "" {
		g.readOnly = digest(readToken)
	}
	return g, nil
}

func onlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

// check runs before routing, so a route needs the token unless it is a probe, and strangers learn of no other.
func (g guard) check(w http.ResponseWriter, r *http.Request) error {
	if g.full == nil {
		return checkLocal(r)
	}
	if path := r.URL.EscapedPath(); onlyReads(r) && (path == healthPath || path == readyPath) {
		return nil
	}
	presented := digest(presentedToken(r))
	full, readOnly := subtle.ConstantTimeCompare(presented, g.full), subtle.ConstantTimeCompare(presented, g.readOnly)
	switch {
	case full == 1, readOnly == 1 && onlyReads(r):
		return nil
	case readOnly == 1:
		return refuse(http.StatusForbidden, fault.New(fault.Denied, "this token may only read").WithHint("use the one in LAKELOAD_TOKEN"))
	}
	w.Header().Add("WWW-Authenticate", `Bearer realm="Lakeload"`)
	if onlyReads(r) && !strings.HasPrefix(r.URL.Path, "/v1/") {
		w.Header().Add("WWW-Authenticate", `Basic realm="Lakeload"`)
	}
	return refuse(http.StatusUnauthorized, fault.New(fault.Denied, "the token is missing or wrong").WithHint("send the header Authorization: Bearer TOKEN"))
}

// presentedToken takes Basic only for reading: a browser adds a stored password to requests that any site can cause.
func presentedToken(r *http.Request) string {
	if _, password, isBasic := r.BasicAuth(); isBasic && onlyReads(r) {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// checkLocal keeps web pages away from a server that has no token. The host name stops one whose own name resolves to
// loopback, and the origin stops the rest. Following a link to the status page is harmless.
func checkLocal(r *http.Request) error {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	followsLink := onlyReads(r) && r.Header.Get("Sec-Fetch-Dest") == "document"
	var reason string
	switch {
	case !isLoopback(host):
		reason = "answers only to localhost and loopback addresses"
	case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host,
		(site == "cross-site" || site == "same-site") && !followsLink:
		reason = "refuses requests from other origins"
	default:
		return nil
	}
	return refuse(http.StatusForbidden, fault.New(fault.Denied, "without a token the server %s", reason).WithHint("start it with LAKELOAD_TOKEN set"))
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
