package trino

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
)

// The variables that hold secrets. The address cannot, since it is stored with the stream.
const (
	passwordVariable = "TRINO_PASSWORD"
	tokenVariable    = "TRINO_TOKEN"
)

// address is a parsed trino://USER@HOST:PORT/CATALOG?tls=true.
type address struct {
	user, host, catalog string
	tls                 bool
}

// CheckAddress returns the error that NewClient would for the address.
func CheckAddress(text string) error {
	_, err := parseAddress(text)
	return err
}

// parseAddress never repeats the text in an error: where it is malformed, a secret could be anywhere in it.
func parseAddress(text string) (address, error) {
	malformed := func(problem string) (address, error) {
		return address{}, fault.New(fault.Usage, "--engine %s", problem).WithHint("write trino://USER@HOST:PORT/CATALOG, with ?tls=true for HTTPS; "+
			"a password goes in %s, and a JWT in %s", passwordVariable, tokenVariable)
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "trino" || parsed.Hostname() == "" || strings.Contains(text, "#") {
		return malformed("is not the address of a Trino")
	}
	a := address{user: parsed.User.Username(), catalog: strings.Trim(parsed.Path, "/")}
	if setting, found := strings.CutPrefix(parsed.RawQuery, "tls="); found || parsed.RawQuery != "" {
		if a.tls, err = strconv.ParseBool(setting); err != nil || !found {
			return malformed("is stored with the stream, and takes no parameter but tls=true")
		}
	}
	switch _, hasPassword := parsed.User.Password(); {
	case hasPassword, strings.Contains(a.user, ":"):
		return malformed("is stored with the stream, so it may not hold a password")
	case fault.Mistyped(text):
		return malformed("is not the address of a Trino")
	case a.user == "" || strings.ContainsFunc(a.user, unicode.IsControl):
		return malformed("names no user")
	case a.catalog == "" || strings.ContainsAny(a.catalog, "/@"):
		return malformed("must end with the name of one catalog")
	}
	port := "8080"
	if a.tls {
		port = "443"
	}
	a.host = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), port))
	return a, nil
}

func (a address) origin() string {
	if a.tls {
		return "https://" + a.host
	}
	return "http://" + a.host
}

// authHeader returns the Authorization header that the environment asks for, and the secret in it.
func (a address) authHeader() (header, secret string, err error) {
	password, token := os.Getenv(passwordVariable), strings.TrimSpace(os.Getenv(tokenVariable))
	switch {
	case password == "" && token == "":
		return "", "", nil
	case password != "" && token != "":
		return "", "", fault.New(fault.Usage, "both %s and %s are set", passwordVariable, tokenVariable).WithHint("unset one")
	case !a.tls:
		return "", "", fault.New(fault.Usage, "%s or %s is set, and is never sent without TLS", passwordVariable, tokenVariable).
			WithHint("add ?tls=true to --engine, or unset it")
	case strings.ContainsFunc(token, unicode.IsControl):
		return "", "", fault.New(fault.Usage, "%s holds a line break or another control character", tokenVariable)
	case token != "":
		return "Bearer " + token, token, nil
	default:
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(a.user+":"+password)), password, nil
	}
}
