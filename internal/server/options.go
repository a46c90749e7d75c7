package server

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
)

const maxJSONSize = 1 << 20

// These are the only flags of a load that a caller may set. None names a path or an address, or raises a limit of the
// server; a flag that a load gains is refused here until it is listed.
var (
	readingFlags = []string{
		"format", "delimiter", "skip-rows", "no-header", "encoding", "decimal-comma", "date-format", "timezone", "null",
		"keep-empty-rows", "rename", "names", "type", "delete-when",
	}
	commitFlags = []string{"allow-empty", "max-delete", "keep-sequences"}
	streamFlags = []string{
		"table", "mode", "label", "schema", "partition-by", "evolve", "key", "order-by", "update-columns", "soft-delete",
		"merge-mode", "partition", "dynamic", "max-bad-rows", "truncate-nanos",
	}
)

// options are what a request may say, in its query or its JSON body. A route's define chooses among them.
type options struct {
	load    load.Options
	replace bool
	wait    bool
	timeout time.Duration
	limit   int
	states  []string
	tables  []string
}

// define binds some options to flags, which parse them and describe them for OpenAPI.
type define func(o *options, f *pflag.FlagSet)

func (d define) flags(o *options) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	if d != nil {
		d(o, flags)
	}
	return flags
}

func (o *options) allow(f *pflag.FlagSet, names ...[]string) {
	groups := o.load.Bind()
	for _, name := range slices.Concat(names...) {
		for _, group := range groups {
			if flag := group.Flags.Lookup(name); flag != nil {
				f.AddFlag(flag)
			}
		}
	}
}

// spelled is a flag's name as requests write it. They may keep the hyphens too.
func spelled(flag *pflag.Flag) string { return strings.ReplaceAll(flag.Name, "-", "_") }

func lookUp(flags *pflag.FlagSet, name string) (*pflag.Flag, error) {
	if flag := flags.Lookup(strings.ReplaceAll(name, "_", "-")); flag != nil {
		return flag, nil
	}
	var known []string
	flags.VisitAll(func(flag *pflag.Flag) { known = append(known, spelled(flag)) })
	err := fault.New(fault.Usage, "this request has no option %.80q", name)
	if len(known) == 0 {
		return nil, err
	}
	return nil, err.WithHint("it takes %s", strings.Join(known, ", "))
}

// set gives a flag its value, or a list flag its values. With whole, a value is one item even if it holds a comma.
func set(flag *pflag.Flag, values []string, whole bool) error {
	list, isList := flag.Value.(pflag.SliceValue)
	if flag.Changed || !isList && len(values) != 1 {
		return fault.New(fault.Usage, "option %s takes one value, once", spelled(flag))
	}
	flag.Changed = true
	if isList && whole {
		return list.Replace(values)
	}
	for _, value := range values {
		if value == "" {
			value = flag.NoOptDefVal
		}
		if !utf8.ValidString(value) || flag.Value.Set(value) != nil {
			return fault.New(fault.Usage, "option %s takes a value of type %s, and not %.80q", spelled(flag), flag.Value.Type(), value)
		}
	}
	return nil
}

func readQuery(flags *pflag.FlagSet, raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fault.New(fault.Usage, "the query is malformed: %w", err).WithHint("percent-encode its values")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		flag, err := lookUp(flags, name)
		if err == nil {
			err = set(flag, query[name], false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readJSON reads one object, or nothing. It goes key by key, since a map would hide a key that stands twice.
func readJSON(flags *pflag.FlagSet, input io.Reader) error {
	text, err := io.ReadAll(input)
	if text = bytes.TrimSpace(text); err != nil || len(text) == 0 {
		return err
	}
	if !json.Valid(text) || !utf8.Valid(text) || text[0] != '{' {
		return fault.New(fault.Usage, "the body is not one JSON object, in UTF-8").WithHint("see /openapi.json")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for _, err = decoder.Token(); err == nil && decoder.More(); {
		err = readMember(flags, decoder)
	}
	return err
}

func readMember(flags *pflag.FlagSet, decoder *json.Decoder) error {
	key, err := decoder.Token()
	if err != nil {
		return err
	}
	name, _ := key.(string)
	flag, err := lookUp(flags, name)
	if err != nil {
		return err
	}
	var value any
	if err := decoder.Decode(&value); err != nil || value == nil {
		return err
	}
	items, isArray := value.([]any)
	if !isArray {
		items = []any{value}
	}
	values := make([]string, len(items))
	for i, item := range items {
		switch item := item.(type) {
		case string:
			values[i] = item
		case json.Number:
			values[i] = item.String()
		case bool:
			values[i] = strconv.FormatBool(item)
		}
		// Only a query may name a switch without a value.
		if _, isText := item.(string); values[i] == "" && (!isText || flag.NoOptDefVal != "") {
			return fault.New(fault.Usage, "option %s takes a value of type %s", spelled(flag), flag.Value.Type())
		}
	}
	return set(flag, values, isArray)
}
