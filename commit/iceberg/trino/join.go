package trino

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Join applies a job's staged rows to a scratch table: Tally if it NeedsTally, then Merge, then for copy-on-write
// CopyLiveRows.
type Join struct {
	Client *Client
	Job    *commit.Job
	// Table has the schema Columns, and Staged has StagedSchema of that.
	Table, Staged catalog.Name
	Columns       schema.Schema
	// FirstSnapshot is Table before any statement.
	FirstSnapshot int64
	StagedRows    int64
	// HighestMark is at least that of every staged row.
	HighestMark rows.Mark
	// Distinct is true only if no key is staged twice.
	Distinct bool
	// NullKeys are the key columns that may be NULL in a staged row.
	NullKeys []int

	// keys counts the distinct staged keys. It is 0 until countKeys has run.
	keys int64
}

func (j *Join) rules() rules {
	return rules{spec: j.Job.Spec, columns: j.Columns, highestMark: j.HighestMark, repeats: j.keys != j.StagedRows, nullKeys: j.NullKeys}
}

func (j *Join) table() string  { return j.Client.table(j.Table) }
func (j *Join) staged() string { return j.Client.table(j.Staged) }

// run reports a step when Trino has taken it, and then every few seconds.
func (j *Join) run(ctx context.Context, step, sql string) ([]row, error) {
	const interval = 3 * time.Second
	var reported time.Time
	return j.Client.query(ctx, sql, func(id string, stats queryStats) {
		if j.Job.Progress == nil || time.Since(reported) < interval {
			return
		}
		line := fmt.Sprintf("%s: Trino query %s", step, id)
		if stats.TotalSplits > 0 {
			line += fmt.Sprintf(", %d of %d splits done, %d rows read", stats.CompletedSplits, stats.TotalSplits, stats.ProcessedRows)
		} else if stats.Queued && !reported.IsZero() {
			line += ", queued"
		}
		reported = time.Now()
		j.Job.Progress(line)
	})
}

// first runs a query that has at least one row.
func (j *Join) first(ctx context.Context, step, sql string) (row, error) {
	found, err := j.run(ctx, step, sql)
	if err == nil && len(found) == 0 {
		err = fault.New(fault.Internal, "Trino's answer has no row, while %s", step)
	}
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// countKeys reads only the staged keys, and where none repeats it spares later statements the choice of winners.
func (j *Join) countKeys(ctx context.Context) error {
	if j.Distinct {
		j.keys = j.StagedRows
	}
	if j.keys != 0 {
		return nil
	}
	counted, err := j.first(ctx, "counting keys", fmt.Sprintf("SELECT count(*) FROM (SELECT DISTINCT %s FROM %s)",
		j.rules().eachKey(", ", stagedName), j.staged()))
	if err != nil {
		return err
	}
	return counted.scan(&j.keys)
}

// Merge writes the new and changed rows, and position deletes for the old ones. It refuses what Tally would.
func (j *Join) Merge(ctx context.Context) error {
	if j.StagedRows == 0 {
		return nil
	}
	if err := j.countKeys(ctx); err != nil {
		return err
	}
	result, err := j.first(ctx, "merging", j.rules().merge(j.table(), j.staged()))
	if j.NeedsTally() {
		return err
	}
	// A NULL in a required column: the first name is Trino 434's. Its message names no row.
	if failure, ok := errors.AsType[*queryError](err); ok && (failure.ErrorName == "INVALID_ARGUMENTS" || failure.ErrorName == "CONSTRAINT_VIOLATION") {
		_, refusal := j.Tally(ctx)
		return cmp.Or(refusal, err)
	}
	if err != nil {
		return err
	}
	var changed int64
	if err := result.scan(&changed); err != nil || changed <= j.keys {
		return err
	}
	// MERGE quietly updates every row of a key that the table has twice.
	return j.duplicateKey(ctx, fmt.Sprintf("%s FOR VERSION AS OF BIGINT '%d'", j.table(), j.FirstSnapshot))
}

// CopyLiveRows writes the rows of some data files that no delete removes, into new files.
func (j *Join) CopyLiveRows(ctx context.Context, files []string) error {
	// Statistics would go with the scratch table, and Trino 434 fails to gather them if there is a fixed column.
	inserter, client := *j, *j.Client
	inserter.Client, client.session = &client, strings.ToLower(client.catalog)+".collect_extended_statistics_on_write=false"
	for list := range lists(files) {
		sql := fmt.Sprintf(`INSERT INTO %[1]s SELECT * FROM %[1]s WHERE "$path" IN (%[2]s)`, j.table(), list)
		if _, err := inserter.run(ctx, fmt.Sprintf("rewriting %d of the table's files", len(files)), sql); err != nil {
			return err
		}
	}
	return nil
}
