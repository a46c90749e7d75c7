package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

// DefaultFile is read from the working folder, if it is there and no other is named.
const DefaultFile = "lakeload.yaml"

const syncsKey = "syncs"

// File is a configuration file, parsed but with its variables not yet filled in.
type File struct {
	Path string
	// Found is false for a default file that is not there, which counts as empty.
	Found  bool
	values map[string]*yaml.Node
}

// ReadFile reads the named file, or else the one in LAKELOAD_CONFIG, or else DefaultFile.
func ReadFile(named string) (_ *File, err error) {
	if named == "" {
		if named, err = Getenv("LAKELOAD_CONFIG"); err != nil {
			return nil, err
		}
	}
	if err := (fault.Address{Setting: "--config", Want: "a local file", Paths: true}).Check(named); err != nil {
		return nil, err
	}
	path := cmp.Or(named, DefaultFile)
	content, err := os.ReadFile(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return &File{Path: path}, nil
	}
	if err != nil {
		return nil, fault.New(fault.Usage, "cannot read the configuration: %w", err)
	}
	return ParseFile(path, content)
}

// ParseFile reads the content of the file at a path.
func ParseFile(path string, content []byte) (*File, error) {
	file := &File{Path: path, Found: true, values: map[string]*yaml.Node{}}
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return nil, fault.New(fault.Usage, "%s", strings.TrimPrefix(err.Error(), "yaml: ")).At(file.Path)
	}
	if len(document.Content) == 0 {
		return file, nil
	}
	known := []string{syncsKey}
	for _, setting := range option.Of(option.Setting) {
		known = append(known, setting.Name)
	}
	return file, file.Pairs(document.Content[0], func(key, value *yaml.Node) error {
		if !slices.Contains(known, key.Value) {
			return file.Errorf(key, "unknown key %q", key.Value).WithHint("the keys are %s", strings.Join(known, ", "))
		}
		file.values[key.Value] = value
		return nil
	})
}

// Syncs returns the value of the file's "syncs" key, or nil.
func (f *File) Syncs() *yaml.Node { return f.values[syncsKey] }

// Place names a node's line.
func (f *File) Place(node *yaml.Node) string { return fmt.Sprintf("%s, line %d", f.Path, node.Line) }

// Errorf reports a mistake at a node.
func (f *File) Errorf(node *yaml.Node, format string, args ...any) *fault.Error {
	return fault.New(fault.Usage, format, args...).At(f.Place(node))
}

// Pairs visits the keys and values of a mapping in order. A key that stands twice is an error.
func (f *File) Pairs(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	mapping = cmp.Or(mapping.Alias, mapping)
	if mapping.Kind != yaml.MappingNode {
		return f.Errorf(mapping, "expected keys with values")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if fault.Redact(pair[0].Value) != pair[0].Value {
			return f.Errorf(pair[0], "an address stands in place of a key").WithHint("write KEY: ADDRESS, with a space after the colon")
		}
		if seen[pair[0].Value] {
			return f.Errorf(pair[0], "key %q stands twice", pair[0].Value)
		}
		seen[pair[0].Value] = true
		if err := visit(pair[0], cmp.Or(pair[1].Alias, pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// Text returns a single value with each ${NAME} replaced from the environment; $${ stands for ${.
// Variables are filled in after parsing, so their contents are never read as YAML.
func (f *File) Text(node *yaml.Node) (string, error) {
	if node.Kind == yaml.MappingNode {
		return "", f.Errorf(node, "expected a single value, and not keys with values; write a pair as COL=VALUE")
	} else if node.Kind != yaml.ScalarNode {
		return "", f.Errorf(node, "expected a single value")
	}
	var text strings.Builder
	for rest := node.Value; ; {
		before, after, found := strings.Cut(rest, "${")
		if !found {
			return text.String() + rest, nil
		}
		if escaped, is := strings.CutSuffix(before, "$"); is {
			text.WriteString(escaped + "${")
			rest = after
			continue
		}
		name, after, closed := strings.Cut(after, "}")
		if !closed {
			return "", f.Errorf(node, "a ${ never closes")
		}
		value, set := os.LookupEnv(name)
		if !set {
			return "", f.Errorf(node, "the variable %s is not set", name)
		}
		text.WriteString(before + value)
		rest = after
	}
}
