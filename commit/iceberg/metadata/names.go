package metadata

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// CheckNames refuses columns with which another engine could not open the table. The rules are those of Iceberg's
// IndexByName, TypeUtil.indexByLowerCaseName, AvroSchemaUtil and PartitionSpec.Builder. Java binds every spec that a
// table has ever had to its current schema, so specs must hold them all.
//
// A fault among the columns of before is not ours, and is let be while they keep their names. For a new table before is nil.
func CheckNames(before, after schema.Schema, specs []*Spec) error {
	c := &nameCheck{old: map[int]bool{}, paths: map[string]namedField{}, lower: map[string]namedField{}}
	earlier := map[int]string{}
	before.Walk(func(path string, field *schema.Field) { earlier[field.ID] = path })
	after.Walk(func(path string, field *schema.Field) { c.old[field.ID] = earlier[field.ID] == path })
	after.Walk(func(path string, field *schema.Field) {
		c.claim(c.paths, path, namedField{path, field}, "they have the same dotted path")
	})
	after.WalkPaths(func(path, short string, field *schema.Field) {
		named := namedField{path, field}
		// A short path that another field has to the letter just means that field.
		if _, taken := c.paths[short]; !taken {
			c.paths[short] = named
			c.claim(c.lower, schema.Lower(short), named, differInCase)
		}
		c.claim(c.lower, schema.Lower(path), named, differInCase)
		c.checkEscaped(path+".", field.Type.Fields)
	})
	c.checkEscaped("", after)
	for _, name := range []string{"__filename", "__fragment_index", "__batch_index", "__last_in_fragment"} {
		if named, found := c.paths[name]; found && !c.old[named.ID] {
			c.refuse(named, "%s: PyIceberg's scanner adds a column of that name", named)
		}
	}
	for _, spec := range specs {
		for _, level := range spec.Fields {
			if named, found := c.paths[level.Name]; found && named.ID != level.SourceID && !c.old[named.ID] {
				c.refuse(named, "column %q: a partition field has that name, or once had it", named.path)
			}
		}
	}
	return c.err
}

const differInCase = "their names differ only in case"

type namedField struct {
	path string
	*schema.Field
}

// nameCheck keeps its first error.
type nameCheck struct {
	old          map[int]bool
	paths, lower map[string]namedField
	err          error
}

// checkEscaped looks at siblings under the names that other engines give them in data files.
func (c *nameCheck) checkEscaped(prefix string, siblings schema.Schema) {
	escaped := make(map[string]namedField, len(siblings))
	for i, field := range siblings {
		name := schema.AvroName(field.Name)
		c.claim(escaped, name, namedField{prefix + field.Name, &siblings[i]}, "both are "+name+" in the files of other engines")
	}
}

func (c *nameCheck) claim(names map[string]namedField, name string, field namedField, why string) {
	other, taken := names[name]
	if !taken {
		names[name] = field
	}
	if !taken || other.ID == field.ID || c.old[other.ID] && c.old[field.ID] {
		return
	}
	if c.old[field.ID] || !c.old[other.ID] && other.topLevel() && !field.topLevel() {
		field, other = other, field
	}
	c.refuse(field, "%s beside %s: %s", field, other, why)
}

func (field namedField) topLevel() bool { return field.path == field.Name }

func (field namedField) String() string {
	if field.topLevel() {
		return fmt.Sprintf("column %q", field.path)
	}
	return fmt.Sprintf("field %q of %q", field.Name, field.path[:len(field.path)-len(field.Name)-1])
}

func (c *nameCheck) refuse(field namedField, format string, args ...any) {
	hint := "give the column %q another name, in a load with --rename OLD=NEW"
	if !field.topLevel() {
		hint = "give the field %q, or what holds it, another name in the input"
	}
	c.err = cmp.Or(c.err, error(fault.New(fault.SchemaMismatch, "other engines could not open a table with "+format, args...).WithHint(hint, field.Name)))
}

// NameMappingProperty gives field ids to the columns of data files that have none.
const NameMappingProperty = "schema.name-mapping.default"

type mappedField struct {
	ID     *int          `json:"field-id,omitempty"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields,omitempty"`
}

// ExtendNameMapping returns a name mapping that also knows the columns' present names.
func ExtendNameMapping(mapping string, columns schema.Schema) (string, error) {
	var fields []mappedField
	if err := json.Unmarshal([]byte(mapping), &fields); err != nil {
		return "", fault.New(fault.Unsupported, "the table property %s is damaged: %w", NameMappingProperty, err)
	}
	current := map[string]int{}
	columns.Walk(func(path string, field *schema.Field) { current[path] = field.ID })
	fields = extendMapping(fields, columns)
	yieldPaths(fields, "", current)
	extended, err := json.Marshal(fields)
	return string(extended), err
}

func extendMapping(mapped []mappedField, columns schema.Schema) []mappedField {
	positions := make(map[int]int, len(mapped))
	for i, field := range mapped {
		if field.ID != nil {
			positions[*field.ID] = i
		}
	}
	for _, column := range columns {
		position, found := positions[column.ID]
		if !found {
			position = len(mapped)
			mapped = append(mapped, mappedField{ID: &column.ID})
		}
		if !slices.Contains(mapped[position].Names, column.Name) {
			mapped[position].Names = append(mapped[position].Names, column.Name)
		}
		mapped[position].Fields = extendMapping(mapped[position].Fields, column.Type.Fields)
	}
	return mapped
}

// TakesNames reports whether a name mapping gives the name of one of the columns, or of a field in one, to another.
func TakesNames(mapping string, columns schema.Schema) bool {
	var fields []mappedField
	return json.Unmarshal([]byte(mapping), &fields) == nil && takesNames(fields, columns)
}

func takesNames(mapped []mappedField, columns schema.Schema) bool {
	byName := make(map[string]int, len(columns))
	byID := make(map[int]schema.Schema, len(columns))
	for _, column := range columns {
		byName[column.Name], byID[column.ID] = column.ID, column.Type.Fields
	}
	return slices.ContainsFunc(mapped, func(field mappedField) bool {
		return field.ID != nil && (takesNames(field.Fields, byID[*field.ID]) ||
			slices.ContainsFunc(field.Names, func(name string) bool { return byName[name] != 0 && byName[name] != *field.ID }))
	})
}

// yieldPaths takes from dropped and renamed fields the dotted paths that columns have now. Java allows a path one id.
func yieldPaths(mapped []mappedField, prefix string, current map[string]int) {
	for i := range mapped {
		field := &mapped[i]
		field.Names = slices.DeleteFunc(field.Names, func(name string) bool {
			id, taken := current[prefix+name]
			return taken && (field.ID == nil || *field.ID != id)
		})
		for _, name := range field.Names {
			yieldPaths(field.Fields, prefix+name+".", current)
		}
	}
}
