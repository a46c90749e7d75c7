package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

// besidePostgres has a PostgreSQL target, and its state store in the lake.
func besidePostgres(t *testing.T) *site {
	s := onLake(t)
	s.config.Target, s.reader = services.Postgres(t), nil
	return s
}

// backUp copies one of the lake's databases while no process runs. The copy can be restored any number of times.
func (s *site) backUp(name string) (restore func()) {
	copies := map[string][]byte{}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		path := filepath.Join(s.config.Lake, name+suffix)
		content, err := os.ReadFile(path)
		if copies[path] = content; !errors.Is(err, fs.ErrNotExist) {
			testkit.Check(s.t, err)
		}
	}
	return func() {
		for path, content := range copies {
			if testkit.Check(s.t, os.RemoveAll(path)); content != nil {
				testkit.Check(s.t, os.WriteFile(path, content, 0o644))
			}
		}
	}
}

// withStore changes the state store behind the program's back, to leave a stream as a crash or an outage would.
func (s *site) withStore(change func(statemachine.Store) error) {
	store, err := statemachine.Open(s.t.Context(), filepath.Join(s.config.Lake, "state.db"), statemachine.Options{})
	testkit.Check(s.t, err)
	testkit.Check(s.t, errors.Join(change(store), store.Close()))
}

// run takes a command whose words are split at spaces.
func (s *site) run(words string) *process { return s.command(strings.Fields(words)...) }

// commitInSteps commits the rows 2 and 3 as a stream that fails once and is retried, with a backup at each state.
func (s *site) commitInSteps() (id string, backups map[string]func()) {
	ctx, backups := s.t.Context(), map[string]func(){}
	id = s.run("stream create --writers 2 --label night --table " + s.table).succeeds().StreamID
	s.run("stream write --slot 0 " + id + " " + s.file("2.csv", "id", "2")).succeeds()
	backups["CREATED"] = s.backUp("state.db")
	s.run("stream write --slot 1 " + id + " " + s.file("3.csv", "id", "3")).succeeds()
	s.run("stream seal " + id).succeeds()
	backups["SEALED"] = s.backUp("state.db")
	s.withStore(func(store statemachine.Store) error { return store.Submit(ctx, id, []byte("{}")) })
	backups["COMMIT_SUBMITTED"] = s.backUp("state.db")
	s.withStore(func(store statemachine.Store) error {
		stream, _, err := store.AcquireLease(ctx, id, "test", time.Minute)
		return errors.Join(err, store.Fail(ctx, id, stream.Lease.Term, errors.New("an outage"), false))
	})
	backups["COMMIT_FAILED"] = s.backUp("state.db")
	s.run("stream retry " + id).succeeds()
	return id, backups
}

const expireAllButTheHead = `
old = [s.snapshot_id for s in table.snapshots() if s != table.current_snapshot()]
table.maintenance.expire_snapshots().by_ids(old).commit()`

func TestARestoredStoreNeitherRepeatsNorDeletesACommit(t *testing.T) {
	t.Parallel()
	afterwards := map[string]func(*site){
		"expired":    func(s *site) { s.python(expireAllButTheHead) },
		"compacted":  func(s *site) { s.maintaining().succeeds() },
		"PostgreSQL": func(s *site) { s.run("gc").succeeds() },
	}
	for name, tidy := range afterwards {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSite := onLake
			if name == "PostgreSQL" {
				newSite = besidePostgres
			}
			s := newSite(t)
			s.load(s.file("1.csv", "id", "1"))
			id, backups := s.commitInSteps()
			s.load(s.file("4.csv", "id", "4"))
			tidy(s)
			for state, restore := range backups {
				commands := []string{"stream cancel ", "stream commit "}
				if state == "COMMIT_FAILED" {
					commands = append(commands, "stream retry ")
				}
				for _, command := range commands {
					restore()
					testkit.Equal(t, state+", then "+command, s.run(command+id).succeeds().State, "COMMIT_SUCCESS")
					s.run("gc").succeeds()
				}
			}
			backups["CREATED"]()
			s.run("stream write --slot 1 "+id+" "+s.file("9.csv", "id", "9")).exits(1, "COMMIT_SUCCESS")

			backups["COMMIT_FAILED"]()
			s.withStore(func(store statemachine.Store) error { return store.ShiftClock(t.Context(), 50*time.Hour) })
			s.run("gc").succeeds()
			testkit.Equal(t, "the rows inserted", s.run("stream commit --label night --table "+s.table).succeeds().Rows.Inserted, 2)
			s.wantRows("1", "2", "3", "4")
		})
	}
}

