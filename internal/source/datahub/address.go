// Package datahub reads a DataHub topic for package topic, and connects the topic commands to the service.
package datahub

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/stall"
)

// Address is a parsed datahub:// address. Project and Topic are in lower case, and empty if it ends before them.
type Address struct {
	Host, Project, Topic string
	TLS                  bool
	Encoding             hub.Encoding
}

// ParseAddress reads datahub://ENDPOINT[/PROJECT[/TOPIC]]. Its errors do not repeat the text, which might hold a secret.
func ParseAddress(text string) (Address, error) {
	wrong := func(what string) (Address, error) {
		return Address{}, fault.New(fault.Usage, "%s", what).WithHint("%s", hintAddress)
	}
	parsed, err := url.Parse(text)
	if strings.Contains(text, "@") {
		return Address{}, fault.New(fault.Usage, "a DataHub address takes no credentials").WithHint("%s", hintCredentials)
	}
	if err != nil || parsed.Scheme != "datahub" || parsed.Hostname() == "" || parsed.Fragment != "" || fault.Mistyped(text) {
		return wrong("that is not a DataHub address")
	}
	address := Address{Host: strings.ToLower(parsed.Host), TLS: true}
	address.Project, address.Topic, _ = strings.Cut(strings.ToLower(strings.Trim(parsed.Path, "/")), "/")
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil || strings.Contains(address.Topic, "/") {
		return wrong("that is not a DataHub address")
	}
	for name := range query {
		switch value := query.Get(name); name {
		case "tls":
			if address.TLS, err = strconv.ParseBool(value); err != nil {
				return wrong("tls must be true or false")
			}
		case "encoding":
			if address.Encoding = hub.Encoding(value); value != "json" && value != "protobuf" && value != "batch" {
				return wrong("encoding must be json, protobuf or batch")
			}
		default:
			return wrong("a DataHub address takes only the parameters tls and encoding")
		}
	}
	return address, nil
}

const (
	hintAddress     = "write datahub://ENDPOINT/PROJECT/TOPIC, with ?tls=false for a local server"
	hintCredentials = "set DATAHUB_ACCESS_ID and DATAHUB_ACCESS_KEY"
)

// ParseTopicAddress is ParseAddress for an address that must name a topic.
func ParseTopicAddress(text string) (Address, error) {
	address, err := ParseAddress(text)
	if err == nil && address.Topic == "" {
		err = fault.New(fault.Usage, "the address names no topic").WithHint("%s", hintAddress)
	}
	return address, err
}

// Name is the address without its endpoint.
func (a Address) Name() string { return strings.Trim(a.Project+"/"+a.Topic, "/") }

// Credentials returns those of the environment.
func Credentials() (hub.Credentials, error) {
	credentials := hub.Credentials{
		AccessID: os.Getenv("DATAHUB_ACCESS_ID"), AccessKey: os.Getenv("DATAHUB_ACCESS_KEY"), SecurityToken: os.Getenv("DATAHUB_SECURITY_TOKEN"),
	}
	if credentials.AccessID == "" || credentials.AccessKey == "" {
		return credentials, fault.New(fault.Usage, "there are no credentials for DataHub").WithHint("%s", hintCredentials)
	}
	return credentials, nil
}

// Client does no I/O. Its retries give up on a server that cannot be reached after about five seconds,
// and on a silent one after 75.
func (a Address) Client() (*hub.Client, error) {
	credentials, err := Credentials()
	if err != nil {
		return nil, err
	}
	endpoint := "https://" + a.Host
	if !a.TLS {
		endpoint = "http://" + a.Host
	}
	client, err := hub.NewClient(hub.Config{
		Endpoint: endpoint, Credentials: credentials, Encoding: a.Encoding, Retry: hub.Retry{Attempts: 7}, HTTPClient: stall.Client(10 * time.Second),
	})
	return client, a.Explain(err)
}

// Explain turns an error of the client into a fault that names the address. It passes nil and faults on.
func (a Address) Explain(err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	code, hint := classify(err)
	place := a.Host
	if a.Topic != "" {
		place = "topic " + a.Name()
	}
	return fault.New(code, "%s", strings.ReplaceAll(err.Error(), "datahub: ", "")).At(place).WithHint("%s", hint)
}

func classify(err error) (code fault.Code, hint string) {
	reported, _ := errors.AsType[*hub.Error](err)
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Unavailable, "for a server without TLS, add ?tls=false to the address"
	case errors.Is(err, hub.ErrUnauthorized):
		return fault.Denied, "check DATAHUB_ACCESS_ID, DATAHUB_ACCESS_KEY and this machine's clock"
	case errors.Is(err, hub.ErrNotFound):
		return fault.NotFound, "see what there is with: loader topic list, or loader topic show"
	case errors.Is(err, hub.ErrAlreadyExists):
		return fault.AlreadyExists, "choose another name, or remove it with: loader topic delete"
	case errors.Is(err, hub.ErrInvalidParameter):
		return fault.Usage, ""
	case errors.Is(err, hub.ErrMalformedRecord):
		return fault.BadRow, "see the topic's fields with: loader topic show"
	case errors.Is(err, hub.ErrDamaged):
		return fault.BadInput, "try again; if that fails too, check the address and its ?encoding="
	case errors.Is(err, hub.ErrLimitExceeded):
		return fault.Limit, "try again later"
	case errors.Is(err, hub.ErrShardSealed):
		return fault.WrongState, "see which shards are active with: loader topic show"
	case reported != nil && reported.Code == "InvalidOperation":
		return fault.Unsupported, "a topic that was written in batches needs ?encoding=batch in its address"
	case reported != nil && reported.Code == "OperationDenied":
		return fault.Unsupported, "see the topic's mode with: loader topic show"
	default:
		return fault.Unavailable, "check the endpoint, and try again"
	}
}
