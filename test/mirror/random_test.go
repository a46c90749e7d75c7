package mirror

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to run, on each release and in both ways of capture")
	runs      = flag.Int("runs", 6, "the finished runs of each seed")
)

// One writer makes random changes. Each of its transactions moves the table clock and keeps a dump, so a mirror's own clock says which
// dump it must equal. Two others move money between the tables accounts and safes, in transactions that overlap.
const randomSchema = `
	create table oracle.history (tick int primary key, dump jsonb); create table clock (id int primary key, tick int); insert into clock values (1, 0);
	create table accounts (id int primary key, balance int); insert into accounts select g, 100 from generate_series(1, 20) g;
	create table safes (id serial primary key, balance int);
	create type mood as enum ('m0', 'other'); create schema sales;
	create table plain (id int primary key, n numeric, v text, m mood); create table whole (id int, n numeric, v text, m mood);
	alter table whole replica identity full;
	create table sales.indexed (id int not null unique, n numeric, v text, m mood);
	create table parts (id int primary key, n numeric, v text, m mood) partition by range (id);
	create table low partition of parts for values from (minvalue) to (10); create table high partition of parts for values from (10) to (maxvalue)`

const tick = `; update clock set tick = tick + 1; insert into oracle.history select tick, oracle.dump() - 'accounts' - 'safes' from clock`

func pick(dice *rand.Rand, choices ...string) string { return choices[dice.IntN(len(choices))] }

// randomChange may well be refused, as for a key that is taken.
func randomChange(dice *rand.Rand) string {
	template := pick(dice,
		"insert into TABLE (id, n, v, m) values (ID, NUMBER, TEXT, enum_first(null::mood))", "insert into TABLE (id, v) values (ID, TEXT), (ID + 20, null)",
		"update TABLE set n = NUMBER where id % 3 = ID % 3", "update TABLE set v = TEXT where id = ID", "update TABLE set id = ID where id = (select min(id) from TABLE)",
		"delete from TABLE where id % 7 = ID % 7", "savepoint s; delete from TABLE; rollback to s",
	)
	if dice.IntN(25) == 0 {
		template = pick(dice,
			"alter table TABLE add COLUMN int default ID", "alter table TABLE add COLUMN text", "alter table TABLE drop COLUMN", "alter table TABLE rename COLUMN to cID",
			"alter table TABLE alter COLUMN type bigint using length(COLUMN::text)", "alter table TABLE alter id type bigint", "alter table TABLE alter n type numeric using n + 1",
			"alter table TABLE add COLUMN int generated always as (length(v)) stored", "truncate TABLE", "alter table TABLE alter COLUMN type text",
			"alter table parts detach partition high", "alter table parts attach partition high for values from (10) to (maxvalue)",
			"alter table sales.indexed replica identity using index indexed_id_key", "alter table plain replica identity full", "alter table plain replica identity default",
			"do $$ begin execute format('alter type mood rename value %L to %L', enum_first(null::mood), 'mID'); end $$",
			"create table extra (id int primary key, n numeric, v text, m mood)", "drop table extra",
		)
	}
	return strings.NewReplacer(
		"TABLE", pick(dice, "plain", "plain", "whole", "sales.indexed", "parts", "extra"), "ID", strconv.Itoa(dice.IntN(20)), "COLUMN", "c"+strconv.Itoa(dice.IntN(3)),
		"NUMBER", pick(dice, "null", "1", "-2.50", "0.001", "123456789012.123456"),
		"TEXT", pick(dice, "null", "''", "'x'", "'Größe'", "(select string_agg(md5((g + "+strconv.Itoa(dice.IntN(9))+")::text), '') from generate_series(1, 80) g)"),
	).Replace(template)
}

// keepWriting runs transactions until ctx ends. A mirror must make none fail.
func keepWriting(ctx context.Context, t *testing.T, conn *pgx.Conn, next func() string) {
	for ctx.Err() == nil {
		statements := next()
		_, err := conn.Exec(t.Context(), "begin; "+statements+"; commit")
		if state := pgclient.State(err); err != nil && (state == "" || state == "40P01" || state == "55000") {
			t.Errorf("%s: %v", statements, err)
			return
		} else if err != nil {
			_, _ = conn.Exec(t.Context(), "rollback")
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestRandomTransactionsMigrationsAndKills(t *testing.T) {
	t.Parallel()
	for release, start := range map[string]func(testing.TB, ...string) *services.PostgresServer{"15": services.PrivatePostgres, "18": services.Postgres18} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			server := start(t, services.Logical...)
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				for _, capture := range []string{"scan", "log"} {
					t.Run(fmt.Sprintf("%s/%d", capture, seed), func(t *testing.T) {
						flags := "--skip-table oracle.* --capture " + capture + " " + []string{"--merge-mode merge-on-read", "", "--target", "--soft-delete gone"}[seed%4]
						playRandomly(siteOn(t, server, flags), seed)
					})
				}
			}
		})
	}
}

func playRandomly(s *site, seed uint64) {
	t := s.t
	s.sql(randomSchema + tick)
	writing, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for writer := range uint64(3) {
		conn, dice := services.Connect(t, s.source), rand.New(rand.NewPCG(seed, writer))
		writers.Go(func() {
			keepWriting(writing, t, conn, func() string {
				if writer == 0 {
					return randomChange(dice) + "; " + randomChange(dice) + tick
				}
				account, amount := 2*dice.IntN(10)+int(writer), dice.IntN(9)
				if dice.IntN(2) == 0 {
					return fmt.Sprintf("update accounts set balance = balance - %d where id = %d; select pg_sleep(0.0%[1]d); insert into safes (balance) values (%[1]d)", amount, account)
				}
				return fmt.Sprintf(`with taken as (delete from safes where id = (select id from safes limit 1 for update skip locked) returning balance)
					update accounts set balance = balance + (select coalesce(sum(balance), 0) from taken) where id = %d`, account)
			})
		})
	}
	dice, took := rand.New(rand.NewPCG(seed, 9)), 300*time.Millisecond
	for range *runs {
		if dice.IntN(2) == 0 {
			c := s.mirroring("")
			c.Start()
			time.Sleep(time.Duration(dice.Int64N(int64(took))))
			s.kill(c)
		}
		start := time.Now()
		s.finish(pick(dice, "", "--verify"))
		took = min(time.Since(start), time.Second)
		s.wantRows(s.value("select dump from oracle.history where tick = " + s.rows("clock", "tick")))
		balance := s.python(`print(sum(row["balance"] for row in read("accounts") + read("safes") if not row.get("gone")))`)
		testkit.Equal(t, "the money in two tables", balance, "2000")
	}
	stop()
	writers.Wait()
	s.finish("")
	s.mirror("--verify")
}

// finish runs a mirror until it succeeds. A table may fail only for the two reasons that a migration can give.
func (s *site) finish(flags string) {
	s.t.Helper()
	for {
		c := s.mirroring(flags)
		switch failed := c.Wait() == 4; {
		case failed && strings.Contains(c.ErrOut.String(), "without its soft-deleted rows"):
			flags += " --full-refresh"
		case !failed || !strings.Contains(c.ErrOut.String(), "was altered during the run"):
			s.ends(c, 0)
			return
		}
	}
}
