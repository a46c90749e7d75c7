package source

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/condition"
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
	// CreatedKey is commit.Table's.
	CreatedKey []int
	// Where is --where, or nil. The load applies it, so a source needs only to give all the rows that may pass.
	Where *condition.Condition
	// Sieve binds the load's conditions to some columns. It is nil if there is no Choice.
	Sieve func(columns schema.Schema) (Sieve, error)
	// Hash is what --hash makes of a column of text.
	Hash func(*rows.Column) *rows.Column
	// NullsDropped says that --missing lets an upsert write NULL to a column that the source has dropped.
	NullsDropped bool
	// NativeTypes says that the table can have PostgreSQL's own types.
	NativeTypes bool
	// Scan reads the table's column of this id, until emit returns an error.
	Scan func(ctx context.Context, id int, emit func(*rows.Column) error) error
}

// Sieve tells what the load will do with rows.
type Sieve struct {
	// Where is nil without --where.
	Where *condition.Test
	// Tests has that and the checks.
	Tests []*condition.Test
	// Fates has one for each row of a batch.
	Fates func(*rows.Batch) []Fate
}

// Fate is what the load does with a row that can be read.
type Fate uint8

// The fates.
const (
	Stored Fate = iota
	Filtered
	// Diverted rows delete their key, or fail a check.
	Diverted
)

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
	// LeftOut names the table's columns that the source has, under whatever name, and that the load does not store.
	LeftOut []string
	// Seen is what the table is to add to its Seen.
	Seen []string
	// Hashed has the source's names for the columns that --hash names, be it as they were called before.
	Hashed []string
}
