// Package registry gets Avro schemas from a server that speaks the API of Confluent's schema registry.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/avro"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/tlsconfig"
)

const (
	// patience bounds the fetching of one schema with its references.
	patience      = 10 * time.Second
	attempts      = 3
	maxReferences = 1000
	// codeNoSchema tells a registry's 404 for an id from that of a server that is no registry.
	codeNoSchema = 40403
)

// Client fetches each schema once. It is safe for concurrent use.
type Client struct {
	// address has no secret.
	address   string
	api       *sr.Client
	transport *http.Transport

	mu      sync.Mutex
	answers map[uint32]answer
}

type answer struct {
	schema *avro.Schema
	err    error
}

// Unusable is the error for an id that names no Avro schema. It is a message's fault, not the registry's.
type Unusable string

func (u Unusable) Error() string { return string(u) }

// New makes no request. Credentials come from the address, or else from the environment.
func New(address string) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" ||
		parsed.RawQuery != "" || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") || fault.Mistyped(address) {
		return nil, fault.New(fault.Usage, "--registry takes an address like https://HOST:PORT").
			WithHint("give credentials in SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD")
	}
	user, password := os.Getenv("SCHEMA_REGISTRY_USERNAME"), os.Getenv("SCHEMA_REGISTRY_PASSWORD")
	if parsed.User != nil {
		user = parsed.User.Username()
		if given, isGiven := parsed.User.Password(); isGiven {
			password = given
		}
	}
	parsed.User = nil
	c := &Client{address: strings.TrimSuffix(parsed.String(), "/"), answers: map[uint32]answer{}}
	c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment}
	if c.transport.TLSClientConfig, err = tlsconfig.FromEnvironment("SCHEMA_REGISTRY"); err != nil {
		return nil, err
	}
	options := []sr.ClientOpt{sr.URLs(c.address), sr.UserAgent("lakeload"), sr.HTTPClient(&http.Client{Transport: c.transport})}
	if user != "" || password != "" {
		options = append(options, sr.BasicAuth(user, password))
	}
	c.api, err = sr.NewClient(options...)
	return c, err
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Schema returns the same pointer for the same id.
func (c *Client) Schema(ctx context.Context, id uint32) (*avro.Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, found := c.answers[id]; found {
		return known.schema, known.err
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var schema *avro.Schema
	var err error
	// When the patience runs out, the last try's error says more than the deadline's.
	_ = retry.Policy{First: 100 * time.Millisecond, Max: time.Second, Tries: attempts}.Do(limited, func() error {
		schema, err = c.fetch(limited, id)
		return err
	}, func(err error) bool { return errors.Is(err, fault.Unavailable) })
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if !errors.Is(err, fault.Unavailable) {
		c.answers[id] = answer{schema, err}
	}
	return schema, err
}

func (c *Client) fetch(ctx context.Context, id uint32) (*avro.Schema, error) {
	found, err := c.api.SchemaByID(ctx, int(id))
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && refusal.ErrorCode == codeNoSchema {
		return nil, Unusable(fmt.Sprintf("the registry has no schema with id %d", id))
	}
	if err != nil {
		return nil, c.explain(err)
	}
	if found.Type != sr.TypeAvro {
		return nil, Unusable(fmt.Sprintf("its schema, with id %d, is %s and not Avro", id, found.Type))
	}
	references, err := c.resolve(ctx, found, map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, err
	}
	return avro.Parse(found.Schema, references...)
}

// resolve returns the texts of all that a schema refers to, each after those that it needs.
func (c *Client) resolve(ctx context.Context, schema sr.Schema, seen map[sr.SchemaReference]bool) (texts []string, err error) {
	for _, reference := range schema.References {
		if seen[reference] {
			continue
		}
		if seen[reference] = true; len(seen) > maxReferences {
			return nil, fault.New(fault.Limit, "the Avro schema has more references than the limit of %d", maxReferences)
		}
		found, err := c.api.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return nil, c.explain(fmt.Errorf("subject %q, version %d: %w", reference.Subject, reference.Version, err))
		}
		needed, err := c.resolve(ctx, found.Schema, seen)
		if err != nil {
			return nil, err
		}
		texts = append(append(texts, needed...), found.Schema.Schema)
	}
	return texts, nil
}

func (c *Client) explain(err error) error {
	place := "registry " + c.address
	refusal, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case !answered:
		return fault.New(fault.Unavailable, "%w", err).At(place).WithHint("check --registry")
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		return fault.New(fault.Denied, "it refused the credentials").At(place).WithHint("check SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD")
	case refusal.ErrorCode != 0 && refusal.StatusCode == http.StatusNotFound:
		return fault.New(fault.NotFound, "%w", err).At(place).WithHint("check --registry")
	default:
		return fault.New(fault.Unavailable, "it answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode)).At(place).WithHint("check --registry")
	}
}
