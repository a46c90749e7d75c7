// Package catalog finds Iceberg tables and commits to them, in a SQL database or through the REST protocol.
package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/staging"
)

// Catalog is safe for concurrent use.
type Catalog interface {
	// Identity names the catalog without secrets.
	Identity() string
	Tables(ctx context.Context) ([]string, error)
	// Load returns a table's current metadata. The error matches ErrNoTable only if the catalog said that it has none.
	Load(ctx context.Context, name Name) (*Table, error)
	// Place gives a table that is yet to be created its UUID and location, and may add properties.
	Place(ctx context.Context, name Name, draft Draft) (Draft, error)
	// Storage reaches the files of a table that exists or was placed.
	Storage(ctx context.Context, name Name, draft Draft) (staging.Storage, error)
	// Commit sends a commit once. It applies only if the requirements hold, and may be refused for any other change
	// since Base. After an error that does not match ErrConflict it may have applied, or may yet.
	Commit(ctx context.Context, commit Commit) error
	// Register makes a table of a metadata file. The name must be new, in a namespace that exists.
	Register(ctx context.Context, name Name, file string) error
	// Unregister forgets a table, if there is one, and deletes none of its files.
	Unregister(ctx context.Context, name Name) error
	// Rename asks once for a table to get a name that is free, in a namespace that is made if need be. Like Drop, it may
	// be refused with ErrConflict for any change since the table was read, and after another error it may have applied.
	Rename(ctx context.Context, from, to Name, read *Table) error
	// Drop is Unregister for a table that was read.
	Drop(ctx context.Context, name Name, read *Table) error
	Close() error
}

// Table is a table's metadata as the catalog pointed at it.
type Table struct {
	*metadata.Table
	// File is where the metadata is stored. A REST catalog may not say.
	File    string
	Storage staging.Storage
}

// Draft is a table that may not exist yet.
type Draft struct {
	UUID, Location string
	Schema         *metadata.Schema
	Spec           *metadata.Spec
	Properties     map[string]string
}

// Commit is one atomic change to a table.
type Commit struct {
	Name Name
	// Base is nil if the commit creates the table.
	Base         *Table
	Requirements []metadata.Requirement
	Updates      []metadata.Update
	// Stem is from NewStem, or empty. It names the metadata file, in a catalog that writes that file itself.
	Stem string
}

// Errors that the fault.Errors of a catalog wrap.
var (
	ErrNoTable  = errors.New("there is no table")
	ErrConflict = errors.New("another commit came first")
)

func noTable(name Name) error {
	return fault.New(fault.NotFound, "%w %s", ErrNoTable, name).WithHint("list the tables with loader table list")
}

func conflict(name Name) error {
	return fault.New(fault.Unavailable, "%w", ErrConflict).At(name.place())
}

// Config says where a catalog is.
type Config struct {
	// Address is the path of a SQLite file, a postgres:// URL or an http(s):// URL.
	Address string
	// Name is that of a SQL catalog within its database. Empty means "default".
	Name string
	// Warehouse is where a SQL catalog puts new tables. A REST catalog is asked for the warehouse of that name.
	Warehouse string
	// Create allows making a SQL catalog that is not there.
	Create bool
	// Disk is nil except in tests.
	Disk disk.FS
}

// Open connects to a SQL catalog. A REST catalog is first called when it is used.
func Open(ctx context.Context, config Config) (Catalog, error) {
	switch scheme, _, isURL := strings.Cut(config.Address, "://"); {
	case scheme == "http", scheme == "https":
		return openREST(config)
	case pgclient.IsAddress(config.Address):
		return openSQL(ctx, config, openPostgres)
	case !isURL && config.Address != "":
		return openSQL(ctx, config, openSQLite)
	default:
		return nil, fault.New(fault.Usage, "--catalog is not the path of a SQLite file, a postgres:// address or an https:// address")
	}
}

// Name is a table's name.
type Name struct {
	Namespace []string
	Table     string
}

// maxNameLength is the width of the SQL catalog's columns.
const maxNameLength = 255

// ParseName reads NS.NAME, where a namespace of several levels has dots of its own.
func ParseName(text string) (Name, error) {
	parts := strings.Split(text, ".")
	name := Name{Namespace: parts[:len(parts)-1], Table: parts[len(parts)-1]}
	switch {
	case len(parts) < 2, slices.Contains(parts, ""), !utf8.ValidString(text), strings.ContainsFunc(text, unicode.IsControl):
		return Name{}, fault.New(fault.Usage, "%q is not a table's name", text).WithHint("write it as NAMESPACE.NAME, like shop.orders")
	case max(utf8.RuneCountInString(name.Table), utf8.RuneCountInString(name.namespace())) > maxNameLength:
		return Name{}, fault.New(fault.Usage, "a table's name and its namespace may each have at most %d characters", maxNameLength)
	}
	return name, nil
}

func (n Name) String() string    { return n.namespace() + "." + n.Table }
func (n Name) namespace() string { return strings.Join(n.Namespace, ".") }
func (n Name) place() string     { return "table " + n.String() }

// LongestPause is the longest wait between two tries of a call to a catalog, or to Trino.
const LongestPause = 1280 * time.Millisecond