func TestARestoredStoreFindsItsCommitInARenamedTable(t *testing.T) {
	t.Parallel()
	s := onLake(t)
	s.load(s.file("1.csv", "id", "1"))
	id, backups := s.commitInSteps()
	s.load(s.file("4.csv", "id", "4"))
	s.python(expireAllButTheHead + "\ncatalog.rename_table(args[0], 'shop.renamed')")
	s.load(s.file("5.csv", "id", "5"))
	for _, command := range []string{"stream cancel ", "stream commit "} {
		backups["SEALED"]()
		testkit.Equal(t, command, s.run(command+id).succeeds().State, "COMMIT_SUCCESS")
		s.run("gc").succeeds()
	}
	s.wantRows("5")
	s.table = "shop.renamed"
	s.wantRows("1", "2", "3", "4")
}

func TestALabelOutlivesTheStoreAndItsSnapshot(t *testing.T) {
	t.Parallel()
	siteKinds{"lake": onLake, "PostgreSQL": besidePostgres}.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		s.load(s.file("1.csv", "id", "1"))
		restore := s.backUp("state.db")
		s.load(s.file("2.csv", "id", "2"), "--label", "night")
		if s.load(s.file("3.csv", "id", "3")); s.reader != nil {
			s.maintaining().succeeds()
		}
		s.loading("2.csv --label night --state new.db").exits(1, "label_conflict", "committed already")
		restore()
		s.loading("2.csv --label night").exits(1, "label_conflict", "committed already")
		s.wantRows("1", "2", "3")
	})
}

// forgetful makes a table that keeps a receipt of one commit, and of two with labels.
func (s *site) forgetful() *site {
	s.command("table", "create", s.table, "--schema", "id long", "--property", "lakeload.keep-receipts=1").succeeds()
	return s
}

func TestNoLabelClaimsRowsThatARestoredCatalogLacks(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*site) *site{"by its receipts": func(s *site) *site { return s }, "by the store": (*site).forgetful} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := prepare(onLake(t))
			s.load(s.file("1.csv", "id", "1"), "--label", "kept")
			restore := s.backUp("catalog.db")
			lost := s.load(s.file("2.csv", "id", "2"), "--label", "lost").StreamID
			restore()
			// Another engine takes the lost commit's sequence number.
			s.python("import pyarrow\ntable.append(pyarrow.table({'id': [3]}))")
			for _, id := range []string{"4", "5", "6"} {
				s.load(s.file("later.csv", "id", id), "--label", id)
			}
			s.maintaining().succeeds()
			s.loading("2.csv --label lost").exits(1, "label_conflict", "a restore")
			s.run("stream commit "+lost).exits(1, "a restore")
			testkit.Equal(t, "the label from before the backup", s.load("1.csv --label kept").Status, "already_committed")
			s.load("2.csv --label again")
			s.wantRows("1", "2", "3", "4", "5", "6")
		})
	}
}

func TestATableThatHasForgottenRefusesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	s := onLake(t).forgetful()
	var ids []string
	for _, row := range []string{"1", "2"} {
		ids = append(ids, s.run("stream create --table "+s.table).succeeds().StreamID)
		s.run("stream write --slot 0 " + ids[len(ids)-1] + " " + s.file("in.csv", "id", row)).succeeds()
	}
	applied, longOpen := ids[0], ids[1]
	restore := s.backUp("state.db")
	s.run("stream commit " + applied).succeeds()
	for _, row := range []string{"3", "4", "5"} {
		s.load(s.file("in.csv", "id", row))
	}
	s.python(expireAllButTheHead)
	for _, command := range []string{"stream commit ", "stream cancel "} {
		restore()
		s.run(command+applied).exits(3, "untraceable", "loader scan shop.orders")
		s.run("gc").succeeds()
	}
	s.run("stream commit " + longOpen).succeeds()
	s.wantRows("1", "2", "3", "4", "5")
}
