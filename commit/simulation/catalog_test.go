package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

const (
	catalogName = "simulated"
	tableName   = "shop.orders"
)

var errConflict = fault.New(fault.Unavailable, "%w", catalog.ErrConflict)

// catalogServer has room for one table.
type catalogServer struct {
	// swapsPointer makes it refuse a commit after any change, as a SQL catalog does. Otherwise it checks the
	// requirements and applies the updates to whatever the table has become, as a REST catalog does.
	swapsPointer bool
	// table is nil while there is none.
	table           *metadata.Table
	version, placed int
}

func (c *catalogServer) file() string {
	return fmt.Sprintf("%s/%05d-a.metadata.json", c.table.MetadataFolder(), c.version)
}

func (c *catalogServer) commit(commit catalog.Commit) error {
	if c.swapsPointer && commit.Base != nil && (c.table == nil || commit.Base.File != c.file()) {
		return errConflict
	}
	if slices.ContainsFunc(commit.Requirements, func(r metadata.Requirement) bool { return !c.meets(r) }) {
		return errConflict
	}
	return c.apply(commit.Updates...)
}

func (c *catalogServer) apply(updates ...metadata.Update) error {
	base := c.table
	if base == nil {
		base = metadata.Empty()
	}
	next, err := base.Apply(updates, time.Now().UnixMilli())
	if err != nil {
		return errConflict // A sequence number is taken, or a snapshot has expired.
	}
	c.table, c.version = next, c.version+1
	return nil
}

func (c *catalogServer) meets(r metadata.Requirement) bool {
	t := c.table
	if t == nil || r["type"] == "assert-create" {
		return t == nil && r["type"] == "assert-create"
	}
	switch r["type"] {
	case "assert-table-uuid":
		return r["uuid"] == t.UUID
	case "assert-ref-snapshot-id":
		ref, exists := t.Refs[fmt.Sprint(r["ref"])]
		return exists && r["snapshot-id"] == ref.SnapshotID || !exists && r["snapshot-id"] == nil
	case "assert-current-schema-id":
		return r["current-schema-id"] == t.CurrentSchemaID
	case "assert-last-assigned-field-id":
		return r["last-assigned-field-id"] == t.LastColumnID
	case "assert-default-spec-id":
		return r["default-spec-id"] == t.DefaultSpecID
	}
	panic(fmt.Sprint("unknown requirement ", slices.Collect(maps.Values(r))))
}

// catalogClient is one process's way to the catalog. It lacks the calls that no simulated command makes.
type catalogClient struct {
	catalog.Catalog
	storageClient storageClient
	// undoes is the stream that the process rolls back, if it does.
	undoes string
}

func (*catalogClient) Identity() string { return catalogName }

// Tables is asked only for a table that has lost its name, which here none survives.
func (*catalogClient) Tables(context.Context) ([]string, error) { return nil, nil }

func (c *catalogClient) Storage(context.Context, catalog.Name, catalog.Draft) (staging.Storage, error) {
	return c.storageClient, nil
}

func (c *catalogClient) Place(_ context.Context, _ catalog.Name, draft catalog.Draft) (catalog.Draft, error) {
	server := &c.storageClient.world.catalog
	server.placed++
	draft.UUID = fmt.Sprint("table-", server.placed)
	draft.Location = "/lake/" + draft.UUID
	return draft, nil
}

func (c *catalogClient) Load(ctx context.Context, _ catalog.Name) (*catalog.Table, error) {
	server := &c.storageClient.world.catalog
	return ask(ctx, c.storageClient.process, "load the table", func() (*catalog.Table, error) {
		if server.table == nil {
			return nil, fault.New(fault.NotFound, "%w", catalog.ErrNoTable)
		}
		return &catalog.Table{Table: server.table, File: server.file(), Storage: c.storageClient}, nil
	})
}

func (c *catalogClient) Commit(ctx context.Context, commit catalog.Commit) error {
	w := c.storageClient.world
	return c.storageClient.process.send(ctx, &request{
		what: "commit", kind: catalogCommit,
		effect: func() error {
			before := w.catalog.table
			err := w.catalog.commit(commit)
			if err == nil {
				w.judge.landed(before, w.catalog.table, c.undoes)
			}
			return err
		},
		// The worst that can precede a late commit is that the head which it requires comes back.
		beforeLate: func() {
			if commit.Base != nil && w.oneIn(2) {
				w.moveHead(commit.Base.Head())
			}
		},
	})
}
