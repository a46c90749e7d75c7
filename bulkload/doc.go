// Package bulkload loads rows into Iceberg and PostgreSQL tables, exactly once.
//
// Any number of writers, in any number of processes, stage rows that nobody can see. One commit makes them all
// visible, or none of them. That holds through a crash at any point, a lost reply, a retried task and a second
// scheduler. A value arrives exactly as it was given, or its row is refused with the reason.
//
// # Loading rows
//
// Open a [Client], create a [Stream], fill a [Writer] and commit:
//
//	client, err := bulkload.Open(ctx, bulkload.Config{Lake: "./lake"})
//	defer client.Close()
//	stream, err := client.CreateStream(ctx, bulkload.StreamOptions{Table: "shop.orders"})
//	defer stream.Close()
//	w, err := stream.OpenWriter(ctx, 0)
//	defer w.Abort()
//	err = w.WriteRecord(ctx, record)
//	err = w.Finish(ctx)
//	result, err := stream.Commit(ctx, bulkload.CommitOptions{})
//
// Only Commit, or Submit, commits. Closing a handle or cancelling a context never does, and never cancels a stream.
//
// # Many processes
//
// Each writer has a slot, numbered from 0. Another process joins with [Client.AttachStream] or [Client.AttachLabel]
// and opens its own. A task that is run again opens its slot again, which replaces its earlier try.
//
// # Running a job twice
//
// Give the stream a label, such as the job's name and date. Creating it again resumes it, and once it has committed
// gives [ErrAlreadyCommitted].
//
// # Incremental jobs
//
// Name a checkpoint in [StreamOptions]. [Stream.Checkpoint] says where the last load stopped, and what you pass to
// [Stream.SetCheckpoint] is stored in the table by the same commit as the rows.
//
// # Files, topics and databases
//
// Package [github.com/lakeload/lakeload/bulkload/lake] loads those as the loader program does, and scans, rolls back and
// maintains tables.
//
// # Errors
//
// Errors are of type [*Error], and match the Err variables with errors.Is. After any error from Commit except
// [ErrOutcomeUnknown] and [ErrUntraceable], that call has not changed the table. After the first, call Commit again,
// from any process.
package bulkload
