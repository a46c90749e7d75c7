package syncs

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/mirror"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/source/postgres"
)

// maxSourceName leaves room in a label for the sync's name and the time.
const maxSourceName = 300

// Entry is one load of a sync. No two of a sync have the same Table and Source.
type Entry struct {
	Table string `json:"table"`
	// Source names the input without secrets. It goes into labels, so it does not depend on the working folder.
	Source string `json:"source"`

	options load.Options
	// mirror takes the place of options in an entry that is one, and slot is then set too.
	mirror *mirror.Options
	slot   *slotReading
}

func (e Entry) operation() commit.Operation {
	if e.mirror != nil {
		return commit.Upsert
	}
	return e.options.Operation()
}

// options reads the keys of a table or of the defaults, and reports whether there was no mistake among them.
// The sources are nil unless the key source stands there.
func (p *parser) options(mapping *yaml.Node) (options load.Options, sound bool) {
	sound = true
	isMapping := p.pairs(mapping, func(key, value *yaml.Node) (err error) {
		switch o := option.Find(key.Value); {
		case key.Value == "source":
			options.Sources, err = p.sources(value)
		case key.Value == "label":
			err = p.file.Errorf(key, "a sync labels its loads itself").WithHint("remove the key, or use: loader sync run --label TEXT")
		case !isKey(key.Value):
			err = p.file.Errorf(key, "unknown key %q", key.Value).WithHint("%s", suggestKey(key.Value))
		default:
			err = p.file.Add(&options.Given, o, value)
		}
		sound = sound && err == nil
		return err
	})
	return options, isMapping && sound
}

func isKey(name string) bool {
	o := option.Find(name)
	return name == "source" || o != nil && o.Stage&option.Load != 0
}

func suggestKey(unknown string) string {
	tidied := strings.ToLower(strings.ReplaceAll(strings.TrimLeft(unknown, "-"), "_", "-"))
	for _, candidate := range []string{tidied, strings.TrimSuffix(tidied, "s")} {
		if isKey(candidate) {
			return "did you mean " + candidate + "?"
		}
	}
	return "a table's keys are source and the flags of `loader load`, but not its settings"
}

func (p *parser) sources(node *yaml.Node) ([]string, error) {
	if settings.IsNull(node) {
		return []string{}, nil
	}
	addresses, err := p.file.Texts(node, true)
	for _, address := range addresses {
		if problem := sourceProblem(address); problem != "" {
			return nil, p.file.Errorf(node, "%s", problem)
		}
	}
	return addresses, err
}

func (p *parser) entries(nodes []*yaml.Node, defaults load.Options) []Entry {
	entries, taken := make([]Entry, len(nodes)), map[[2]string]bool{}
	for i, node := range nodes {
		entry := p.entry(node, defaults)
		for source, n := entry.Source, 2; taken[[2]string{entry.Table, entry.Source}]; n++ {
			entry.Source = source + " #" + strconv.Itoa(n)
		}
		entries[i], taken[[2]string{entry.Table, entry.Source}] = entry, true
	}
	return entries
}

// entry gives a table the defaults that it has no key for.
func (p *parser) entry(node *yaml.Node, defaults load.Options) Entry {
	if p.isMirror(node) {
		return p.mirrorEntry(node, defaults.Given)
	}
	options, sound := p.options(node)
	if options.Given = options.Given.Over(defaults.Given); options.Sources == nil {
		options.Sources = slices.Clone(defaults.Sources)
	}
	entry := Entry{Table: options.Given.Text("table"), Source: sourceName(options)}
	for i, address := range options.Sources {
		options.Sources[i] = p.file.Resolve(address)
	}
	switch entry.options = options; {
	case !sound:
	case entry.Table == "" || len(options.Sources) == 0:
		p.report(p.file.Errorf(node, "each of the tables needs the keys table and source, or mirror and into"))
	default:
		if err := options.Validate(); err != nil {
			p.report(p.file.Mistake(node, err))
		}
	}
	return entry
}

func sourceProblem(address string) string {
	switch {
	case address == "":
		return "the source is empty"
	case address == "-":
		return "a sync cannot read standard input"
	case !strings.Contains(address, "://") && strings.Contains(address, "password="):
		return "a database is named by an address, like postgres://USER:PASSWORD@HOST/DATABASE"
	default:
		return ""
	}
}

func sourceName(options load.Options) string {
	var parts []string
	for _, address := range options.Sources {
		parts = append(parts, fault.Redact(address))
	}
	if relation := option.Into[postgres.Options](options.Given).Relation(); relation != "" {
		parts = append(parts, relation)
	}
	name := strings.Join(parts, " ")
	plain := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, name)
	if plain == name && len(name) <= maxSourceName {
		return name
	}
	return fmt.Sprintf("%s… %.6x", strings.ToValidUTF8(plain[:min(len(plain), maxSourceName)], ""), sha256.Sum256([]byte(name)))
}
