// Package lake does from Go what the loader program does: it loads files, topics and databases, and scans, rolls back
// and maintains tables.
//
//	client, err := bulkload.Open(ctx, bulkload.Config{Lake: "./lake"})
//	defer client.Close()
//	result, err := lake.Load(ctx, client, lake.LoadOptions{Table: "shop.orders", Label: "2026-12-25"}, "orders.csv")
//
// Each field of the options is the flag of the same meaning, and a zero value means that it is not given.
// Errors are as in package bulkload. A job that only writes its own rows needs only that package, which links less.
package lake

//go:generate go run ../../tools/genoptions options.go

import (
	"context"
	"errors"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/internal/bridge"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
)

// Status is how a load ended.
type Status string

// The statuses. The last two come with an error.
const (
	// Committed means that this call made the rows visible.
	Committed Status = "committed"
	// AlreadyCommitted means that an earlier load with this label did.
	AlreadyCommitted Status = "already_committed"
	// NoChanges means that the source had nothing new.
	NoChanges Status = "no_changes"
	// DryRun means that the load would succeed.
	DryRun Status = "dry_run"
	// Failed means that the table is unchanged.
	Failed Status = "failed"
	// Unknown means that the commit may have applied, or may yet. With a label, the same call finds out; without one,
	// attach the stream and commit it.
	Unknown Status = "unknown"
)

// LoadResult says what a load did.
type LoadResult struct {
	Status Status
	bulkload.Result
	// Notes tell of guesses and skips that could surprise. The client's Logger gets them as they come.
	Notes []string
	// Skipped counts the files or messages that OnChanged, OnBadFile or OnGap passed over.
	Skipped int64
	// SkippedFiles names those of OnBadFile.
	SkippedFiles []string
	// Columns and BadRows are filled by a dry run. BadRows holds only the first few.
	Columns bulkload.Schema
	BadRows []BadRow
}

// BadRow is a row that does not fit the table.
type BadRow struct {
	Location string
	// Column is empty if the row as a whole is at fault.
	Column string
	Reason string
	// Text is the row as it was in the input, or as JSON if the input is not text.
	Text string
	// Shaped says that Text has only the stored columns, as JSON, because of Select, Exclude or Hash. With those, a row that
	// could not be parsed has no Text.
	Shaped bool
}

// Load moves sources into a table in one commit, as `loader load` does. A source is a file, a folder, a pattern,
// "-" for LoadOptions.Stdin, or an address such as s3://…, kafka://…, datahub://… or postgres://….
// With an error the result still has the status and, if there is one, the stream's id.
func Load(ctx context.Context, client *bulkload.Client, options LoadOptions, sources ...string) (LoadResult, error) {
	given, err := option.From(options)
	if err != nil {
		return LoadResult{Status: Failed}, bridge.Public(err)
	}
	opened, logger := bridge.Client(client)
	observer := &load.Observer{OnNote: func(note string) { logger.Info(note, "table", options.Table) }}
	report := load.Run(ctx, opened, load.Options{Sources: sources, Given: given, Stdin: options.Stdin}, observer)
	if err = report.Err(); err != nil && ctx.Err() != nil {
		if report.Error.Code == fault.Internal {
			report.Error.Code = fault.Interrupted
		}
		err = errors.Join(err, ctx.Err())
	}
	return resultOf(report), bridge.Public(err)
}

func resultOf(report load.Report) LoadResult {
	rows := report.Rows
	result := LoadResult{Status: Status(report.Status), Notes: report.Notes, Skipped: report.Skipped, Result: bulkload.Result{
		StreamID: report.StreamID, State: bulkload.State(report.State), SnapshotID: report.SnapshotID, Files: report.Files,
		Checkpoint: report.Checkpoint.Value,
		Rows: bulkload.Counts{
			Read: rows.Read, Inserted: rows.Inserted, Updated: rows.Updated, Deletes: rows.Deletes,
			Superseded: rows.Superseded, Rejected: rows.Rejected, Filtered: rows.Filtered, Deleted: rows.Deleted,
		},
	}}
	result.SchemaChanges, result.SkippedFiles = publicChanges(report.SchemaChanges), report.SkippedFiles
	for _, c := range report.Columns {
		result.Columns = append(result.Columns, bulkload.Column{ID: c.ID, Name: c.Name, Type: c.Type, Required: c.Required, Doc: c.Doc})
	}
	for _, bad := range report.BadRows {
		result.BadRows = append(result.BadRows, BadRow{Location: bad.Location, Column: bad.Column, Reason: bad.Reason, Text: bad.Text, Shaped: bad.Shaped})
	}
	return result
}
