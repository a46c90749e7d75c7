package bulkload

import (
	"context"
	"errors"
	"log/slog"

	"github.com/lakeload/lakeload/bulkload/internal/bridge"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/settings"
)

// Config says where things are kept. The zero value is an embedded lake in ./lake, and whatever a Config puts
// nowhere else lives in that folder. S3 is reached with the AWS SDK's own settings.
type Config struct {
	// Lake is the embedded lake's folder. It is made by the first CreateStream, and must not be moved.
	Lake string `option:"lake"`
	// State is the store of streams, which all of a stream's processes share: postgres://… or a SQLite file.
	State string `option:"state"`
	// Catalog is the Iceberg catalog: postgres://… or a SQLite file for a SQL catalog, https://… for a REST one.
	Catalog string `option:"catalog"`
	// CatalogName is the catalog's name in a SQL database. The default is "default".
	CatalogName string `option:"catalog-name"`
	// Warehouse is where new tables go: a folder or s3://….
	Warehouse string `option:"warehouse"`
	// Target is a PostgreSQL database, postgres://…, to load into in place of Iceberg.
	Target string `option:"target"`
	// Staging is where a Target's files are staged: a folder or s3://….
	Staging string `option:"staging"`

	// Memory is the bytes that the client's writers and commits aim to stay within, together. The default is 512 MiB.
	// Past it they write smaller row groups or spill to TempDir.
	Memory int64 `option:"memory"`
	// Workers is the number of goroutines that encode. The default is GOMAXPROCS.
	Workers int `option:"workers"`
	// TempDir takes what does not fit in Memory. The default is the system's.
	TempDir string `option:"temp-dir"`
	// Logger, if set, gets notes such as that a missing column was filled with NULL.
	Logger *slog.Logger

	_ growable
}

// ReadConfig reads the settings as the loader program does, from LAKELOAD_* variables and lakeload.yaml.
// A job that uses it moves from a laptop to production without a change.
func ReadConfig() (Config, error) {
	file, err := settings.ReadFile("")
	if err != nil {
		return Config{}, public(err)
	}
	given, err := settings.Resolve(option.Set{}, file)
	return option.Into[Config](given), public(err)
}

// Client creates and attaches streams. It is safe for concurrent use.
type Client struct {
	engine *engine.Client
	logger *slog.Logger
}

func init() {
	bridge.Public = public
	bridge.Client = func(client any) (*engine.Client, *slog.Logger) {
		return client.(*Client).engine, client.(*Client).logger
	}
}

// Open checks the configuration and returns a client, which connects when it is first used.
func Open(ctx context.Context, c Config) (*Client, error) {
	if err := ctx.Err(); err != nil {
		return nil, public(err)
	}
	given, err := option.From(c)
	if err != nil {
		return nil, public(err)
	}
	opened, err := engine.Open(option.Into[engine.Config](given))
	if err != nil {
		return nil, public(err)
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	return &Client{engine: opened, logger: c.Logger}, nil
}

// Close abandons unfinished writers and closes the connections. It commits and cancels nothing, and can be repeated.
func (c *Client) Close() error { return public(c.engine.Close()) }

// CreateStream creates a stream, or resumes the one that holds the label. If that one has committed, it is returned
// together with ErrAlreadyCommitted, and its Commit gives the result again.
func (c *Client) CreateStream(ctx context.Context, options StreamOptions) (*Stream, error) {
	given, err := options.given()
	if err != nil {
		return nil, public(err)
	}
	stream, err := c.engine.CreateShared(ctx, given, engine.StreamOptions{CheckpointSource: options.CheckpointSource})
	if errors.Is(err, ErrAlreadyCommitted) {
		return &Stream{engine: stream, logger: c.logger}, public(err)
	}
	return c.handle(stream, err)
}

// AttachStream returns a handle on the stream with this id.
func (c *Client) AttachStream(ctx context.Context, id string) (*Stream, error) {
	return c.handle(c.engine.AttachStream(ctx, id))
}

// AttachLabel returns a handle on the stream that holds a label on a table, or else on the last one that did.
func (c *Client) AttachLabel(ctx context.Context, table, label string) (*Stream, error) {
	return c.handle(c.engine.AttachLabel(ctx, table, label))
}

func (c *Client) handle(stream *engine.Stream, err error) (*Stream, error) {
	if err != nil {
		return nil, public(err)
	}
	return &Stream{engine: stream, logger: c.logger}, nil
}

// Table describes a table as it is now.
func (c *Client) Table(ctx context.Context, name string) (Table, error) {
	table, err := c.engine.Table(ctx, name)
	if err != nil {
		return Table{}, public(err)
	}
	return publicTable(table), nil
}

// GCResult says what GC did.
type GCResult struct {
	// StreamsExpired were idle for 48 hours before their commit, and are now cancelled.
	StreamsExpired int
	FilesDeleted   int
	BytesDeleted   int64
}

// GC cancels idle streams and deletes staged files that no table uses. A failed stream keeps its files for 48 hours,
// for Retry. GC is safe beside running streams; run it daily, unless `loader serve` does.
func (c *Client) GC(ctx context.Context) (GCResult, error) {
	collected, err := c.engine.GC(ctx)
	return GCResult{StreamsExpired: collected.Expired, FilesDeleted: collected.Files, BytesDeleted: collected.Bytes}, public(err)
}
