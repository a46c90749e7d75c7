package settings

import (
	"cmp"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

// Spelling names options as the file's keys. A sync labels its loads itself.
var Spelling = option.Spelling{Assign: ": ", Name: func(o *option.Option) string {
	if o.Stage&(option.Load|option.Mirror|option.Setting) == 0 || o.Name == "label" {
		return ""
	}
	return o.Name
}}

// IsNull reports whether a key has no value.
func IsNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// Add gives an option the value of its key. A key without a value switches the option's default off.
func (f *File) Add(given *option.Set, o *option.Option, node *yaml.Node) error {
	// "null: null" says that the word null stands for NULL.
	if IsNull(node) && !o.Is(option.MayBeEmpty) {
		*given = given.Without(o.Name)
		return nil
	}
	texts, err := f.Texts(node, o.Type.IsList())
	switch {
	case err != nil:
		return err
	case node.Kind == yaml.SequenceNode:
		err = given.Put(o, texts)
	case takesPath(o, *given):
		err = given.Add(o, f.Resolve(texts[0]))
	default:
		err = given.Add(o, texts[0])
	}
	if err != nil {
		return f.Mistake(node, err)
	}
	return nil
}

// Mistake places an error about options at a node, and names them as keys.
func (f *File) Mistake(node *yaml.Node, err error) error {
	spelled := Spelling.Error(fault.From(err))
	return spelled.At(strings.TrimSuffix(f.Place(node)+": "+spelled.Location, ": "))
}

// Texts is Text for a single value or, if it may be one, a list.
func (f *File) Texts(node *yaml.Node, mayBeList bool) (texts []string, err error) {
	items := []*yaml.Node{node}
	if mayBeList && node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	texts = make([]string, len(items))
	for i, item := range items {
		if texts[i], err = f.Text(cmp.Or(item.Alias, item)); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// Resolve makes a relative path in the file relative to the file's folder, so that it does not matter where a
// scheduler starts the program. Addresses stay as they are, and so do mistyped ones, for the check that refuses them.
func (f *File) Resolve(path string) string {
	if path == "" || path == "-" || strings.Contains(path, "://") || filepath.IsAbs(path) || fault.Mistyped(path) {
		return path
	}
	if path = filepath.Join(filepath.Dir(f.Path), path); fault.Mistyped(path) {
		return "./" + path
	}
	return path
}
