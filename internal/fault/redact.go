package fault

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	passwordNames = `pas+wo?r?d|pwd`
	secretNames   = passwordNames + `|\bpass\b|secret|token|credential|signature`
)

var (
	secretParameter = regexp.MustCompile(`(?i)` + secretNames)
	knownScheme     = regexp.MustCompile(`^` + schemes + `://`)
	flagName        = regexp.MustCompile(`^-[\w-]+$`)
)

// Redact returns an address without its password and secret parameters, fit to print and to store.
// Of a mistyped one at most the scheme is left, since the secret could be anywhere in it.
func Redact(address string) string {
	if Mistyped(address) {
		return knownScheme.FindString(address) + "…"
	}
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL || !strings.Contains(rest, "@") && !mayHoldSecretParameter(rest) {
		return address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Fragment != "" {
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

// Reveals reports whether a library's message repeats an argument that may hold a secret, or a flag's value that may.
func Reveals(message, argument string) bool {
	if name, value, found := strings.Cut(argument, "="); found && flagName.MatchString(name) {
		argument = value
	}
	quoted := strconv.Quote(argument)
	return Redact(argument) != argument && (strings.Contains(message, argument) || strings.Contains(message, quoted[1:len(quoted)-1]))
}
