// Package bridge lends package lake what package bulkload keeps from its users. bulkload sets the variables as it starts.
package bridge

import (
	"log/slog"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
)

var (
	// Client returns what a *bulkload.Client holds.
	Client func(client any) (*engine.Client, *slog.Logger)
	// Public returns an error as a *bulkload.Error, and nil as nil.
	Public func(error) error
)

// Spelling names options as the fields of the Go API.
var Spelling = option.Spelling{Name: (*option.Option).GoName, Assign: ": ", Choice: option.CamelCase}
