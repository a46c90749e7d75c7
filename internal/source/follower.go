package source

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Follower is a Source whose columns have lasting identities and declared types, so that a table can follow their changes.
// A load calls Expect, Plan, Followed and ChooseTypes, and then Resolve, which calls Record. It plans again each time that it
// starts over.
type Follower interface {
	Expect(to Destination)
	Followed() Followed
	// ChooseTypes returns the request's known columns, with the types that they are to have.
	ChooseTypes(ctx context.Context, request Request) (schema.Schema, error)
	// Record notes in the origins of the resolved columns what the source's columns are now.
	Record(columns schema.Schema)
}

// Destination is the table that a Follower is loaded into.
type Destination struct {
	// Request has the table's columns, which are none if it is new. Its Grow is --evolve.
	Request
	// Declared is --schema.
	Declared schema.Schema
	// Keys and OrderBy name the columns whose values the commit compares.
	Keys    []string
	OrderBy string
	// Updated is --update-columns, and Marker the column of --delete-when.
	Updated []string
	Marker  string
	// CreatedKey and Seen are commit.Table's.
	CreatedKey []int
	Seen       []string
	// Where is --where, or empty. The load applies it, so a source needs only to give all the rows that may pass.
	Where string
	// NullsDropped says that --missing lets an upsert write NULL to a column that the source has dropped.
	NullsDropped bool
	// NativeTypes says that the table can have PostgreSQL's own types.
	NativeTypes bool
	// Scan reads the table's column of this id, until emit returns an error.
	Scan func(ctx context.Context, id int, emit func(*rows.Column) error) error
}

// Followed is what a Follower has found by comparing its columns with the table's.
type Followed struct {
	// Address is the source's in Origin.Sources.
	Address string
	// Columns are the table's, under their new names.
	Columns schema.Schema
	// Current returns the name that a column has now, given one that it may have had before.
	Current func(name string) string
	// Dropped names the table's columns that the source lacks, if it reads rows again that have not changed.
	Dropped []string
	// Seen is what the table is to add to its Seen.
	Seen []string
}
