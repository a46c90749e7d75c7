package datahub

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Credentials sign requests. Packages fmt, log/slog and encoding/json show only the id.
type Credentials struct {
	AccessID, AccessKey string
	// SecurityToken goes with temporary credentials.
	SecurityToken string
}

// String returns the id alone.
func (c Credentials) String() string { return c.AccessID + ":***" }

// Format prints what String returns, whatever the verb.
func (c Credentials) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, c.String()) }

// MarshalText returns what String does, so encoded credentials cannot be decoded again.
func (c Credentials) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// Encoding is a form in which records travel. The service may not convert between batches and the other two, so read a
// topic in the form that it was written in.
type Encoding string

// The encodings. The default is batch for a topic that asks for it or has a schema registry, and otherwise protobuf.
const (
	EncodingJSON     Encoding = "json"
	EncodingProtobuf Encoding = "protobuf"
	EncodingBatch    Encoding = "batch"
)

// Compression is a codec for records in transit.
type Compression string

// The codecs.
const (
	CompressionNone Compression = "none"
	CompressionLZ4  Compression = "lz4"
	CompressionZlib Compression = "zlib"
	CompressionZstd Compression = "zstd"
)

// Config configures a [Client]. It needs an endpoint and one of the two sources of credentials.
type Config struct {
	// Endpoint is the service's URL, such as "https://dh-cn-hangzhou.aliyuncs.com".
	Endpoint    string
	Credentials Credentials
	// CredentialsFunc, if set, is called for each request, perhaps concurrently. It is for credentials that expire.
	CredentialsFunc func(context.Context) (Credentials, error)
	Encoding        Encoding
	// Compression is CompressionLZ4 by default.
	Compression Compression
	// Retry applies to the calls that can be repeated without harm. Writes of records, and calls that create, delete,
	// split or merge, are sent once.
	Retry Retry
	// HTTPClient sends the requests. The default gives each a minute, and follows no redirect.
	HTTPClient *http.Client
}

// Client calls the service. It and its handles are safe for concurrent use.
type Client struct {
	config Config
}

// NewClient checks the configuration. It does no I/O.
func NewClient(config Config) (*Client, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
		strings.Contains(config.Endpoint, "@") || endpoint.RawQuery != "" || endpoint.Path != "" && endpoint.Path != "/" {
		return nil, failure(ErrInvalidParameter, "the endpoint is not of the form https://HOST")
	}
	config.Endpoint = endpoint.Scheme + "://" + endpoint.Host
	if config.CredentialsFunc == nil && (config.Credentials.AccessID == "" || config.Credentials.AccessKey == "") {
		return nil, failure(ErrInvalidParameter, "the access id or the access key is missing")
	}
	switch config.Encoding {
	case "", EncodingJSON, EncodingProtobuf, EncodingBatch:
	default:
		return nil, failure(ErrInvalidParameter, "the encoding %q is not json, protobuf or batch", config.Encoding)
	}
	switch config.Compression = cmp.Or(config.Compression, CompressionLZ4); config.Compression {
	case CompressionNone, CompressionLZ4, CompressionZlib, CompressionZstd:
	default:
		return nil, failure(ErrInvalidParameter, "the compression %q is not none, lz4, zlib or zstd", config.Compression)
	}
	if !config.Retry.valid() {
		return nil, failure(ErrInvalidParameter, "Retry has a negative setting")
	}
	config.Retry = config.Retry.or(Retry{Attempts: 8, MinDelay: 100 * time.Millisecond, MaxDelay: 5 * time.Second})
	if config.HTTPClient == nil {
		config.HTTPClient = &http.Client{
			// A Producer or a Consumer has a request in flight for each shard.
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second},
			Timeout:       time.Minute,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	// Package fmt prints unexported fields without their String methods, but it cannot look into a function.
	if fixed := config.Credentials; config.CredentialsFunc == nil {
		config.CredentialsFunc = func(context.Context) (Credentials, error) { return fixed, nil }
	}
	config.Credentials = Credentials{}
	return &Client{config: config}, nil
}

// CloseIdleConnections closes the connections that no request is using. The client stays usable.
func (c *Client) CloseIdleConnections() { c.config.HTTPClient.CloseIdleConnections() }

// Project is a handle on a project, which need not exist.
type Project struct {
	resource
}

// ProjectInfo describes a project.
type ProjectInfo struct {
	Comment           string
	Created, Modified time.Time
}

// Projects lists the names of the account's projects.
func (c *Client) Projects(ctx context.Context) ([]string, error) {
	var result struct{ ProjectNames []string }
	err := resource{client: c, path: "/projects"}.call(ctx, http.MethodGet, nil, &result)
	return result.ProjectNames, err
}

// Project returns a handle, without I/O.
func (c *Client) Project(name string) *Project {
	return &Project{resource{client: c}.named("project", name, 3, 32)}
}

// Create creates the project.
func (p *Project) Create(ctx context.Context, comment string) error {
	return p.once(ctx, http.MethodPost, object{"Comment": comment}, nil)
}

// commonInfo is what projects, topics and subscriptions all report.
type commonInfo struct {
	Comment                    string
	CreateTime, LastModifyTime int64
}

func (s commonInfo) created() time.Time  { return time.Unix(s.CreateTime, 0).UTC() }
func (s commonInfo) modified() time.Time { return time.Unix(s.LastModifyTime, 0).UTC() }

// Info describes the project.
func (p *Project) Info(ctx context.Context) (ProjectInfo, error) {
	var result commonInfo
	if err := p.call(ctx, http.MethodGet, nil, &result); err != nil {
		return ProjectInfo{}, err
	}
	return ProjectInfo{Comment: result.Comment, Created: result.created(), Modified: result.modified()}, nil
}

// SetComment changes the project's comment.
func (p *Project) SetComment(ctx context.Context, comment string) error {
	return p.call(ctx, http.MethodPut, object{"Comment": comment}, nil)
}

// Delete deletes the project, which must have no topics.
func (p *Project) Delete(ctx context.Context) error { return p.once(ctx, http.MethodDelete, nil, nil) }

// Topics lists the names of the project's topics.
func (p *Project) Topics(ctx context.Context) ([]string, error) {
	var result struct{ TopicNames []string }
	err := p.child("topics").call(ctx, http.MethodGet, nil, &result)
	return result.TopicNames, err
}

// Topic returns a handle, without I/O.
func (p *Project) Topic(name string) *Topic {
	return &Topic{resource: p.named("topic", name, 1, 128)}
}
