package fault

import (
	"net/url"
	"regexp"
	"strings"
)

var secretParameter = regexp.MustCompile(`(?i)password|secret|token|credential|signature`)

// Redact returns an address without its password and secret parameters, fit to print and to store.
// An address that does not parse is cut down to its scheme, since the secret could be anywhere in it.
func Redact(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL || !strings.Contains(rest, "@") && !mayHoldSecretParameter(rest) {
		return address
	}
	parsed, err := url.Parse(address)
	// A "#" in a password starts what parses as the fragment.
	if err != nil || parsed.Fragment != "" || mayHideUserInfo(parsed, rest) {
		return scheme + "://…"
	}
	if parsed.User != nil {
		parsed.User = url.User(parsed.User.Username())
	}
	query := parsed.Query()
	for name := range query {
		if secretParameter.MatchString(name) {
			query.Del(name)
		}
	}
	parsed.RawQuery = query.Encode()
	return parsed.String()
}

func mayHoldSecretParameter(rest string) bool {
	_, query, _ := strings.Cut(rest, "?")
	return secretParameter.MatchString(query) || strings.Contains(query, "%")
}

// mayHideUserInfo spots a password with an unescaped "/", "?" or "#", which parses as part of the path.
func mayHideUserInfo(parsed *url.URL, rest string) bool {
	if parsed.User != nil {
		firstName, _, _ := strings.Cut(parsed.RawQuery, "=")
		return strings.Contains(parsed.Path+firstName, "@")
	}
	beforeAt, _, found := strings.Cut(rest, "@")
	return found && strings.Contains(beforeAt, ":")
}
