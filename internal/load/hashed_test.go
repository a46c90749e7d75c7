package load

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// markedSite has streams on one table, whose marks are checked where no load has looked at them first.
type markedSite struct {
	t        *testing.T
	client   *engine.Client
	database string
}

const marked = "a.b"

func onBothTargetsMarked(t *testing.T, test func(markedSite)) {
	t.Setenv("LAKELOAD_HASH_KEY", "first")
	for name, database := range map[string]string{"Iceberg": "", "PostgreSQL": services.Postgres(t)} {
		t.Run(name, func(t *testing.T) {
			client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir(), Database: database}))
			defer client.Close()
			test(markedSite{t, client, database})
		})
	}
}

func (s markedSite) create(flags ...string) (*engine.Stream, error) {
	return CreateStream(s.t.Context(), s.client, options.Of(s.t, append(flags, "table="+marked, "schema=id long, mail string")...))
}

// stage returns a stream that has one row.
func (s markedSite) stage(flags ...string) *engine.Stream {
	s.t.Helper()
	stream, err := s.create(flags...)
	testkit.Check(s.t, err)
	input := Options{Sources: []string{"-"}, Stdin: strings.NewReader(`{"id":1,"mail":"a@b"}`)}
	testkit.Check(s.t, WriteSlot(s.t.Context(), s.client, stream, 0, input, &Observer{}))
	return stream
}

func (s markedSite) commit(stream *engine.Stream) error {
	_, err := stream.Commit(s.t.Context(), option.Set{}, engine.WaitOptions{})
	return err
}

func (s markedSite) table() *commit.Table { return testkit.Must(s.client.Table(s.t.Context(), marked)) }

func (s markedSite) wantHashed(want string) {
	s.t.Helper()
	testkit.Equal(s.t, "the hashed column", commit.FirstHashed(s.table().Schema), want)
}

func (s markedSite) alter(edits schema.Edits) error {
	_, err := s.client.AlterTable(s.t.Context(), marked, engine.TableEdits{Columns: edits})
	return err
}

func (s markedSite) drop() { testkit.Must(s.client.DropTable(s.t.Context(), s.table(), false)) }

func TestRivalsCannotMixHashesWithOtherValues(t *testing.T) {
	onBothTargetsMarked(t, func(s markedSite) {
		stage := func(key string) *engine.Stream {
			if s.t.Setenv("LAKELOAD_HASH_KEY", key); key == "" {
				return s.stage()
			}
			return s.stage("hash=mail")
		}
		for _, exists := range []bool{false, true} {
			for _, keys := range [][2]string{{"", "k"}, {"k", ""}, {"k", "other"}, {"k", "k"}} {
				if exists {
					testkit.Must(s.client.CreateTable(s.t.Context(), marked, testkit.Must(schema.Parse("id long, mail string")), "", nil))
				}
				first, second := stage(keys[0]), stage(keys[1])
				testkit.Check(s.t, s.commit(first))
				if err := s.commit(second); keys[0] == keys[1] {
					testkit.Check(s.t, err)
				} else {
					testkit.WantError(s.t, err, fault.SchemaMismatch, `"mail"`, "hashed")
					testkit.Check(s.t, s.commit(stage(keys[0])))
				}
				s.drop()
			}
		}
	})
}

func TestAHashedColumnStaysSo(t *testing.T) {
	onBothTargetsMarked(t, func(s markedSite) {
		testkit.Check(s.t, s.commit(s.stage()))
		overwrite := s.stage("hash=mail", "mode=overwrite")
		testkit.Check(s.t, s.commit(overwrite))
		if s.database == "" {
			head := s.table().Head.ID
			testkit.Must(s.client.Rollback(s.t.Context(), marked, commit.Rollback{Before: overwrite.ID()}))
			s.wantHashed("")
			testkit.Must(s.client.Rollback(s.t.Context(), marked, commit.Rollback{Snapshot: head}))
		} else {
			services.Query(s.t, s.database, "ALTER TABLE a.b ALTER mail TYPE varchar(64)")
			services.Query(s.t, s.database, "CREATE TABLE a.copy AS TABLE a.b")
			services.Query(s.t, s.database, "DROP TABLE a.b")
			services.Query(s.t, s.database, "ALTER TABLE a.copy RENAME TO b")
			_, err := s.create()
			testkit.WantError(s.t, err, fault.Refused, "restored or replaced")
			_, advice, _ := strings.Cut(fault.From(err).Hint, "SQL: ")
			services.Query(s.t, s.database, advice[:strings.Index(advice, ";")])
			testkit.Equal(s.t, "the ledger's format", services.Query(s.t, s.database, "TABLE lakeload.format"), []string{"2"})
		}
		_, err := s.create()
		testkit.WantError(s.t, err, fault.SchemaMismatch, "clear text", "--hash mail")
		hashing := s.stage("hash=mail")
		testkit.WantError(s.t, hashing.CheckUnshaped(), fault.Usage, "hash")
		testkit.Check(s.t, s.commit(hashing))

		s.t.Setenv("LAKELOAD_HASH_KEY", "second")
		_, err = s.create("hash=mail")
		testkit.WantError(s.t, err, fault.SchemaMismatch, "another key")
		testkit.Check(s.t, s.alter(schema.Edits{Rename: []string{"mail=post"}}))
		s.wantHashed("post")
		testkit.WantError(s.t, s.alter(schema.Edits{Retype: []string{"post=binary"}}), fault.SchemaMismatch, "--drop-column post")
		testkit.Check(s.t, s.alter(schema.Edits{Drop: []string{"post"}}))
		testkit.Check(s.t, s.commit(s.stage("hash=mail", "evolve")))
		s.wantHashed("mail")
	})
}

