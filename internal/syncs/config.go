// Package syncs keeps tables fresh: it reads the syncs of lakeload.yaml, runs them now or on their schedules, and keeps
// their history in the state store.
//
// Two things keep a sync from loading twice. A run holds a lease in the store, so runs of one sync do not overlap. And
// each of its loads has a label, so a retry, or a process that takes the run over, finds what was committed already.
package syncs

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/sys/units"
)

const (
	defaultRetention = 90 * 24 * time.Hour
	maxRetries       = 100
	syncKeys         = "schedule, timezone, retries, timeout, webhook, retention, defaults and tables"
)

// validName keeps a name fit for a command line, a URL and a label.
func validName(name string) bool {
	isOther := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}
	return name != "" && len(name) <= 100 && name[0] != '-' && name[0] != '.' && !strings.ContainsFunc(name, isOther)
}

// Sync is some tables that are loaded together, one after the other.
type Sync struct {
	Name string
	// Schedule is as the file has it, and empty for a sync that runs only when asked to.
	Schedule string
	Timezone string
	Retries  int
	// Timeout bounds a whole run, unless it is 0.
	Timeout   time.Duration
	Retention time.Duration
	Entries   []Entry

	times timetable
	// webhook is a secret.
	webhook string
	// file is the path of the configuration, for the commands that errors suggest.
	file string
	// inFile has all the syncs of that file.
	inFile []*Sync
}

// Next returns the first scheduled time after a moment, or the zero time if there is none.
func (s *Sync) Next(after time.Time) time.Time { return s.times.next(after) }

// Find returns the sync of that name.
func Find(all []*Sync, name string) (*Sync, error) {
	var names []string
	for _, sync := range all {
		if sync.Name == name {
			return sync, nil
		}
		names = append(names, sync.Name)
	}
	return nil, fault.New(fault.NotFound, "there is no sync %q", name).WithHint("the file has: %s", cmp.Or(strings.Join(names, ", "), "none"))
}

// Parse reads and checks a file's syncs, without any I/O. Its error lists every mistake, each with its line.
func Parse(file *settings.File) ([]*Sync, error) {
	node := file.Syncs()
	if node == nil || settings.IsNull(node) {
		return nil, nil
	}
	p := &parser{file: file}
	var all []*Sync
	p.pairs(node, func(name, body *yaml.Node) error {
		all = append(all, p.sync(name, body))
		return nil
	})
	if len(p.mistakes) > 0 {
		return nil, p.summary()
	}
	for _, sync := range all {
		sync.inFile = all
	}
	return all, nil
}

// parser goes on after a mistake, so that one look shows them all.
type parser struct {
	file     *settings.File
	mistakes []*fault.Error
	seen     map[string]bool
}

// report notes a mistake once, although each table meets the same one in the defaults.
func (p *parser) report(err error) {
	if err == nil || p.seen[err.Error()] {
		return
	}
	if p.seen == nil {
		p.seen = map[string]bool{}
	}
	p.seen[err.Error()], p.mistakes = true, append(p.mistakes, fault.From(err))
}

// pairs reports whether the node is a mapping.
func (p *parser) pairs(mapping *yaml.Node, visit func(key, value *yaml.Node) error) bool {
	err := p.file.Pairs(mapping, func(key, value *yaml.Node) error {
		p.report(visit(key, value))
		return nil
	})
	p.report(err)
	return err == nil
}

func (p *parser) summary() error {
	first := *p.mistakes[0]
	first.Code = fault.Usage
	if len(p.mistakes) == 1 {
		return &first
	}
	lines := []string{strings.TrimPrefix(first.Error(), first.Location+": ")}
	for _, mistake := range p.mistakes[1:] {
		lines = append(lines, mistake.Error())
	}
	return fault.New(fault.Usage, "%s", strings.Join(lines, "\n")).At(first.Location)
}

func (p *parser) sync(name, body *yaml.Node) *Sync {
	sync := &Sync{Name: name.Value, Timezone: "UTC", Retention: defaultRetention, times: timetable{zone: time.UTC}, file: p.file.Path}
	if !validName(sync.Name) {
		p.report(p.file.Errorf(name, "a sync's name is up to 100 letters, digits, _, - and ."))
	}
	var defaults load.Options
	var tables *yaml.Node
	isMapping := p.pairs(body, func(key, value *yaml.Node) error {
		switch key.Value {
		case "defaults":
			defaults, _ = p.options(value)
		case "tables":
			tables = value
		default:
			return p.option(sync, key, value)
		}
		return nil
	})
	switch {
	case !isMapping:
	case tables == nil || tables.Kind != yaml.SequenceNode || len(tables.Content) == 0:
		p.report(p.file.Errorf(cmp.Or(tables, name), "sync %s needs a list of tables", sync.Name).
			WithHint("write it like tables: [{table: shop.orders, source: orders.csv}]"))
	default:
		sync.Entries = p.entries(tables.Content, defaults)
	}
	return sync
}

// option sets one of a sync's own keys. Messages quote no value, since it may have come from a variable.
func (p *parser) option(sync *Sync, key, value *yaml.Node) error {
	set, known := map[string]func(string) error{
		"schedule":  func(text string) error { sync.Schedule = text; return sync.times.parse(text) },
		"timezone":  sync.setTimezone,
		"retries":   sync.setRetries,
		"webhook":   sync.setWebhook,
		"timeout":   func(text string) error { return parseDuration(text, &sync.Timeout) },
		"retention": func(text string) error { return parseDuration(text, &sync.Retention) },
	}[key.Value]
	if !known {
		return p.file.Errorf(key, "unknown key %q", key.Value).WithHint("a sync's keys are %s", syncKeys)
	}
	text, err := p.file.Text(value)
	if err != nil {
		return err
	}
	if err := set(text); err != nil {
		return p.file.Errorf(value, "%s %s", key.Value, err)
	}
	return nil
}

func (s *Sync) setTimezone(name string) (err error) {
	s.Timezone = name
	// "Local" would make two schedulers disagree about the times.
	if s.times.zone, err = time.LoadLocation(name); err != nil || name == "Local" || name == "" {
		return errors.New("must be the name of a zone, like Europe/Berlin or UTC")
	}
	return nil
}

func (s *Sync) setRetries(text string) (err error) {
	if s.Retries, err = strconv.Atoi(text); err != nil || s.Retries < 0 || s.Retries > maxRetries {
		return errors.New("must be a number from 0 to " + strconv.Itoa(maxRetries))
	}
	return nil
}

func (s *Sync) setWebhook(address string) error {
	s.webhook = address
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || fault.Mistyped(address) {
		return errors.New("must be an http:// or https:// address, with special characters percent-encoded")
	}
	return nil
}

func parseDuration(text string, into *time.Duration) error {
	var ok bool
	if *into, ok = units.ParseDuration(text); !ok || *into == 0 {
		return errors.New("must be a duration above zero, like 90s, 2h or 30d")
	}
	return nil
}
