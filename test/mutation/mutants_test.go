package mutation

const (
	iceberg = "commit/iceberg/"
	// anyPromise is for a fault that breaks one promise in some schedules, and another in others.
	anyPromise = "breaks a promise"
)

var (
	appendKilled    = check{folder: "test/crash", test: "TestAKilledLoadIsResumed/iceberg/append"}
	appendPowerLoss = check{folder: "test/crash", test: "TestALoadIsResumedAfterAPowerLoss/iceberg/append"}
	simulation      = check{"commit/simulation", "TestSchedulesKeepThePromise", "-schedules 10000"}
	onRealStore     = check{"commit/simulation", "TestTheRealStoreGivesTheSameSchedules", "-schedules 10000"}
	restoredBeside  = check{folder: "test/e2e", test: "TestARestoredStoreNeitherRepeatsNorDeletesACommit/PostgreSQL"}
	powerLoss       = check{folder: "test/crash", test: "TestALoadIsResumedAfterAPowerLoss/iceberg/create"}
)

var mutants = []mutant{
	{
		name: "token check", file: "commit/term.go",
		old: "case view.Applied() != nil:", new: "case false:",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "token that outlives expiry", file: iceberg + "plan.go",
		old: "d.set[tokenPrefix+r.job.StreamID] = string(token)", new: "",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "pruning only recorded tokens", file: iceberg + "records.go",
		old: "for _, stream := range recorded {", new: "for _, stream := range append(recorded, streams...) {",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "pinned head", file: iceberg + "metadata/update.go",
		old: "t.RequireRef(Main),", new: "",
		caughtBy: simulation, saying: "a rival's change is lost",
	},
	{
		name: "pinned head in a SQL catalog", file: iceberg + "catalog/sql.go",
		old: "AND metadata_location = $6`", new: "AND $6 = $6`",
		caughtBy: check{folder: iceberg, test: "TestAConflictIsPlannedAgainOnTheNewHead/sqlite"}, saying: "got error <nil>",
	},
	{
		name: "proof", file: "commit/term.go",
		old: "found, obstacle = t.prove(ctx)", new: "",
		caughtBy: simulation, saying: "the state lies",
	},
	{
		name: "proof by sequence number, not by head", file: iceberg + "session.go",
		old:      "case v.table.LastSequence >= intent.Sequence:",
		new:      "case v.table.LastSequence >= intent.Sequence, v.table.Head() != nil && formatID(v.table.Head().ID) != intent.Head:",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "intent before the commit", file: "commit/term.go",
		old: "if err := t.announce(ctx, plan.Intent()); err != nil {", new: "if err := t.announce(ctx, plan.Intent()); errors.Is(err, errLeaseLost) {",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "term of the lease", file: "statemachine/lease.go",
		old: "== CommitSubmitted && stream.Lease.Term == term &&", new: "== CommitSubmitted &&",
		caughtBy: onRealStore, saying: "the stores differ",
	},
	{
		name: "finishing a first commit after a cancel", file: "commit/term.go",
		old: "found, reason, obstacle = t.settle(ctx, ctx)", new: "",
		caughtBy: simulation, saying: "stuck",
	},
	{
		name: "gc sparing committed files", file: iceberg + "sweep.go",
		old: "if s.keyed[key] != \"\" || s.spare(key) {\n\t\treturn s.keyed[key] != \"\"", new: "if true {\n\t\treturn !s.spare(key) || path.Ext(key) == \".parquet\"",
		caughtBy: simulation, saying: "a live file is gone",
	},
	{
		name: "gc asking the table about each file", file: iceberg + "sweep.go",
		old: `s.err == nil && listed[key] == "" &&`, new: "s.err == nil &&",
		caughtBy: check{folder: iceberg, test: "TestGCSparesAFailedStreamsFileThatAnotherEngineAdded"}, saying: "what is swept",
	},
	{
		name: "gc sparing a table that has left the catalog", file: iceberg + "sweep.go",
		old: "if vanished && left.Result == nil {", new: "if false {",
		caughtBy: simulation, saying: "a live file is gone",
	},
	{
		name: "following a renamed table", file: iceberg + "trace.go",
		old: "case other != nil && other.UUID == spec.Table.UUID:", new: "case false:",
		caughtBy: check{folder: "test/e2e", test: "TestARestoredStoreFindsItsCommitInARenamedTable"}, saying: "want COMMIT_SUCCESS",
	},
	{
		name: "receipt that outlives the token", file: iceberg + "trace.go",
		old: "case at >= 0:", new: "case false:",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "receipt that covers retries", file: iceberg + "receipts.go",
		old: "d.snapshot.Summary[summaryOrigin] = origin", new: "",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "ledger row that covers retries", file: "commit/postgres/ledger.go",
		old: "return completeOrigin(ctx, tx, job, *result)", new: "return nil",
		caughtBy: restoredBeside, saying: "restore_test.go",
	},
	{
		name: "refusal past the horizon", file: iceberg + "trace.go",
		old: "!h.hides(origin) ||", new: "true ||",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "horizon sparing open streams", file: iceberg + "receipts.go",
		old: " && !slices.Contains(h.Open, origin)", new: "",
		caughtBy: simulation, saying: "though the table is still there",
	},
	{
		name: "horizon distrusting the store", file: iceberg + "receipts.go",
		old: ` || r.horizon.hides(origin) || dropped[origin] != ""`, new: "",
		caughtBy: check{folder: iceberg, test: "TestARestoredStoreCannotPassACommittedStreamForOpen"}, saying: "got error <nil>",
	},
	{
		name: "label that outlives expiry", file: iceberg + "trace.go",
		old: "if r.label == digest &&", new: "if false &&",
		caughtBy: simulation, saying: "applied twice: the label",
	},
	{
		name: "noticing a restored catalog", file: iceberg + "trace.go",
		old: "return commit.Lost, err", new: "return commit.InEffect, err",
		caughtBy: simulation, saying: "a label lies",
	},
	{
		name: "noticing it past the horizon", file: "internal/engine/reconcile.go",
		old: "return commit.Lost, nil", new: "return commit.InEffect, nil",
		caughtBy: check{folder: "test/e2e", test: "TestNoLabelClaimsRowsThatARestoredCatalogLacks/by_the_store"}, saying: "exit status 0, want 1",
	},
	{
		name: "asking the table before a slot is opened", file: "internal/engine/writer.go",
		old: "err := s.checkNotApplied(ctx);", new: "err := error(nil);",
		caughtBy: restoredBeside, saying: "exit status 0, want 1",
	},
	{
		name: "asking the table before a cancel", file: "internal/engine/stream.go",
		old: "unconfirmed := s.catchUp(ctx)", new: "var unconfirmed error",
		caughtBy: restoredBeside, saying: "want COMMIT_SUCCESS",
	},
	{
		name: "checkpoint that must not have moved", file: iceberg + "checkpoint.go",
		old: "return change.CheckFrom(t.checkpoint(change.Name, header))", new: "_ = header\n\treturn nil",
		caughtBy: simulation, saying: "a gap or a repeat",
	},
	{
		name: "maintenance sparing live streams", file: iceberg + "unused.go",
		old: "names[stream], names[path.Base(folder)] = true, true", new: "_, _ = stream, folder",
		caughtBy: simulation, saying: anyPromise,
	},
	{
		name: "fsync of a file", file: "staging/local_upload.go",
		old: "err := u.file.Sync();", new: "err := error(nil);",
		caughtBy: powerLoss, saying: "is damaged",
	},
	{
		name: "fsync of its folder", file: "staging/local_upload.go",
		old: "return disk.SyncFolder(u.disk, filepath.Dir(u.path))", new: "return nil",
		caughtBy: powerLoss, saying: "is missing",
	},
	{
		name: "fsync of the state store", file: "statemachine/dialect.go",
		old: "PRAGMA synchronous = FULL", new: "PRAGMA synchronous = NORMAL",
		caughtBy: powerLoss, saying: "there is no stream",
	},
	{
		name: "fsync of the catalog", file: iceberg + "catalog/database.go",
		old: `"FULL"`, new: `"NORMAL"`,
		caughtBy: powerLoss, saying: "there is no Iceberg catalog",
	},
	{
		name: "fsync of a new folder's parent", file: "internal/sys/disk/folder.go",
		old: "err = SyncFolder(fsys, parent)", new: "",
		caughtBy: appendPowerLoss, saying: "the table of a stream",
	},
	{
		name: "fsync of metadata files alone", file: "staging/local_upload.go",
		old: "err := u.file.Sync();", new: `err := func() error { if filepath.Ext(u.path) == ".json" { return nil }; return u.file.Sync() }();`,
		caughtBy: appendPowerLoss, saying: "metadata is damaged",
	},
	{
		name: "fsync for a folder's dead maker", file: "internal/sys/disk/folder.go",
		old: "exists && !empty", new: "exists && (empty || !empty)",
		caughtBy: appendKilled, saying: "is missing",
	},
	{
		name: "fsync of what a killed commit wrote", file: iceberg + "catalog/database.go",
		old: "PRAGMA wal_checkpoint(PASSIVE)", new: "",
		caughtBy: appendKilled, saying: "the table of a stream that is COMMIT_SUCCESS",
	},
	{
		name: "fsync after a delete", file: "staging/local_delete.go",
		old: "folders[filepath.Dir(path)] = true", new: "",
		caughtBy: check{folder: "test/crash", test: "TestGCOnIceberg/power_loss"}, saying: "stray files",
	},
	{
		name: "fsync of the rejects that a killed load delivered", file: "internal/engine/rejects.go",
		old: "return disk.SyncFolder(fsys, filepath.Dir(path))", new: "return nil",
		caughtBy: check{folder: "test/crash", test: "TestAKilledLoadIsResumed/iceberg/rejects"}, saying: "the files that have the bad row",
	},
	{
		name: "fsync of what a killed process told the store", file: "statemachine/dialect.go",
		old: "PRAGMA wal_checkpoint(PASSIVE)", new: "",
		caughtBy: appendKilled, saying: "the state after a later power loss",
	},
}
