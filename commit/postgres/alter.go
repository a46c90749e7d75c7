package postgres

import (
	"context"
	"errors"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
)

func (d *database) Alter(context.Context, commit.Alteration) ([]schema.Change, error) {
	return nil, errors.ErrUnsupported
}
