package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) {
	// Many tests spend their time waiting for a process that waits for a server. The command line can still override this.
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+2))
	services.Main(m)
}

// process is one run of loader, always with --json.
type process struct {
	*services.Command
	t *testing.T
}

// command prepares a process in the site's folder, with the site's settings and nothing of this machine's.
func (s *site) command(args ...string) *process {
	s.t.Helper()
	p := &process{services.LoaderCommand(s.t, s.folder, nil, append(slices.Clone(args), "--json")...), s.t}
	if s.s3.Endpoint != "" {
		p.Env = append(p.Env, s.s3.Env()...)
	}
	c := s.config
	for name, value := range map[string]string{
		"LAKE": c.Lake, "STATE": c.State, "CATALOG": c.Catalog, "WAREHOUSE": c.Warehouse, "TARGET": c.Target, "STAGING": c.Staging,
	} {
		if value != "" {
			p.Env = append(p.Env, "LAKELOAD_"+name+"="+value)
		}
	}
	return p
}

// loading prepares a load into the site's table. Its words are split at spaces; more are taken as they are.
func (s *site) loading(words string, more ...string) *process {
	s.t.Helper()
	return s.command(slices.Concat([]string{"load", "--table", s.table}, strings.Fields(words), more)...)
}

func (s *site) load(words string, more ...string) outcome {
	s.t.Helper()
	return s.loading(words, more...).succeeds()
}

func (p *process) start() *process {
	p.t.Helper()
	p.Start()
	return p
}

// outcome is how a process ended. Its fields are the JSON that users' scripts rely on.
type outcome struct {
	exit int
	// text is all that it printed.
	text string

	Status     string
	StreamID   string `json:"stream_id"`
	State      string
	SnapshotID string `json:"snapshot_id"`
	Rows       struct{ Read, Inserted, Updated, Deleted int }
	Error      struct{ Code string }
	Slots      []slot
	Streams    []outcome
}

type slot struct {
	Attempt  int
	Finished bool
}

// wait starts the process if need be, and waits for its end. No process may ever print a secret.
func (p *process) wait() outcome {
	p.t.Helper()
	exit := p.Wait()
	o := outcome{exit: exit, text: p.Out.String() + p.ErrOut.String()}
	if strings.Contains(o.text, secret) {
		p.t.Fatalf("%q printed a secret:\n%s", p.Args[1:], o.text)
	}
	err := json.Unmarshal(p.Out.Bytes(), &o)
	// Other commands use some of the names for other things.
	if _, otherShape := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !otherShape {
		p.t.Fatalf("%q ended with %v and without one JSON object:\n%s", p.Args[1:], p.ProcessState, o.text)
	}
	return o
}

// secret is a part of every password and secret key in these tests.
const secret = "s3cret"

func (p *process) exits(status int, mentions ...string) outcome {
	p.t.Helper()
	o := p.wait()
	if o.exit != status {
		p.t.Fatalf("%q: exit status %d, want %d:\n%s", p.Args[1:], o.exit, status, o.text)
	}
	for _, mention := range mentions {
		if !strings.Contains(o.text, mention) {
			p.t.Fatalf("%q does not mention %q:\n%s", p.Args[1:], mention, o.text)
		}
	}
	return o
}

func (p *process) succeeds(mentions ...string) outcome {
	p.t.Helper()
	return p.exits(0, mentions...)
}

// allSucceed runs processes at the same time.
func allSucceed(processes ...*process) (outcomes []outcome) {
	for _, p := range processes {
		p.t.Helper()
		p.start()
	}
	for _, p := range processes {
		outcomes = append(outcomes, p.succeeds())
	}
	return outcomes
}
