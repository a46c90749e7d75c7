package drift

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

type target string

const (
	iceberg  target = "Iceberg"
	postgres target = "PostgreSQL"
)

// servers are shared by the stories of one test. Each play has a schema and a topic of its own.
type servers struct {
	database, broker string
	producer         *kgo.Client
	plays            atomic.Int64
}

func newServers(t *testing.T) *servers {
	services.Need(t, "psql")
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	testkit.Check(t, err)
	t.Cleanup(cluster.Close)
	s := &servers{database: services.Postgres(t), broker: cluster.ListenAddrs()[0]}
	s.producer, err = kgo.NewClient(kgo.SeedBrokers(s.broker), kgo.ProducerLinger(0))
	testkit.Check(t, err)
	t.Cleanup(s.producer.Close)
	return s
}

// site is where one story is played. All that changes anything is also written to its script.
type site struct {
	*servers
	t      *testing.T
	target target
	// name is that of its namespace, schema and topic.
	name, folder string
	env          []string
	script       strings.Builder
	hasTopic     bool
}

func (s *servers) newSite(t *testing.T, target target) *site {
	site := &site{servers: s, t: t, target: target, name: fmt.Sprint("s", s.plays.Add(1)), folder: t.TempDir()}
	if target == postgres {
		site.env = []string{"LAKELOAD_TARGET=" + s.database}
		site.record(`export LAKELOAD_TARGET="$DB"`)
	}
	return site
}

// padding takes the rest of a file past the sample from which types are guessed.
var padding = strings.Repeat("x", 2200<<10)

func (s *site) record(text string) {
	if strings.Contains(text, padding) {
		fmt.Fprintf(&s.script, "PADDING=$(head -c %d /dev/zero | tr '\\0' x)\n", len(padding))
	}
	s.script.WriteString(strings.NewReplacer(padding, "${PADDING}", shell.Join(s.database), `"$DB"`, s.broker, "$BROKER").Replace(text) + "\n")
}

func (s *site) writeFile(name, content string) {
	s.record("cat >" + name + " <<END\n" + content + "END")
	testkit.WriteFile(s.t, s.folder, name, content)
}

// produce takes a nil value for a tombstone.
func (s *site) produce(messages []*kgo.Record) {
	if !s.hasTopic {
		_, err := kadm.NewClient(s.producer).CreateTopic(s.t.Context(), 1, 1, nil, s.name)
		testkit.Check(s.t, err)
		s.hasTopic = true
	}
	command := "kcat -P -Z -K '|' -b " + s.broker + " -t " + s.name + " <<END\n"
	for _, message := range messages {
		message.Topic = s.name
		command += fmt.Sprintf("%s|%s\n", message.Key, message.Value)
	}
	s.record(command + "END")
	testkit.Check(s.t, s.producer.ProduceSync(s.t.Context(), messages...).FirstErr())
}

func (s *site) psql(sql string) (string, error) {
	command := exec.CommandContext(s.t.Context(), "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, s.database)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "PGTZ=UTC", "PGCLIENTENCODING=UTF8"}
	output, err := command.CombinedOutput()
	return string(output), err
}

// outcome is what the program prints with --json.
type outcome struct {
	Status   string
	StreamID string `json:"stream_id"`
	Error    *struct{ Code, Message, Location, Hint string }
}

var notWords = regexp.MustCompile(`"[^"]*"|[^a-z ]`)

// failure is classed by the error's wording, without its names and values.
func (o outcome) failure(what string) *failure {
	wording := notWords.ReplaceAllString(o.Error.Message, "")
	return &failure{what + o.Error.Code + wording[:min(len(wording), 20)], fmt.Sprintf("%s: %.600s", what, fmt.Sprintf("%+v", *o.Error))}
}

func (s *site) loader(args ...string) (o outcome, failed *failure) {
	s.record("loader " + shell.Join(args...))
	command := services.LoaderCommand(s.t, s.folder, s.env, append(slices.Clone(args), "--json")...)
	status := command.Wait()
	if err := json.Unmarshal(command.Out.Bytes(), &o); err != nil || status > 2 || (status != 0) != (o.Error != nil) {
		return o, failf("exit status %d:\n%.2000s%.2000s", status, &command.Out, &command.ErrOut)
	}
	return o, nil
}

// remedy gives the flags to add after a stop, from the error's text. It gives none if the load had no reason to stop.
type remedy func(text string) []string

// load runs a load until it succeeds, and returns the table. before is the table as it stands.
func (s *site) load(table string, args []string, before reading, remedy remedy) (after reading, o outcome, failed *failure) {
	args = slices.Concat([]string{"load", "--table", s.name + "." + table, "--evolve"}, args)
	for {
		if o, failed = s.loader(args...); failed != nil {
			return after, o, failed
		}
		if after, failed = s.read(table); failed != nil || o.Error == nil {
			return after, o, failed
		}
		if !reflect.DeepEqual(after, before) {
			return after, o, o.failure("the load stopped, but changed the table")
		}
		text := o.Error.Hint + "\n" + o.Error.Message
		flags := remedy(text)
		switch {
		case flags == nil:
			return after, o, o.failure("the load stopped, and named no flag for a change of kind or for two readings in its input")
		case slices.Contains(args, flags[len(flags)-1]):
			return after, o, o.failure("the load stopped again with the flag that it had named")
		case strings.Contains(text, "--max-bad-rows"):
			return after, o, o.failure("the load advised skipping valid rows")
		}
		// An upsert that must start again leaves out what only an upsert takes.
		if i := slices.Index(args, "--merge-mode"); i >= 0 && slices.Contains(flags, "overwrite") {
			args = slices.Delete(args, i, i+2)
		}
		args = append(args, flags...)
	}
}

// named returns a flag with the value that a text gives it, as a shell would read that, or nil.
func named(text, flag string) []string {
	match := regexp.MustCompile(flag + ` (?:'([^']+=[^']+)'|([\w./:@-]+=[\w./:@-]*\w))`).FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	return []string{flag, match[1] + match[2]}
}
