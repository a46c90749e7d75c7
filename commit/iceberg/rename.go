package iceberg

import (
	"context"
	"errors"

	"github.com/lakeload/lakeload/commit"
)

func (l *lake) Rename(context.Context, *commit.Table, string) error { return errors.ErrUnsupported }

func (l *lake) Drop(context.Context, *commit.Table, bool) (commit.Swept, error) {
	return commit.Swept{}, errors.ErrUnsupported
}
