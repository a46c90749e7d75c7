package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/staging"
)

// The files in a lake's folder.
const (
	stateFile   = "state.db"
	catalogFile = "catalog.db"
	// homeFile holds the path at which the lake was made, since its tables and streams hold absolute paths.
	homeFile = "home"
)

// lake is the folder that holds whatever the configuration puts nowhere else.
type lake struct {
	// path is spelled as when the lake was made, if that still leads to the same folder.
	path string
	// movedFrom is where the lake was made, if it is somewhere else now.
	movedFrom string
	marked    bool
}

func findLake(folder string) (lake, error) {
	path, err := filepath.Abs(folder)
	if err != nil {
		return lake{}, err
	}
	content, err := os.ReadFile(filepath.Join(path, homeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return lake{path: path}, nil
	}
	if err != nil {
		return lake{}, fault.New(fault.Unavailable, "cannot open the lake: %w", err).WithHint("check --lake")
	}
	home := strings.TrimSuffix(string(content), "\n")
	if !sameFile(home, path) {
		return lake{path: path, movedFrom: home, marked: true}, nil
	}
	return lake{path: home, marked: true}, nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (l lake) mark(ctx context.Context, storage staging.Storage) error {
	if l.marked {
		return nil
	}
	return writeObject(ctx, storage, filepath.Join(l.path, homeFile), func(to io.Writer) error {
		_, err := io.WriteString(to, l.path+"\n")
		return err
	})
}

// LakeID tells this client's tables from those of other lakes that share its state store. Unlike the target's identity
// it needs no connection, since a sync must record its run while the target is down.
func (c *Client) LakeID() string {
	address, suffix := c.driver.address, "#"+c.config.CatalogName
	if c.embedded() {
		return "./" + filepath.Base(address) + suffix
	}
	if parsed, err := url.Parse(address); err == nil && c.config.restCatalog() {
		query := parsed.Query()
		return strings.ToLower(parsed.Host) + strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), "/v1") +
			"#" + query.Get("prefix") + "#" + cmp.Or(query.Get("warehouse"), c.config.Warehouse)
	}
	if database, err := pgclient.Config(address, "--target"); err == nil {
		return pgclient.Identity(database) + suffix
	}
	return fault.Redact(address) + suffix
}

// Home is LakeID, made to differ also between lakes that share no state store.
func (c *Client) Home() string {
	if c.embedded() {
		return filepath.Dir(c.config.Catalog) + c.LakeID()
	}
	return c.LakeID()
}

// Database returns the address of a PostgreSQL target, secrets and all, or nothing.
func (c *Client) Database() string { return c.config.Database }

// checkNotMoved guards every write.
func (c *Client) checkNotMoved() error {
	l := c.lake
	// Whatever --warehouse says, the tables in the lake's own catalog lie where they were made.
	if l.movedFrom == "" || !c.driver.dataInLake && filepath.Dir(c.config.Catalog) != l.path {
		return nil
	}
	return fault.New(fault.Unsupported, "this lake was made at %s and then moved or copied, but its tables hold absolute paths", l.movedFrom).
		At(l.path).WithHint("use it at its first place, or make a new lake and load the tables into that")
}

// checkHas fails if a database that should be a file is not there.
func (l lake) checkHas(address string) error {
	if address == "" || isURL(address) {
		return nil
	}
	if _, err := os.Stat(address); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if filepath.Dir(address) != l.path {
		return fault.New(fault.NotFound, "there is no database at %s", address).WithHint("check --state and --catalog")
	}
	return fault.New(fault.NotFound, "there is no lake at %s", l.path).
		WithHint("say where it is with --lake, or load a table to make one")
}