func TestPartsOfColumnsAreHashedToo(t *testing.T) {
	onBothTargetsMarked(t, func(s markedSite) {
		load := func(flags ...string) error {
			return Run(s.t.Context(), s.client, piped(s.t, `{"who":{"mail":"a@b"},"id":1}`, append(flags, "table="+marked)...), &Observer{}).Err()
		}
		flags, want := []string{"hash=who.mail"}, "who.mail"
		if s.database != "" {
			_, err := CreateStream(s.t.Context(), s.client, options.Of(s.t, "table="+marked, "schema=who struct<mail string>", flags[0]))
			testkit.WantError(s.t, err, fault.Unsupported, "jsonb", "--flatten")
			flags, want = []string{"hash=who_mail", "flatten"}, "who_mail"
		}
		testkit.Check(s.t, load(flags...))
		testkit.Check(s.t, load(flags...))
		s.wantHashed(want)
		column, _, _ := strings.Cut(want, ".")
		testkit.WantError(s.t, s.alter(schema.Edits{Retype: []string{column + "=binary"}}), fault.SchemaMismatch, "--drop-column "+column)
		testkit.Check(s.t, s.alter(schema.Edits{Drop: []string{column}}))
		s.wantHashed("")
	})
}

func TestWhatATableHasSeenOnlyGrows(t *testing.T) {
	onBothTargetsMarked(t, func(s markedSite) {
		ctx := s.t.Context()
		stage := func(ofStream, ofSlot string) *engine.Stream {
			stream := testkit.Must(s.client.CreateShared(ctx, options.Of(s.t, "table="+marked, "schema=id long"), engine.StreamOptions{Seen: []string{ofStream}}))
			w := testkit.Must(stream.OpenWriter(ctx, 0, engine.WriterOptions{}))
			testkit.Check(s.t, w.Saw(ctx, []string{ofSlot}))
			testkit.Check(s.t, w.Finish(ctx))
			return stream
		}
		first, rival := stage("d", "b"), stage("c", "b")
		testkit.Check(s.t, s.commit(first))
		_, err := rival.Commit(ctx, options.Of(s.t, "min-rows=1"), engine.WaitOptions{})
		testkit.WantError(s.t, err, fault.Refused)
		testkit.Equal(s.t, "what a failed commit leaves", s.table().Seen, []string{"b", "d"})
		retry := testkit.Must(rival.Retry(ctx))
		testkit.Must(retry.Commit(ctx, options.Of(s.t, "min-rows=0"), engine.WaitOptions{}))
		if s.database == "" {
			testkit.Must(s.client.Rollback(ctx, marked, commit.Rollback{Before: retry.ID()}))
			testkit.Must(s.client.Maintain(ctx, marked, engine.MaintenanceOf(options.Of(s.t, "keep-for=0s"))))
		}
		testkit.Check(s.t, s.alter(schema.Edits{Add: []string{"note string"}}))
		testkit.Check(s.t, s.client.RenameTable(ctx, marked, "a.c"))
		testkit.Check(s.t, s.client.RenameTable(ctx, "a.c", marked))
		testkit.Equal(s.t, "what the table has seen", s.table().Seen, []string{"b", "c", "d"})
		s.drop()
		testkit.Check(s.t, s.commit(stage("a", "a")))
		testkit.Equal(s.t, "what its successor has", s.table().Seen, []string{"a"})
	})
}
