package postgres

import (
	"context"
	"errors"

	"github.com/lakeload/lakeload/commit"
)

func (d *database) Rename(context.Context, *commit.Table, string) error { return errors.ErrUnsupported }

func (d *database) Drop(context.Context, *commit.Table, bool) (commit.Swept, error) {
	return commit.Swept{}, errors.ErrUnsupported
}
