package syncs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var refresh, forced = Request{FullRefresh: true}, Request{FullRefresh: true, Force: true}

// expect runs the sync, and checks how each entry ended and what the tables then hold.
func (r *rig) expect(runner *Runner, request Request, statuses string, tablesAndRows ...string) Run {
	r.t.Helper()
	run := r.run(runner, request)
	if outcomes(run) != statuses {
		r.t.Fatalf("got %s, want %s: %+v", outcomes(run), statuses, run.Failures())
	}
	for i := 0; i < len(tablesAndRows); i += 2 {
		r.equal(strings.Join(randomrows.Scan(r.t, runner.Client, tablesAndRows[i], "", randomrows.Lines), "; "), tablesAndRows[i+1])
	}
	return run
}

func (r *rig) expectRefusal(runner *Runner, mention string) {
	r.t.Helper()
	run, err := runner.Run(r.t.Context(), r.sync, refresh)
	testkit.WantError(r.t, err, fault.Refused, mention, "--force")
	r.equal(run.ID, "")
}

func onBothTargets(t *testing.T, test func(t *testing.T, database string)) {
	t.Parallel()
	t.Run("Iceberg", func(t *testing.T) { test(t, "") })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, services.Postgres(t)) })
}

func TestAFullRefreshOfFilesSetsTheirCheckpoint(t *testing.T) {
	onBothTargets(t, func(t *testing.T, database string) {
		r := newRig(t, `defaults: {source: in, incremental: true, evolve: true}, tables: [{table: public.log},
			{table: public.last, mode: upsert, key: [id], delete-when: v=x, soft-delete: gone, missing: keep}]`)
		r.config.Database = database
		runner := r.process()
		r.write("in/1.csv", "id,v\n1,a\n2,b\n")
		r.expect(runner, Request{}, "committed committed")
		r.write("in/1.csv", "id,v,w\n1,changed,5\n2,b,6\n")
		r.write("in/2.csv", "id,v\n1,c\n2,x\n")
		stopped := r.expect(runner, Request{}, "failed failed").Tables[0]
		r.equal(strings.Contains(stopped.Error.Hint, "`loader sync run nightly --table public.log --full-refresh --config "), true)

		const log, last = `1, "c", NULL; 1, "changed", 5; 2, "b", 6; 2, "x", NULL`, "1, false, 5; 2, true, 6"
		labelled := Request{FullRefresh: true, Label: "again"}
		r.equal(r.expect(runner, labelled, "committed committed", "public.log", log, "public.last", last).FullRefresh, true)
		r.expect(runner, labelled, "already_committed already_committed")
		r.write("in/3.csv", "id,v\n3,d\n")
		r.expect(runner, Request{Label: "again"}, "committed committed", "public.log", log+`; 3, "d", NULL`, "public.last", last+"; 3, false, NULL")
	})
}

func TestAFullRefreshThatIsCutOffIsFinishedAsOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, twoTables)
	r.write("b.csv", "id\n1\n")
	r.run(r.process(), Request{})
	runner, reached, release := r.stalled(1)
	scheduler := NewScheduler(runner, []*Sync{r.sync})
	started := testkit.Must(scheduler.Start(t.Context(), "nightly", refresh))
	<-reached
	scheduler.halt(errShutdown)
	release()
	scheduler.working.Wait()
	run := r.expect(r.process(), refresh, "committed committed", "shop.a", "1", "shop.b", "1")
	r.equal(run.ID, started.ID)
}

func TestAFullRefreshOfASharedTableNeedsForceAndThenLoadsEveryEntry(t *testing.T) {
	t.Parallel()
	r := newRig(t, `defaults: {table: shop.t, incremental: true}, tables: [{table: shop.own, source: a.csv},
		{source: a.csv}, {source: b.csv, checkpoint: b}, {source: c.csv}]`)
	r.write("b.csv", "id\n2\n")
	r.write("c.csv", "id\n3\n")
	runner := r.process()
	r.expect(runner, Request{}, "committed committed committed committed")
	r.write("a.csv", "id\n10\n")
	r.expectRefusal(runner, "3 entries")
	r.expect(runner, forced, "committed committed committed committed", "shop.t", "10; 2; 3")
	r.expect(runner, Request{}, "no_changes no_changes no_changes no_changes")

	all := testkit.Must(r.parse("syncs: {nightly: {tables: [{table: shop.t, source: a.csv, incremental: true}]}}"))
	r.sync = all[0]
	r.expectRefusal(runner, `checkpoint "b"`)
	all = testkit.Must(r.parse("syncs: {nightly: {tables: [{table: shop.own, source: a.csv}]}, other: {tables: [{table: shop.own, source: b.csv}]}}"))
	r.sync = all[0]
	r.expectRefusal(runner, "sync other")
}

func TestAFullRefreshKeepsOtherPartitionsAndTheGuards(t *testing.T) {
	t.Parallel()
	r := newRig(t, `tables: [{table: shop.t, source: us.csv, partition-by: region}]`)
	r.write("us.csv", "id,region\n1,us\n")
	r.write("eu/1.csv", "id,region\n2,eu\n3,eu\n4,eu\n")
	runner := r.process()
	r.expect(runner, Request{}, "committed")
	r.sync = testkit.Must(r.parse("syncs: {nightly: {tables: [{table: shop.t, source: eu, incremental: true, partition: region=eu, max-delete: 30%}]}}"))[0]
	r.expect(runner, Request{}, "committed")
	r.write("eu/1.csv", "id,region\n5,eu\n")
	failed := r.expect(runner, refresh, "failed").Tables[0]
	r.equal([]any{failed.Error.Code, strings.Contains(failed.NextCommand, "--table shop.t --full-refresh")}, []any{fault.Refused, true})
	r.write("eu/2.csv", "id,region\n6,eu\n")
	r.expect(runner, refresh, "committed", "shop.t", `1, "us"; 5, "eu"; 6, "eu"`)
	r.expect(runner, Request{}, "no_changes")
}

