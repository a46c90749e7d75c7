package catalog

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// The variables that hold a REST catalog's secrets.
const (
	tokenVariable      = "LAKELOAD_CATALOG_TOKEN"
	credentialVariable = "LAKELOAD_CATALOG_CREDENTIAL"
)

// The settings that an address may carry as query parameters, by the names that other Iceberg clients give them.
const (
	settingWarehouse     = "warehouse"
	settingPrefix        = "prefix"
	settingOAuthServer   = "oauth2-server-uri"
	settingScope         = "scope"
	settingAudience      = "audience"
	settingResource      = "resource"
	settingSigV4         = "rest.sigv4-enabled"
	settingSigningName   = "rest.signing-name"
	settingSigningRegion = "rest.signing-region"
	settingS3Endpoint    = "s3.endpoint"
	settingS3Region      = "s3.region"
	settingHeader        = "header."
)

var restSettings = []string{
	settingWarehouse, settingPrefix, settingOAuthServer, settingScope, settingAudience, settingResource,
	settingSigV4, settingSigningName, settingSigningRegion, settingS3Endpoint, settingS3Region,
}

// CheckAddress returns the error that Open would for a REST catalog's address. It passes any other.
func CheckAddress(address string) (err error) {
	if strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
		_, _, err = parseRESTAddress(address)
	}
	return err
}

// parseRESTAddress splits an address into the URL that /v1 follows, and its settings.
func parseRESTAddress(address string) (base string, settings map[string]string, err error) {
	const secrets = "put a token in " + tokenVariable + ", or CLIENT_ID:SECRET in " + credentialVariable
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return "", nil, fault.New(fault.Usage, "--catalog is not a valid address").WithHint("write it like https://HOST/PATH")
	}
	if parsed.User != nil || fault.Mistyped(address) {
		return "", nil, fault.New(fault.Usage, "--catalog may not hold a user or password").WithHint(secrets)
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return "", nil, fault.New(fault.Usage, "the query of --catalog is not valid").WithHint("percent-encode its special characters")
	}
	settings = map[string]string{}
	for name := range query {
		switch {
		case name == "token", name == "credential", strings.EqualFold(name, settingHeader+"authorization"):
			return "", nil, fault.New(fault.Usage, "--catalog may not hold the secret %q", name).WithHint(secrets)
		case (name == settingOAuthServer || name == settingS3Endpoint) && fault.Mistyped(query.Get(name)):
			return "", nil, fault.New(fault.Usage, "the %s of --catalog is not a valid address", name).WithHint("write it like https://HOST/PATH")
		case !slices.Contains(restSettings, name) && !strings.HasPrefix(name, settingHeader):
			return "", nil, fault.New(fault.Usage, "--catalog has the unknown setting %.40q", name).
				WithHint("use %s or header.NAME", strings.Join(restSettings, ", "))
		}
		settings[name] = query.Get(name)
	}
	path := strings.TrimSuffix(strings.TrimRight(parsed.EscapedPath(), "/"), "/v1")
	return parsed.Scheme + "://" + strings.ToLower(parsed.Host) + path, settings, nil
}
