//go:build unix

package service

import (
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

// desk is an operator who pastes whatever is offered. Only flags say where the lake is, so each offer must repeat them.
type desk struct {
	*cluster
	offers []string
}

func newDesk(t *testing.T) *desk {
	d := &desk{cluster: &cluster{t: t, folder: t.TempDir(), target: services.Postgres(t)}}
	d.state, d.database = filepath.Join(d.folder, "state.db"), services.Connect(t, d.target)
	d.sql("create table parents (id bigint primary key); insert into parents values (1), (2), (3), (4)")
	d.sql("create table orders (id bigint references parents, day text); insert into orders values (1, 'sun'), (2, 'sun')")
	return d
}

func (d *desk) sql(statement string) {
	_, err := d.database.Exec(d.t.Context(), statement)
	testkit.Check(d.t, err)
}

func (d *desk) rows(name string, lines ...string) {
	testkit.WriteFile(d.t, d.folder, name, "id,day\n"+strings.Join(lines, "\n")+"\n")
}

func (d *desk) sync(keys string) {
	testkit.WriteFile(d.t, d.folder, "lakeload.yaml", "syncs: {nightly: {tables: [{table: public.orders, "+keys+"}]}}")
}

func (d *desk) loader(words string) string {
	return "loader " + words + " --state state.db --staging staging --target '" + d.target + "'"
}

func (d *desk) shell(command string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", "exec "+command)
	// An offer leaves the password out.
	_, password, _ := strings.Cut(strings.Split(d.target, "@")[0][len("postgres:"):], ":")
	cmd.Dir, cmd.Env = d.folder, environment("PATH="+filepath.Dir(services.Loader(d.t))+":"+os.Getenv("PATH"), "PGPASSWORD="+password)
	return cmd
}

var offer = regexp.MustCompile("(?m)loader (?:stream (?:commit|retry|cancel)|sync run|checkpoint|table)[^`<\n]*")

func (d *desk) notice(text string) {
	for _, command := range offer.FindAllString(text, -1) {
		if command = html.UnescapeString(command); !slices.Contains(d.offers, command) {
			d.offers = append(d.offers, command)
		}
	}
}

func (d *desk) run(words string, status int) {
	d.t.Helper()
	cmd := d.shell(d.loader(words))
	output, _ := cmd.CombinedOutput()
	if d.notice(string(output)); cmd.ProcessState.ExitCode() != status {
		d.t.Fatalf("%s: %v, want status %d:\n%s", words, cmd.ProcessState, status, output)
	}
}

func (d *desk) outliveLeases() {
	store, err := statemachine.Open(d.t.Context(), d.state, statemachine.Options{})
	testkit.Check(d.t, err)
	defer store.Close()
	testkit.Check(d.t, store.ShiftClock(d.t.Context(), time.Minute))
}

// killCommit kills a command while the table's lock holds its commit up, and notes what its stream then offers.
func (d *desk) killCommit(words string) {
	cmd := d.shell(d.loader(words))
	d.during(func() { testkit.Check(d.t, cmd.Start()) }, func() {
		testkit.Check(d.t, cmd.Process.Kill())
		_ = cmd.Wait()
	})
	d.outliveLeases()
	d.readStreams()
}

func (d *desk) output(words string) string {
	output, err := d.shell(d.loader(words)).Output()
	testkit.Check(d.t, err)
	return string(output)
}

func (d *desk) readStreams() {
	for _, line := range strings.Split(strings.TrimSpace(d.output("stream list")), "\n")[1:] {
		d.notice(d.output("stream status " + strings.Fields(line)[0]))
	}
}

// problems starts a server, lets it settle what it finds, and returns the commands and problems of its status page.
func (d *desk) problems() (commands []string, count int) {
	s := d.serve()
	defer s.stop()
	testkit.Eventually(d.t, "unattended commits to end", func() bool {
		_, listed, err := s.try("GET", "/v1/streams?state=commit_submitted", nil)
		return err == nil && !strings.Contains(string(listed), "stream_id")
	})
	_, page, err := s.try("GET", "/", nil)
	testkit.Check(d.t, err)
	for _, command := range offer.FindAllString(string(page), -1) {
		commands = append(commands, html.UnescapeString(command))
	}
	return commands, strings.Count(string(page), `class="card problem"`)
}

func (d *desk) paste(command string) {
	output, _ := d.shell(command).CombinedOutput()
	d.t.Logf("$ %s\n%s", command, output)
	if strings.Contains(string(output), "no lake") || strings.Contains(string(output), "--help") {
		d.t.Errorf("the command does not work as it is printed")
	}
}

func (d *desk) pasteRetry() {
	d.readStreams()
	d.paste(d.offers[slices.IndexFunc(d.offers, func(c string) bool { return strings.Contains(c, "retry") })])
}

const mondayAndSunday = "1 sun, 2 sun, 3 mon, 5 mon"

// breakages each break a load and take the cause away. again is a command that the manual or a hint says to run again.
var breakages = map[string]struct {
	setUp       func(d *desk)
	again, want string
}{
	"a sync's append breaks a foreign key": {
		setUp: func(d *desk) {
			d.sync("source: mon.csv")
			d.run("sync run", 4)
			d.sql("insert into parents values (5)")
		},
		want: mondayAndSunday,
	},
	"the same, and the whole sync is run again": {
		setUp: func(d *desk) {
			d.sync("source: mon.csv")
			d.run("sync run", 4)
			d.sql("insert into parents values (5)")
			d.readStreams()
			d.run("sync run", 0)
		},
		want: mondayAndSunday,
	},
	"the same, but it is retried first": {
		setUp: func(d *desk) {
			d.sync("source: mon.csv")
			d.run("sync run", 4)
			d.sql("insert into parents values (5)")
			d.pasteRetry()
			d.run("sync run", 0)
		},
		want: mondayAndSunday,
	},
	"an incremental sync breaks a foreign key": {
		setUp: func(d *desk) {
			d.sync("source: mon.csv, incremental: true")
			d.run("sync run", 4)
			d.sql("insert into parents values (5)")
		},
		want: mondayAndSunday,
	},
	"a sync's overwrite is refused, and its source is corrected": {
		setUp: func(d *desk) {
			d.sync("source: day.csv, mode: overwrite, max-delete: 50%")
			d.sql("insert into orders values (3, 'sun')")
			d.rows("day.csv", "1,mon")
			d.run("sync run", 4)
			d.rows("day.csv", "1,tue", "2,tue")
			d.readStreams()
			d.run("sync run", 0)
		},
		want: "1 tue, 2 tue",
	},
	"a sync has a bad row, which is corrected": {
		setUp: func(d *desk) {
			d.sync("source: day.csv")
			d.rows("day.csv", "x,mon")
			d.run("sync run", 4)
			d.rows("day.csv", "3,mon")
		},
		want: "1 sun, 2 sun, 3 mon",
	},
	"an append without a label fails, and is run again": {
		setUp: func(d *desk) {
			d.run("load mon.csv -t public.orders", 1)
			d.sql("insert into parents values (5)")
			d.run("load mon.csv -t public.orders", 0)
		},
		want: mondayAndSunday,
	},
	"an append with a label fails": {
		setUp: func(d *desk) {
			d.run("load mon.csv -t public.orders --label mon", 1)
			d.sql("insert into parents values (5)")
		},
		again: "load mon.csv -t public.orders --label mon", want: mondayAndSunday,
	},
	"an append without a label is killed, and run again": {
		setUp: func(d *desk) {
			d.killCommit("load tue.csv -t public.orders")
			d.run("load tue.csv -t public.orders", 0)
		},
		want: "1 sun, 1 tue, 2 sun, 4 tue",
	},
	"the same, with a service in between": {
		setUp: func(d *desk) {
			d.killCommit("load tue.csv -t public.orders")
			d.problems()
			d.wantRows("orders", 2)
			d.run("load tue.csv -t public.orders", 0)
		},
		want: "1 sun, 1 tue, 2 sun, 4 tue",
	},
	"an append with a label is killed": {
		setUp: func(d *desk) { d.killCommit("load tue.csv -t public.orders --label tue") },
		again: "load tue.csv -t public.orders --label tue", want: "1 sun, 1 tue, 2 sun, 4 tue",
	},
	"an overwrite is killed, and the next day's commits": {
		setUp: func(d *desk) {
			d.rows("mon.csv", "1,mon")
			d.killCommit("load mon.csv -t public.orders --mode overwrite --label mon")
			d.run("load tue.csv -t public.orders --mode overwrite --label tue", 0)
		},
		again: "load mon.csv -t public.orders --mode overwrite --label mon", want: "1 tue, 4 tue",
	},
	"an upsert is killed, and the next day's commits": {
		setUp: func(d *desk) {
			d.rows("mon.csv", "1,mon")
			d.killCommit("load mon.csv -t public.orders --mode upsert --key id --label mon")
			d.run("load tue.csv -t public.orders --mode upsert --key id --label tue", 0)
		},
		again: "load mon.csv -t public.orders --mode upsert --key id --label mon", want: "1 tue, 2 sun, 4 tue",
	},
	"a sync is killed in its commit": {
		setUp: func(d *desk) {
			d.sync("source: tue.csv")
			d.killCommit("sync run")
			d.notice(d.output("sync status"))
		},
		want: "1 sun, 1 tue, 2 sun, 4 tue",
	},
	"two runs of a sync's append fail": {
		setUp: func(d *desk) {
			d.sync("source: mon.csv")
			d.run("sync run", 4)
			d.offers = nil
			d.run("sync run", 4)
			d.sql("insert into parents values (5)")
		},
		want: mondayAndSunday,
	},
	"an append after an overwrite is retried, and the sync is run again": {
		setUp: func(d *desk) {
			d.sync("source: tue.csv, mode: overwrite}, {table: public.orders, source: mon.csv")
			d.run("sync run", 4)
			d.sql("insert into parents values (5)")
			d.pasteRetry()
			d.run("sync run", 0)
		},
		want: "1 tue, 3 mon, 4 tue, 5 mon",
	},
	"the first of two upserts fails in a labelled run": {
		setUp: func(d *desk) {
			d.sync("source: day.csv, mode: upsert, key: id}, {table: public.orders, source: tue.csv, mode: upsert, key: id")
			d.rows("day.csv", "x,mon")
			d.run("sync run --label one", 4)
			d.rows("day.csv", "1,mon")
		},
		want: "1 tue, 2 sun, 4 tue",
	},
	"a labelled upsert fails, and the next day's commits": {
		setUp: func(d *desk) {
			d.rows("mon.csv", "1,mon", "5,mon")
			d.run("load mon.csv -t public.orders --mode upsert --key id --label mon", 1)
			d.run("load tue.csv -t public.orders --mode upsert --key id --label tue", 0)
			d.sql("insert into parents values (5)")
		},
		again: "load mon.csv -t public.orders --mode upsert --key id --label mon", want: "1 tue, 2 sun, 4 tue",
	},
	"an append is killed, and an overwrite reads its file": {
		setUp: func(d *desk) {
			d.killCommit("load tue.csv -t public.orders --label tue")
			d.run("load tue.csv -t public.orders --mode overwrite", 0)
		},
		want: "1 tue, 4 tue",
	},
	"an append fails, and another file of its name is loaded": {
		setUp: func(d *desk) {
			d.run("load mon.csv -t public.orders", 1)
			d.readStreams()
			d.sql("insert into parents values (5)")
			d.rows("mon.csv", "4,tue")
			d.run("load mon.csv -t public.orders", 0)
		},
		want: "1 sun, 2 sun, 3 mon, 4 tue, 5 mon",
	},
	"a sync is mended, and run again": {
		setUp: func(d *desk) {
			d.sync("source: day.csv")
			d.run("sync run", 4)
			d.rows("day.csv", "3,mon")
			d.paste(d.offers[0])
			d.run("sync run", 0)
		},
		want: "1 sun, 2 sun, 3 mon",
	},
	"a server finishes a killed sync, which is run again": {
		setUp: func(d *desk) {
			d.sync("source: tue.csv")
			d.killCommit("sync run")
			s := d.serve()
			testkit.Eventually(d.t, "the run", func() bool { return strings.Contains(d.output("sync status"), "succeeded") })
			s.stop()
			d.run("sync run", 0)
		},
		want: "1 sun, 1 tue, 2 sun, 4 tue",
	},
	"the store is restored, and a labelled run is repeated": {
		setUp: func(d *desk) {
			d.sync("source: tue.csv")
			d.run("sync run --label one", 0)
			testkit.Check(d.t, os.Remove(d.state))
			d.run("sync run --label one", 0)
		},
		again: "sync run --label one", want: "1 sun, 1 tue, 2 sun, 4 tue",
	},
	"keys differ only in spelling": {
		setUp: func(d *desk) {
			d.sql("alter table orders drop constraint orders_id_fkey, alter id type numeric")
			d.rows("mon.csv", "1.0,mon")
			d.killCommit("load mon.csv -t public.orders --mode upsert --key id --label mon")
			d.run("load tue.csv -t public.orders --mode upsert --key id --label tue", 0)
		},
		want: "1 tue, 2 sun, 4 tue",
	},
	"one slot of a stream fails": {
		setUp: func(d *desk) {
			d.run("stream create -t public.orders --label mon", 0)
			d.run("stream write -t public.orders --label mon --slot 0 tue.csv", 0)
			d.rows("bad.csv", "x,mon")
			d.run("stream write -t public.orders --label mon --slot 1 bad.csv", 1)
		},
		want: "1 sun, 2 sun",
	},
}

func orders(n int) (all [][]int) {
	if n == 0 {
		return [][]int{nil}
	}
	for _, shorter := range orders(n - 1) {
		for at := range n {
			all = append(all, slices.Insert(slices.Clone(shorter), at, n-1))
		}
	}
	return all
}

func TestOfferedCommandsAreSafeInAnyOrder(t *testing.T) {
	t.Parallel()
	for name, breakage := range breakages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for tried, all := 0, 1; tried < all; tried++ {
				d := newDesk(t)
				d.rows("mon.csv", "3,mon", "5,mon")
				d.rows("tue.csv", "1,tue", "4,tue")
				breakage.setUp(d)
				if d.readStreams(); breakage.again != "" {
					d.offers = append(d.offers, d.loader(breakage.again))
				}
				if len(d.offers) == 0 {
					t.Fatal("nothing was offered")
				}
				every := orders(len(d.offers))
				all = len(every)
				for _, i := range every[tried] {
					d.paste(d.offers[i])
				}
				commands, count := d.problems()
				if count > 0 {
					for _, command := range commands {
						d.paste(command)
					}
					commands, count = d.problems()
				}
				var got string
				testkit.Check(t, d.database.QueryRow(t.Context(), "select string_agg(id || ' ' || day, ', ' order by id, day) from orders").Scan(&got))
				if got != breakage.want || count > 0 {
					t.Fatalf("the table holds %q, want %q; %d problems are left, with %q", got, breakage.want, count, commands)
				}
			}
		})
	}
}