// broker has the topic t, of one partition.
type broker struct {
	*kfake.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func newBroker(t *testing.T) broker {
	cluster := testkit.Must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t")))
	t.Cleanup(cluster.Close)
	client := testkit.Must(kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0)))
	t.Cleanup(client.Close)
	return broker{cluster, t, client, kadm.NewClient(client)}
}

// send sends a tombstone for an empty value.
func (b broker) send(id int, value string) {
	record := &kgo.Record{Key: fmt.Append(nil, id)}
	if value != "" {
		record.Value = fmt.Appendf(nil, `{"id":%d,"v":%q}`, id, value)
	}
	testkit.Check(b.t, b.client.ProduceSync(b.t.Context(), record).FirstErr())
}

func (b broker) expire(before int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("t", 0, before, -1)
	testkit.Must(b.admin.DeleteRecords(b.t.Context(), offsets))
}

func TestAFullRefreshOfACompactedOrRemadeTopic(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	testkit.Must(b.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, "t"))
	r := newRig(t, `defaults: {source: "kafka://`+b.ListenAddrs()[0]+`/t", on-gap: skip}, tables: [{table: shop.last, mode: upsert, key: [id]}, {table: shop.log}]`)
	runner := r.process()
	for i, id := range []int{1, 2, 2, 3} {
		b.send(id, fmt.Sprint(i))
	}
	r.expect(runner, Request{}, "committed committed")
	r.expect(runner, refresh, "committed committed")
	b.Compact()
	r.expectRefusal(runner, "table shop.log: topic t, partition 0 has lost messages that the table holds (offsets 1 to 1")
	r.expect(runner, Request{FullRefresh: true, Tables: []string{"shop.last"}}, "committed", "shop.last", `1, "0"; 2, "2"; 3, "3"`)

	testkit.Must(b.admin.DeleteTopic(t.Context(), "t"))
	testkit.Must(b.admin.CreateTopic(t.Context(), 1, 1, nil, "t"))
	r.expectRefusal(runner, "made again")
	r.expect(runner, Request{}, "committed committed")
	r.expectRefusal(runner, "skipped a gap")
}

func TestAFullRefreshOfATopicRefusesToLoseLoadedMessages(t *testing.T) {
	onBothTargets(t, func(t *testing.T, database string) {
		cluster := newBroker(t)
		send, expire := cluster.send, cluster.expire
		r := newRig(t, `defaults: {source: "kafka://`+cluster.ListenAddrs()[0]+`/t", mode: upsert, key: [id]},
			tables: [{table: public.soft, soft-delete: gone}, {table: public.late, from: latest}]`)
		r.config.Database = database
		runner := r.process()
		send(0, "never loaded")
		expire(1)
		send(1, "a")
		r.expect(runner, Request{}, "committed committed", "public.late", "")
		send(2, "b")
		send(2, "c")
		send(2, "")
		r.expect(runner, refresh, "committed committed", "public.soft", `1, "a", false; 2, "c", true`, "public.late", `1, "a"`)
		r.expect(runner, Request{}, "no_changes no_changes")
		send(3, "d")
		expire(2)
		r.expectRefusal(runner, "offsets 1 to 1 are gone")
		r.expect(runner, forced, "committed committed", "public.late", `3, "d"`)
		r.expect(runner, refresh, "committed committed")
	})
}

func TestARestartedSequenceOffersAFullRefresh(t *testing.T) {
	t.Parallel()
	source := services.Postgres(t)
	for _, statement := range []string{"CREATE TABLE t (id serial PRIMARY KEY, v text)", "INSERT INTO t (v) VALUES ('a'), ('b')"} {
		services.Query(t, source, statement)
	}
	r := newRig(t, `defaults: {source: "`+source+`", source-table: t, cursor: id, key: [id], evolve: true}, tables: [{table: shop.log}, {table: shop.last, mode: upsert}]`)
	runner := r.process()
	r.expect(runner, Request{}, "committed committed")
	services.Query(t, source, "TRUNCATE t RESTART IDENTITY")
	services.Query(t, source, "INSERT INTO t (v) VALUES ('c')")
	for _, stopped := range r.expect(runner, Request{}, "failed failed").Tables {
		r.equal(strings.Contains(stopped.NextCommand, "--table "+stopped.Table+" --full-refresh"), true)
	}
	r.expect(runner, refresh, "committed committed")
	services.Query(t, source, "INSERT INTO t (v) VALUES ('d')")
	run := r.expect(runner, Request{}, "committed committed", "shop.log", `1, "c"; 2, "d"`, "shop.last", `1, "c"; 2, "d"`)
	r.equal(run.Tables[0].Rows.Read, int64(1))

	services.Query(t, source, "ALTER TABLE t ALTER v TYPE int USING length(v)")
	stopped := r.expect(runner, Request{}, "failed failed").Tables[1]
	r.equal(strings.Contains(stopped.Error.Hint, "with evolve in its entry and with `loader sync run nightly --table shop.last --full-refresh"), true)
	r.expect(runner, refresh, "committed committed", "shop.last", "1, 1; 2, 1")

	services.Query(t, source, "ALTER TABLE t RENAME id TO legacy")
	services.Query(t, source, "ALTER TABLE t ADD id serial")
	r.expect(runner, Request{}, "failed failed")
	r.expect(runner, refresh, "committed committed", "shop.last", "1, 1, 1; 2, 1, 2")
	r.expect(runner, Request{}, "no_changes no_changes")
}
