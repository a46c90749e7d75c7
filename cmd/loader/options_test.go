package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/lake"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/server/params"
	"github.com/lakeload/lakeload/internal/syncs"
	"github.com/lakeload/lakeload/internal/testkit"
)

// sample returns a value of an option as it is typed, and as Go writes it.
func sample(o *option.Option) (text string, value any) {
	if choices := o.Type.Choices; choices != nil {
		return strings.ToLower(choices[len(choices)-1]), choices[len(choices)-1]
	}
	found := map[string]struct {
		text  string
		value any
	}{
		"string": {"/a b&c=é", "/a b&c=é"}, "bool": {"true", true}, "int": {"7", 7}, "size": {"2KiB", 2048}, "duration": {"90s", 90 * time.Second},
		"share": {"25%", 0.25}, "columns": {"id long", "id long"}, "stringArray": {"a,b", []string{"a,b"}}, "stringSlice": {"a,b", []string{"a", "b"}},
	}[o.Type.Name]
	return found.text, found.value
}

// frontEnd gives an option a text. It returns errNoSuchOption if it cannot set that option.
type frontEnd struct {
	name  string
	spell func(*option.Option) string
	give  func(t *testing.T, o *option.Option, text string) (option.Set, error)
}

var errNoSuchOption = fault.New(fault.Internal, "no such option")

var textFrontEnds = []frontEnd{
	{"flag", func(o *option.Option) string { return "--" + o.Name }, giveFlag},
	{"variable", settings.Variable, giveVariable},
	{"YAML", settings.Spelling.Name, giveYAML},
	{"query", params.Name, func(_ *testing.T, o *option.Option, text string) (option.Set, error) {
		return giveHTTP(o, func(r *params.Reader) error { return r.ReadQuery(params.Name(o) + "=" + url.QueryEscape(text)) })
	}},
	{"JSON", params.Name, func(_ *testing.T, o *option.Option, text string) (option.Set, error) {
		body := testkit.Must(json.Marshal(map[string]string{params.Name(o): text}))
		return giveHTTP(o, func(r *params.Reader) error { return r.ReadJSON(strings.NewReader(string(body))) })
	}},
}

func giveFlag(t *testing.T, o *option.Option, text string) (option.Set, error) {
	for commands := []*cobra.Command{newRoot(&app{stdout: io.Discard})}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		if flag := commands[0].LocalFlags().Lookup(o.Name); flag != nil {
			if value, isOption := flag.Value.(*optionFlag); isOption {
				err := commands[0].ParseFlags([]string{"--" + o.Name + "=" + text})
				return *value.given, err
			}
		}
	}
	t.Fatal("no command has it")
	return option.Set{}, nil
}

func giveVariable(t *testing.T, o *option.Option, text string) (option.Set, error) {
	if o.Stage != option.Setting {
		return option.Set{}, errNoSuchOption
	}
	t.Setenv(settings.Variable(o), text)
	return settings.Resolve(option.Set{}, &settings.File{})
}

func giveYAML(t *testing.T, o *option.Option, text string) (given option.Set, err error) {
	t.Setenv("VALUE", text)
	if settings.Spelling.Name(o) == "" {
		return given, errNoSuchOption
	}
	if o.Stage == option.Setting {
		return settings.Resolve(given, testkit.Must(settings.ParseFile("f.yaml", []byte(o.Name+": ${VALUE}"))))
	}
	// Alone, an option may break a rule about two, so a whole sync is asked only for what its key refuses.
	file := testkit.Must(settings.ParseFile("f.yaml", fmt.Appendf(nil, `syncs: {s: {tables: [{%q: "${VALUE}"}]}}`, o.Name)))
	if _, err := syncs.Parse(file); !strings.Contains(err.Error(), "needs the keys table and source") {
		return given, err
	}
	entry := file.Syncs().Content[1].Content[1].Content[0]
	return given, file.Add(&given, o, entry.Content[1])
}

func giveHTTP(o *option.Option, read func(*params.Reader) error) (option.Set, error) {
	if !o.Is(option.HTTP) {
		return option.Set{}, errNoSuchOption
	}
	reader := &params.Reader{Known: params.Allowed(o.Stage)}
	err := read(reader)
	return reader.Given, err
}

// giveGo returns what each struct of the Go API that has a field for the option makes of a value.
func giveGo(t *testing.T, o *option.Option, value any) (sets []option.Set) {
	for _, structure := range []any{lake.LoadOptions{}, lake.ScanOptions{}, lake.MaintainOptions{}, bulkload.StreamOptions{}, bulkload.CommitOptions{}, bulkload.Config{}} {
		if !option.Binds(structure, o) {
			continue
		}
		filled := reflect.New(reflect.TypeOf(structure)).Elem()
		field := filled.FieldByName(o.GoName())
		if field.Kind() == reflect.Pointer {
			field.Set(reflect.New(field.Type().Elem()))
			field = field.Elem()
		}
		field.Set(reflect.ValueOf(value).Convert(field.Type()))
		given, err := option.From(filled.Interface())
		testkit.Check(t, err)
		sets = append(sets, given)
	}
	return sets
}

func TestEveryOptionIsTheSameThroughEveryFrontEnd(t *testing.T) {
	for _, o := range option.Of(^(option.Mirror | option.MirrorRun)) {
		text, value := sample(o)
		var want option.Set
		testkit.Check(t, want.Add(o, text))
		t.Run(o.Name+"/Go", func(t *testing.T) {
			sets := giveGo(t, o, value)
			// A slot is opened with functions, and not with a struct.
			if len(sets) == 0 && o.Stage != option.Write || slices.ContainsFunc(sets, func(s option.Set) bool { return !reflect.DeepEqual(s, want) }) {
				t.Errorf("got %v, want %v", sets, want)
			}
		})
		for _, front := range textFrontEnds {
			t.Run(o.Name+"/"+front.name, func(t *testing.T) {
				given, err := front.give(t, o, text)
				if err == errNoSuchOption { //nolint:errorlint // A code matches any error that has it.
					return
				}
				testkit.Check(t, err)
				testkit.Equal(t, "the options", given, want)

				var wrong []string
				if !o.Is(option.MayBeEmpty) {
					wrong = append(wrong, "")
				}
				if o.Type.Name != option.List.Name && (o.Type.Name != option.Text.Name || o.Type.Choices != nil) {
					wrong = append(wrong, `-"`)
				}
				if o.Type.Name == option.Number.Name {
					wrong = append(wrong, "-1")
				}
				for _, text := range wrong {
					_, err := front.give(t, o, text)
					testkit.WantError(t, err, fault.Usage, front.spell(o))
					if refusal := fault.From(err); refusal.Option != strings.TrimPrefix(front.spell(o), "--") || front.name != "flag" && strings.Contains(refusal.Message, "--") {
						t.Errorf("%s is refused with %#v", strconv.Quote(text), refusal)
					}
				}
			})
		}
	}
}
