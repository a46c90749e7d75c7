// Package params reads the options of an HTTP request, from its query and its JSON body.
package params

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

// Spelling names options as requests write them, which may also keep the hyphens.
var Spelling = option.Spelling{Assign: "=", Name: func(o *option.Option) string {
	if !o.Is(option.HTTP) {
		return ""
	}
	return Name(o)
}}

// Name is an option's name as requests write it.
func Name(o *option.Option) string { return strings.ReplaceAll(o.Name, "-", "_") }

// Allowed returns the options of some stages that a caller may set, followed by a route's own.
func Allowed(stages option.Stage, own ...*option.Option) []*option.Option {
	return append(slices.DeleteFunc(option.Of(stages), func(o *option.Option) bool { return !o.Is(option.HTTP) }), own...)
}

// Own makes an option that only a route has.
func Own(name string, t option.Type, help string) *option.Option {
	return &option.Option{Name: name, Type: t, Help: help}
}

// Reader gathers what a request says of the options that its route knows.
type Reader struct {
	Known []*option.Option
	Given option.Set
}

func (r *Reader) lookUp(name string) (*option.Option, error) {
	var names []string
	for _, known := range r.Known {
		switch names = append(names, Name(known)); {
		case known.Name != strings.ReplaceAll(name, "_", "-"):
		case r.Given.Mentions(known):
			return nil, errRepeated(known)
		default:
			return known, nil
		}
	}
	err := fault.New(fault.Usage, "this request has no option %.80q", name)
	if len(names) == 0 {
		return nil, err
	}
	return nil, err.WithHint("it takes %s", strings.Join(names, ", "))
}

func errRepeated(o *option.Option) error {
	return fault.New(fault.Usage, "option %s takes one value, once", Name(o)).About(Name(o))
}

// set gives an option its value, or a list its values. With whole, a value is one item even if it holds a comma.
func (r *Reader) set(known *option.Option, values []string, whole bool) (err error) {
	switch {
	case !known.Type.IsList() && len(values) != 1:
		return errRepeated(known)
	case !utf8.ValidString(strings.Join(values, " ")):
		return fault.New(fault.Usage, "option %s is not UTF-8", Name(known)).About(Name(known))
	case known.Type.IsList() && whole:
		err = r.Given.Put(known, values)
	default:
		for i := 0; i < len(values) && err == nil; i++ {
			err = r.Given.Add(known, values[i])
		}
	}
	if err == nil {
		return nil
	}
	// A route's own options are in no table for the spelling to find.
	named := fault.From(err).About(Name(known))
	named.Message = strings.Replace(named.Message, "--"+known.Name, "option "+Name(known), 1)
	named.Location = strings.TrimPrefix(named.Location, "--")
	return named
}

// ReadQuery reads a URL's raw query.
func (r *Reader) ReadQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fault.New(fault.Usage, "the query is malformed: %w", err).WithHint("percent-encode its values")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		known, err := r.lookUp(name)
		if err != nil {
			return err
		}
		// "?evolve" switches it on, but "?evolve=" is an empty value.
		if known.Type.IsSwitch() && slices.Contains(strings.Split(raw, "&"), name) {
			query[name][0] = "true"
		}
		if err := r.set(known, query[name], false); err != nil {
			return err
		}
	}
	return nil
}

// ReadJSON reads one object, or nothing. It goes key by key, since a map would hide a key that stands twice.
func (r *Reader) ReadJSON(input io.Reader) error {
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
		err = r.readMember(decoder)
	}
	return err
}

func (r *Reader) readMember(decoder *json.Decoder) error {
	key, err := decoder.Token()
	if err != nil {
		return err
	}
	name, _ := key.(string)
	known, err := r.lookUp(name)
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
		default:
			return fault.New(fault.Usage, "option %s must be %s", Name(known), known.Type.Want).About(Name(known))
		}
	}
	return r.set(known, values, isArray)
}
