package fault

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// Address says what a setting takes.
type Address struct {
	// Setting is its name, such as "--state", and Want completes "Setting must be …".
	Setting, Want string
	Schemes       []string
	Paths         bool
}

// Check returns a Usage error unless the text is empty, or is plainly one of the things that the setting takes.
// In a mistyped address a password could be anywhere, so it must come before any use, and its error repeats nothing.
func (a Address) Check(text string) error {
	name, _, isURL := strings.Cut(text, "://")
	known := isURL && slices.Contains(a.Schemes, name)
	switch store := scheme.StoreOf(text); {
	case text == "", (known || a.Paths && !isURL) && !Mistyped(text):
		return nil
	case known && store != nil:
		return New(Usage, "%s is not a valid address, or holds credentials", a.Setting).
			WithHint("write it like %s, and set %s", store.Example, store.Credentials)
	case known && name == "file":
		return New(Usage, "%s is not a valid address, or holds credentials", a.Setting).WithHint("write it as a path")
	case known:
		return New(Usage, "%s is not a valid address", a.Setting).
			WithHint("check its host and port; in a user, a password or a path write @ as %%40, / as %%2F, ? as %%3F, # as %%23, %% as %%25 and a space as %%20")
	case a.Paths && !isURL:
		return New(Usage, "%s looks like a mistyped address; it must be %s", a.Setting, a.Want).
			WithHint("begin an address with its scheme and ://, or a path that looks like one with ./")
	default:
		return New(Usage, "%s must be %s", a.Setting, a.Want)
	}
}

var schemes = `(jdbc|postgres(ql)?|https?|kafka|datahub|trino|` + strings.Join(scheme.Storage(), "|") + `)`

var (
	schemeSyntax = regexp.MustCompile(`^[a-z][a-z0-9+.-]*$`)
	hostSyntax   = regexp.MustCompile(`^(\[[\w:.%]+\]|[\pL\pN._~%-]*)(:\d{0,5})?$`)
	passwordKey  = regexp.MustCompile(`(?i)(` + passwordNames + `)\s*=`)
	// After a slash it is a folder's name, as Hive writes partitions.
	passwordPair = regexp.MustCompile(`(?i)(^|[^/\w])\w*(` + passwordNames + `)\s*=`)
	secretQuery  = regexp.MustCompile(`(?i)[?&;][\w.-]*(` + secretNames + `)[\w.-]*=`)
	// USER:PASSWORD@, at the start or after what is left of a scheme. A time of day in a later folder's name is none.
	userInfo = regexp.MustCompile(`(?is)(^/*[^/]*|^[^/]*//[^/]*|^[^/.][^/]*/[^/]*[^/\d]|^\W?` + schemes + `/[^/]*|/` + schemes + `):.*@`)
	// A scheme without its two slashes or its colon, or PostgreSQL's other form, KEY=VALUE KEY=VALUE.
	addressStart = regexp.MustCompile(`(?i)^[\s"']*(` + schemes + `(:|//)|[a-z][a-z0-9+]+:/|(host|hostaddr|dbname|user|port)\s*=[^/]*\s\w+\s*=)`)
	// These parameters of PostgreSQL's may hold a bare @.
	freeParameter = regexp.MustCompile(`^(user|dbname|host|options|application_name|passfile|(ssl)?password|ssl(root)?cert|sslkey)=`)
)

// Mistyped reports whether a text is neither a plain path nor a URL in which every parser finds the same secrets.
func Mistyped(text string) bool {
	name, rest, isURL := strings.Cut(text, "://")
	switch store := scheme.StoreOf(text); {
	case !isURL:
		text = text[len(filepath.VolumeName(text)):]
		return holdsSecret(text) || addressStart.MatchString(text)
	case !schemeSyntax.MatchString(name):
		return true
	case name == "file":
		return holdsSecret(rest)
	case store != nil:
		// A key is free text, but nothing goes before the bucket.
		bucket, _, _ := strings.Cut(rest, "/")
		return holdsSecret(rest) || strings.ContainsAny(bucket, store.NotInBucket)
	default:
		return !isPlainURL(rest, strings.HasPrefix(name, "postgres"))
	}
}

func holdsSecret(path string) bool {
	// The patterns are slow, and a load may name thousands of files.
	return strings.Contains(path, "@") && userInfo.MatchString(path) ||
		strings.Contains(path, "=") && (passwordPair.MatchString(path) || secretQuery.MatchString(path))
}

// isPlainURL takes what follows "://".
func isPlainURL(rest string, postgres bool) bool {
	located, query, _ := strings.Cut(rest, "?")
	hosts, path, hasPath := strings.Cut(located, "/")
	if user, after, found := strings.Cut(hosts, "@"); found {
		if _, err := url.Parse("//" + user + "@host"); err != nil || strings.Contains(user, "#") {
			return false
		}
		// With its colon escaped or mistyped, the password would be part of the user's name, which servers repeat.
		if name, _, _ := strings.Cut(user, ":"); strings.Contains(name, ";") || strings.Contains(strings.ToUpper(name), "%3A") {
			return false
		}
		hosts = after
	}
	for host := range strings.SplitSeq(hosts, ",") {
		if !hostSyntax.MatchString(host) {
			return false
		}
	}
	// An @ past the host may be the real end of a password that has a bare / or ?.
	strayAt := strings.Contains(path, "@")
	for pair := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		if postgres && (pair != "" && !hasValue || passwordKey.MatchString(value)) || strings.Contains(pair, "#") && secretParameter.MatchString(name) {
			return false
		}
		free := postgres && hasPath && freeParameter.MatchString(pair)
		strayAt = strayAt || strings.Contains(pair, "@") && !free
	}
	return (!strayAt || !strings.Contains(rest, ":")) && !passwordKey.MatchString(path)
}
