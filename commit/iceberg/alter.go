package iceberg

import (
	"context"
	"errors"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
)

func (l *lake) Alter(context.Context, commit.Alteration) ([]schema.Change, error) {
	return nil, errors.ErrUnsupported
}
