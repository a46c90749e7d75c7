// Package engine runs streams: it wires the state store, writers, staging and the COPY job together.
// Package bulkload is its public face; the load pipeline, the CLI and the service use it directly.
package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/statemachine"
)

// access is what a call needs of the lake.
type access int

const (
	read   access = iota // it must exist
	change               // it must exist, where it was made
	create               // it is made if need be
)

// Client is a connection to one state store and one target. It is safe for concurrent use.
// It opens each of them when a call first needs it, so that only a call that writes creates a lake.
type Client struct {
	config Config
	lake   lake
	driver driver
	limits *resource.Limits
	// scratch, if set, takes the staged files in place of the table's folder.
	scratch string
	writers writerSet

	mu     sync.Mutex
	closed bool
	// marked says that this client has marked the lake. It is kept here since lake is read without the lock.
	marked bool
	store  statemachine.Store
	target commit.Target
	// readOnlyTarget was opened before a call needed to create things, and may still be in use.
	readOnlyTarget commit.Target
	targetCreates  bool
}

var errClosed = fault.New(fault.WrongState, "this handle is closed")

// Open checks the configuration. It creates nothing.
func Open(config Config) (*Client, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	home, err := findLake(cmp.Or(config.Lake, DefaultLake))
	if err != nil {
		return nil, err
	}
	if config.State, err = absolute(cmp.Or(config.State, filepath.Join(home.path, stateFile))); err != nil {
		return nil, err
	}
	driver, err := config.chooseTarget(home.path)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, lake: home, driver: driver, limits: resource.New(config.Memory, config.Workers, config.TempDir)}, nil
}

// Limits returns the share of the machine that this client's work has.
func (c *Client) Limits() *resource.Limits { return c.limits }

// Close abandons unfinished writers and closes the connections. It commits and cancels nothing.
func (c *Client) Close() error {
	c.writers.stop(context.Background(), func(*Writer) bool { return true }, errClosed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	var errs []error
	if c.store != nil {
		errs = append(errs, c.store.Close())
	}
	for _, opened := range []commit.Target{c.target, c.readOnlyTarget} {
		if opened != nil {
			errs = append(errs, opened.Close())
		}
	}
	if c.scratch != "" {
		errs = append(errs, os.RemoveAll(c.scratch))
	}
	return errors.Join(errs...)
}

// prepare checks, or makes, the place of one of the two databases.
func (c *Client) prepare(ctx context.Context, address string, need access) error {
	if c.closed {
		return errClosed
	}
	if err := c.checkNotMoved(); err != nil && need != read {
		return err
	}
	if need != create {
		return c.lake.checkHas(address)
	}
	if c.driver.dataInLake && !c.marked {
		if err := c.lake.mark(ctx, c.ownStorage()); err != nil {
			return err
		}
		c.marked = true
	}
	if address == "" || isURL(address) {
		return nil
	}
	return disk.MakeFolder(disk.OrOS(c.config.Disk), filepath.Dir(address))
}

func (c *Client) openStore(ctx context.Context, need access) (statemachine.Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scratch != "" {
		return c.store, nil
	}
	// A lake that another engine made has a catalog but no state store yet, so even a read creates the store.
	if need != create && c.store == nil && c.embedded() && c.lake.checkHas(c.config.Catalog) == nil && c.lake.movedFrom == "" {
		need = create
	}
	if err := c.prepare(ctx, c.config.State, need); err != nil || c.store != nil {
		return c.store, err
	}
	store, err := statemachine.Open(ctx, c.config.State, statemachine.Options{Create: need == create})
	if err != nil {
		return nil, err
	}
	c.store = store
	return store, nil
}

func (c *Client) openTarget(ctx context.Context, need access) (commit.Target, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scratch != "" && c.target != nil {
		return c.target, nil
	}
	if err := c.prepare(ctx, c.config.Catalog, need); err != nil {
		return nil, err
	}
	if c.target != nil && (need == read || c.targetCreates) {
		return c.target, nil
	}
	opened, err := c.driver.open(ctx, c.config, c.limits, need != read)
	if err != nil {
		return nil, err
	}
	if c.embedded() {
		opened = siblingCatalog{Target: opened, identity: c.LakeID()}
	}
	c.readOnlyTarget, c.target, c.targetCreates = c.target, opened, need != read
	return opened, nil
}

// ownStorage reaches the files that belong to no table.
func (c *Client) ownStorage() staging.Storage {
	return staging.New(staging.Options{Disk: c.config.Disk})
}

// embedded reports whether the state store and the catalog are two files of one folder.
func (c *Client) embedded() bool {
	return c.driver.createdOnDemand && !isURL(c.config.State) && !isURL(c.config.Catalog) &&
		filepath.Dir(c.config.State) == filepath.Dir(c.config.Catalog)
}

// siblingCatalog is known to streams by its place relative to the store,
// so that the two stay a pair under any spelling of their folder.
type siblingCatalog struct {
	commit.Target
	identity string
}

func (c siblingCatalog) Identity() string { return c.identity }

// backend is the state store and the target, both open.
type backend struct {
	store  statemachine.Store
	target commit.Target
}

// open opens the store first, so that a store of a newer release stops a command before it touches anything else.
func (c *Client) open(ctx context.Context, need access) (backend, error) {
	store, err := c.openStore(ctx, need)
	if err != nil {
		return backend{}, err
	}
	opened, err := c.openTarget(ctx, need)
	if err != nil {
		return backend{}, err
	}
	return backend{store: store, target: opened}, nil
}

// Store returns the state store, creating it if asked to.
func (c *Client) Store(ctx context.Context, createIfMissing bool) (statemachine.Store, error) {
	if createIfMissing {
		return c.openStore(ctx, create)
	}
	return c.openStore(ctx, read)
}

// Prepare opens the state store and the target for writing, and makes the lake if need be.
func (c *Client) Prepare(ctx context.Context) error {
	_, err := c.open(ctx, create)
	return err
}
