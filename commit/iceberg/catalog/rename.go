package catalog

import (
	"context"
	"net/http"

	"github.com/lakeload/lakeload/internal/fault"
)

// ErrTaken refuses a name that a table or a view has.
func ErrTaken(name Name) error {
	return fault.New(fault.AlreadyExists, "%s exists already", name).WithHint("choose another name, or first rename or drop what has this one")
}

func (c *sqlCatalog) Rename(ctx context.Context, from, to Name, read *Table) error {
	if err := c.createNamespace(ctx, to); err != nil {
		return err
	}
	changed, err := c.db.write(ctx, `UPDATE iceberg_tables SET table_namespace = $4, table_name = $5`+whereTable+` AND metadata_location = $6
		AND NOT EXISTS (SELECT 1 FROM iceberg_tables WHERE catalog_name = $7 AND table_namespace = $8 AND table_name = $9)`,
		c.name, from.namespace(), from.Table, to.namespace(), to.Table, read.File, c.name, to.namespace(), to.Table)
	if err != nil || changed > 0 {
		return err
	}
	switch taken, err := c.db.texts(ctx, `SELECT table_name FROM iceberg_tables`+whereTable, c.name, to.namespace(), to.Table); {
	case err != nil:
		return err
	case len(taken) > 0:
		return ErrTaken(to)
	}
	return conflict(from)
}

func (c *sqlCatalog) Drop(ctx context.Context, name Name, read *Table) error {
	changed, err := c.db.write(ctx, `DELETE FROM iceberg_tables`+whereTable+` AND metadata_location = $4`, c.name, name.namespace(), name.Table, read.File)
	if err == nil && changed == 0 {
		return conflict(name)
	}
	return err
}

func (n Name) identifier() map[string]any {
	return map[string]any{"namespace": n.Namespace, "name": n.Table}
}

func (c *restCatalog) Rename(ctx context.Context, from, to Name, _ *Table) error {
	server, err := c.connect(ctx)
	if err == nil {
		err = c.createNamespace(ctx, to.Namespace)
	}
	if err != nil {
		return err
	}
	err = c.client.callOnce(ctx, http.MethodPost, server.root+"/tables/rename", map[string]any{"source": from.identifier(), "destination": to.identifier()}, nil)
	if refused(err, http.StatusConflict) {
		return ErrTaken(to)
	}
	return c.againIfRenewed(err)
}

// Drop never asks the server to purge, since Java's deletes every file that the table lists, wherever it lies.
func (c *restCatalog) Drop(ctx context.Context, name Name, _ *Table) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	return c.againIfRenewed(c.client.callOnce(ctx, http.MethodDelete, server.table(name)+"?purgeRequested=false", nil, nil))
}

// againIfRenewed asks for another try of a call that is not repeated blindly, if its token has now been replaced.
func (c *restCatalog) againIfRenewed(err error) error {
	if c.client.renewAfter(err) {
		return fault.New(fault.Unavailable, "the catalog's token expired before the commit")
	}
	return err
}
