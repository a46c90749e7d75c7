package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/lakeload/lakeload/internal/fault"
)

// authenticator authenticates requests: with a fixed token or with OAuth2 client credentials, and with SigV4.
type authenticator struct {
	fixed  string
	oauth  *clientcredentials.Config
	client *http.Client

	signs                      bool
	signingName, signingRegion string

	mu      sync.Mutex
	granted *oauth2.Token
	aws     *aws.Config
}

func newAuthenticator(base string, settings map[string]string, client *http.Client) *authenticator {
	s := &authenticator{
		fixed: strings.TrimSpace(os.Getenv(tokenVariable)), client: client,
		signs:       strings.EqualFold(settings[settingSigV4], "true"),
		signingName: cmp.Or(settings[settingSigningName], "execute-api"), signingRegion: settings[settingSigningRegion],
	}
	credential := strings.TrimSpace(os.Getenv(credentialVariable))
	if credential == "" || s.fixed != "" {
		return s
	}
	id, secret, hasID := strings.Cut(credential, ":")
	if !hasID {
		id, secret = "", credential
	}
	s.oauth = &clientcredentials.Config{
		ClientID: id, ClientSecret: secret, AuthStyle: oauth2.AuthStyleInParams, EndpointParams: url.Values{},
		TokenURL: cmp.Or(settings[settingOAuthServer], base+"/v1/oauth/tokens"), Scopes: strings.Fields(cmp.Or(settings[settingScope], "catalog")),
	}
	for _, name := range []string{settingAudience, settingResource} {
		if value := settings[name]; value != "" {
			s.oauth.EndpointParams.Set(name, value)
		}
	}
	return s
}

func (s *authenticator) authorize(request *http.Request, body []byte) error {
	token, err := s.token(request.Context())
	if err != nil {
		return err
	}
	header := "Authorization"
	if s.signs {
		header = "Original-Authorization" // The signature takes the usual header. Java's client moves the token here too.
	}
	if token != "" {
		request.Header.Set(header, "Bearer "+token)
	}
	if s.signs {
		return s.sign(request, body)
	}
	return nil
}

func (s *authenticator) token(ctx context.Context) (string, error) {
	if s.oauth == nil {
		return s.fixed, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.granted.Valid() {
		granted, err := s.oauth.Token(context.WithValue(ctx, oauth2.HTTPClient, s.client))
		if err != nil {
			return "", explainOAuth(err)
		}
		s.granted = granted
	}
	return s.granted.AccessToken, nil
}

// explainOAuth leaves the server's text out, since that can quote the request.
func explainOAuth(err error) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !answered:
		return fault.New(fault.Unavailable, "cannot get a token for the catalog: %w", withoutURL(err)).WithHint("check --catalog and its %s", settingOAuthServer)
	case isTemporary(refusal.Response.StatusCode):
		return fault.New(fault.Unavailable, "the catalog's token server answered %d", refusal.Response.StatusCode)
	default:
		return fault.New(fault.Denied, "the catalog's token server refused the sign-in (status %d, %.30q)", refusal.Response.StatusCode, refusal.ErrorCode).
			WithHint("check %s, and the %s and %s of --catalog", credentialVariable, settingOAuthServer, settingScope)
	}
}

// renew forgets a token that the catalog refused, and reports whether another can be had.
func (s *authenticator) renew() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.granted = nil
	return s.oauth != nil
}

func (s *authenticator) sign(request *http.Request, body []byte) error {
	ctx := request.Context()
	config, err := s.awsConfig(ctx)
	var credentials aws.Credentials
	if err == nil {
		credentials, err = config.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return fault.New(fault.Denied, "there are no AWS credentials to sign the catalog's requests with: %w", err).
			WithHint("set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	region := cmp.Or(s.signingRegion, config.Region)
	if region == "" {
		return fault.New(fault.Usage, "there is no region to sign the catalog's requests for").WithHint("add %s to --catalog, or set AWS_REGION", settingSigningRegion)
	}
	sum := sha256.Sum256(body)
	request.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	return sigv4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(sum[:]), s.signingName, region, time.Now())
}

func (s *authenticator) awsConfig(ctx context.Context) (*aws.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.aws == nil {
		config, err := awsconfig.LoadDefaultConfig(ctx)
		if err != nil {
			return nil, err
		}
		s.aws = &config
	}
	return s.aws, nil
}

// hint names the setting to mend after the catalog refused a request's credentials.
func (s *authenticator) hint() string {
	switch {
	case s.signs:
		return "check the AWS credentials, and the " + settingSigningName + " and " + settingSigningRegion + " of --catalog"
	case s.oauth != nil:
		return "check " + credentialVariable + " and its privileges"
	case s.fixed != "":
		return "check " + tokenVariable + " and its privileges"
	default:
		return "set " + tokenVariable + " or " + credentialVariable + ", or add " + settingSigV4 + "=true to --catalog"
	}
}

// hide removes the secrets from a server's text.
func (s *authenticator) hide(text string, request *http.Request) string {
	secrets := []string{request.Header.Get("X-Amz-Security-Token")}
	for _, header := range []string{"Authorization", "Original-Authorization"} {
		secrets = append(secrets, strings.TrimPrefix(request.Header.Get(header), "Bearer "))
	}
	if s.oauth != nil {
		secrets = append(secrets, s.oauth.ClientSecret)
	}
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	return text
}
