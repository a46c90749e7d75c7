package syncs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
)

// maxSourceName leaves room in a label for the sync's name and the time.
const maxSourceName = 300

// Entry is one load of a sync. No two of a sync have the same Table and Source.
type Entry struct {
	Table string `json:"table"`
	// Source names the input without secrets. It goes into labels, so it does not depend on the working folder.
	Source string `json:"source"`

	options load.Options
}

func (e Entry) operation() commit.Operation {
	return commit.Operation(strings.ToUpper(cmp.Or(e.options.Mode, string(commit.Append))))
}

// operationOf is empty for a result whose entry has left the file.
func (s *Sync) operationOf(result TableResult) commit.Operation {
	if at := slices.IndexFunc(s.Entries, result.isFor); at >= 0 {
		return s.Entries[at].operation()
	}
	return ""
}

// setting is a key of a table, or of the defaults.
type setting struct{ key, value *yaml.Node }

// settings returns the known keys of a mapping, and whether there was no mistake among them.
func (p *parser) settings(mapping *yaml.Node) (found []setting, sound bool) {
	flags, unknown := flagsOf(&load.Options{}), 0
	isMapping := p.pairs(mapping, func(key, value *yaml.Node) error {
		switch {
		case key.Value == "label":
			unknown++
			return p.file.Errorf(key, "a sync labels its loads itself").WithHint("remove the key, or use: loader sync run --label TEXT")
		case key.Value != "source" && flags.Lookup(key.Value) == nil:
			unknown++
			return p.file.Errorf(key, "unknown key %q", key.Value).WithHint("%s", suggestKey(flags, key.Value))
		}
		found = append(found, setting{key, value})
		return nil
	})
	return found, isMapping && unknown == 0
}

func suggestKey(flags *pflag.FlagSet, unknown string) string {
	tidied := strings.ToLower(strings.ReplaceAll(strings.TrimLeft(unknown, "-"), "_", "-"))
	for _, candidate := range []string{tidied, strings.TrimSuffix(tidied, "s")} {
		if candidate == "source" || flags.Lookup(candidate) != nil {
			return "did you mean " + candidate + "?"
		}
	}
	return "a table's keys are source and the flags of `loader load`, but not its settings"
}

func flagsOf(options *load.Options) *pflag.FlagSet {
	flags := pflag.NewFlagSet("table", pflag.ContinueOnError)
	for _, group := range options.Bind() {
		flags.AddFlagSet(group.Flags)
	}
	return flags
}

func (p *parser) entries(nodes []*yaml.Node, defaults []setting) []Entry {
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

// entry gives a table the defaults that it has no key for. A key without a value only switches its default off.
func (p *parser) entry(node *yaml.Node, defaults []setting) (entry Entry) {
	own, sound := p.settings(node)
	inherited := slices.DeleteFunc(slices.Clone(defaults), func(d setting) bool {
		return slices.ContainsFunc(own, func(s setting) bool { return s.key.Value == d.key.Value })
	})
	flags := flagsOf(&entry.options)
	for _, s := range append(inherited, own...) {
		if isNull(s.value) && s.key.Value != "null" {
			continue
		}
		if err := p.apply(&entry, flags, s); err != nil {
			p.report(err)
			sound = false
		}
	}
	entry.Table, entry.Source = entry.options.Stream.Table, sourceName(entry.options)
	entry.options.Stream.Rejects = p.file.Resolve(entry.options.Stream.Rejects)
	for i, address := range entry.options.Sources {
		entry.options.Sources[i] = p.file.Resolve(address)
	}
	switch {
	case !sound:
	case entry.Table == "" || len(entry.options.Sources) == 0:
		p.report(p.file.Errorf(node, "each of the tables needs the keys table and source"))
	default:
		if err := entry.options.Validate(); err != nil {
			p.report(fault.From(err).At(p.file.Place(node)))
		}
	}
	return entry
}

func (p *parser) apply(entry *Entry, flags *pflag.FlagSet, s setting) error {
	name, items := s.key.Value, []*yaml.Node{s.value}
	kind := "stringArray"
	if name != "source" {
		kind = flags.Lookup(name).Value.Type()
	}
	if s.value.Kind == yaml.SequenceNode && (kind == "stringArray" || kind == "stringSlice") {
		items = s.value.Content
	}
	for _, item := range items {
		text, err := p.file.Text(cmp.Or(item.Alias, item))
		switch {
		case err != nil:
			return err
		case name == "source":
			if problem := sourceProblem(text); problem != "" {
				return p.file.Errorf(item, "%s", problem)
			}
			entry.options.Sources = append(entry.options.Sources, text)
			continue
		case kind == "stringSlice" && item != s.value:
			// The flag splits its value as CSV, but an item of a list is one name.
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		if flags.Set(name, text) != nil {
			return p.file.Errorf(item, "%s must be %s", name, cmp.Or(wanted[kind], "as the flag --"+name+" takes it"))
		}
	}
	return nil
}

// wanted says what each kind of flag takes. The flag's own error would quote the value, which may be a secret.
var wanted = map[string]string{
	"bool": "true or false", "int": "a whole number", "int64": "a whole number",
	"duration": "a duration, like 10m or 2h", "size": "a size, like 64MiB",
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
	if relation := options.Read.Postgres.Relation(); relation != "" {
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
