package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// Edits are changes to a table's columns, spelled as the flags of table alter take them. Each may name a nested field
// by its dotted path.
type Edits struct {
	// Add is like "note string", Drop like "note", Rename like "old=new" and Retype like "price=decimal(12,2)" or "note=optional".
	Add, Drop, Rename, Retype []string
}

// Empty reports whether no change is named.
func (e Edits) Empty() bool { return len(e.Add)+len(e.Drop)+len(e.Rename)+len(e.Retype) == 0 }

// Apply returns the edited columns, in which only the added fields have no id. All edits happen at once: a path means
// the field that has it before, or else the one that a rename gives it. So two names can be swapped.
func (e Edits) Apply(columns Schema) (Schema, error) {
	ed := &editor{before: columns, after: columns.Clone(), edited: map[int][]string{}}
	for _, step := range []struct {
		texts []string
		apply func(string) error
	}{{e.Rename, ed.rename}, {e.Retype, ed.retype}, {e.Drop, ed.drop}, {e.Add, ed.add}} {
		for _, text := range step.texts {
			if err := step.apply(text); err != nil {
				return nil, err
			}
		}
	}
	if err := cmp.Or(checkLeft(ed.after, ""), ed.after.Validate()); err != nil {
		return nil, err
	}
	return ed.after.AwaitClaims(), nil
}

const dropFlag = "--drop-column"

type editor struct {
	before, after Schema
	// edited has the flags that have named a field, by its id.
	edited map[int][]string
}

// place is where a field lies among the edited columns.
type place struct {
	*Field
	siblings *[]Field
	// parent is nil for a column.
	parent *Field
	// path is the one before the edits.
	path string
}

func (ed *editor) find(path string) (found place, _ error) {
	for _, columns := range []Schema{ed.before, ed.after} {
		field, walked, err := Naming{Keep: true}.Lookup(columns, path)
		// The table's own spelling wins over that of any input.
		columns.Walk(func(exact string, named *Field) {
			if exact == path && walked != path {
				field, walked, err = named, exact, nil
			}
		})
		if err != nil {
			return found, fault.From(err).WithHint("spell it as loader table show does")
		}
		if field == nil {
			continue
		}
		if found = locate((*[]Field)(&ed.after), nil, field.ID); found.Field == nil {
			return found, fault.New(fault.Usage, "column %q is dropped, so it cannot be named again", walked)
		}
		found.path = walked
		return found, nil
	}
	return found, fault.New(fault.SchemaMismatch, "the table has no column %q", path).WithHint("its columns are %.300s", strings.Join(ed.before.Names(), ", "))
}

func locate(fields *[]Field, parent *Field, id int) place {
	for i := range *fields {
		field := &(*fields)[i]
		if field.ID == id {
			return place{Field: field, siblings: fields, parent: parent}
		}
		if found := locate(&field.Type.Fields, field, id); found.Field != nil {
			return found
		}
	}
	return place{}
}

// claim finds the field that a flag names, and refuses flags that contradict each other.
func (ed *editor) claim(flag, path string) (place, error) {
	found, err := ed.find(path)
	if err != nil {
		return found, err
	}
	if earlier := ed.edited[found.ID]; slices.Contains(earlier, flag) || flag == dropFlag && len(earlier) > 0 {
		return found, fault.New(fault.Usage, "%s names column %q, which %s names too", flag, found.path, earlier[len(earlier)-1]).WithHint("keep one of them")
	}
	ed.edited[found.ID] = append(ed.edited[found.ID], flag)
	return found, nil
}

// claimPair reads PATH=VALUE, where either side may hold an equals sign of its own.
func (ed *editor) claimPair(flag, form, text string) (_ place, value string, _ error) {
	at := strings.IndexByte(text, '=')
	for i := len(text) - 1; i > at; i-- {
		if text[i] == '=' && ed.before.Index(text[:i]) >= 0 {
			at = i
		}
	}
	if value = strings.TrimSpace(text[at+1:]); at <= 0 || value == "" {
		return place{}, "", fault.New(fault.Usage, "%s takes %s, not %.80q", flag, form, text)
	}
	found, err := ed.claim(flag, text[:at])
	return found, value, err
}

// checkNamed refuses a list's element and a map's key and value, which are no fields of their own.
func (p place) checkNamed(verb string) error {
	if p.parent != nil && p.parent.Type.Kind != Struct {
		return fault.New(fault.SchemaMismatch, "cannot %s %q, which every %s has", verb, p.path, p.parent.Type.Kind)
	}
	return nil
}

func (ed *editor) rename(text string) error {
	found, name, err := ed.claimPair("--rename-column", "OLD=NEW", text)
	if err != nil {
		return err
	}
	// A nested field's new name may repeat the path that leads to it.
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 && found.parent != nil {
		if prefix := name[:dot+1]; !strings.HasPrefix(text, prefix) && prefix+found.Name != found.path {
			return fault.New(fault.Usage, "cannot move %q to %q", found.path, name).WithHint("give only the field's new name, without a dot")
		}
		name = name[dot+1:]
	}
	if name != found.Name {
		// Input finds the field by its new name from now on.
		found.Name, found.Origin.InputName, found.Origin.Unclaimed = name, "", true
	}
	return found.checkNamed("rename")
}

func (ed *editor) retype(text string) error {
	found, spelled, err := ed.claimPair("--retype", "COLUMN=TYPE", text)
	if err != nil {
		return err
	}
	if strings.EqualFold(spelled, optional) {
		return found.makeOptional()
	}
	wanted, err := ParseType(spelled)
	if err != nil {
		return err
	}
	if found.parent != nil {
		// An array's native type names that of its elements.
		found.parent.Native, found.parent.NativeBase = "", ""
	}
	return declare(found.Field, wanted, found.path)
}

// declare gives a field a type. The parts of a nested one stay the fields that they are.
func declare(field *Field, wanted Type, path string) error {
	field.Native, field.NativeBase = "", ""
	if wanted.Kind != field.Type.Kind || !wanted.Kind.Nested() {
		// A load names this change where it cannot make it, and must not round the numbers that follow.
		grows := field.Origin.Guessed && field.Type.Kind == Long && wanted.Kind == Double
		field.Declare(wanted)
		field.Origin.Inherited, field.Origin.Spelling = grows, field.Origin.Spelling.withoutWay()
		return nil
	}
	field.Declare(field.Type)
	parts := Schema(wanted.Fields)
	for i := range field.Type.Fields {
		part := &field.Type.Fields[i]
		at := parts.Index(part.Name)
		if at < 0 {
			return fault.New(fault.SchemaMismatch, "the new type of %q lacks its field %q", path, part.Name).
				WithHint("name it too; or retype one field by its dotted path, and drop one with --drop-column")
		}
		if err := declare(part, parts[at].Type, path+"."+part.Name); err != nil {
			return err
		}
		parts = slices.Delete(parts, at, at+1)
	}
	return appendFields(&field.Type.Fields, parts, path+".")
}

func (ed *editor) drop(path string) error {
	found, err := ed.claim(dropFlag, path)
	if err == nil {
		err = found.checkNamed("drop")
	}
	if err != nil {
		return err
	}
	id := found.ID
	*found.siblings = slices.DeleteFunc(*found.siblings, func(field Field) bool { return field.ID == id })
	return nil
}

func (ed *editor) add(text string) error {
	text = strings.TrimSpace(text)
	into, prefix := (*[]Field)(&ed.after), ""
	// The path ends where a quoted name or the type starts.
	if dot := strings.LastIndexByte(text[:strings.IndexAny(text+" ", " \t:\"`")], '.'); dot >= 0 {
		parent, err := ed.find(text[:dot])
		if err != nil {
			return err
		}
		inner := &parent.Type
		for inner.Kind == List || inner.Kind == Map {
			inner = &inner.Fields[len(inner.Fields)-1].Type
		}
		if inner.Kind != Struct {
			return fault.New(fault.SchemaMismatch, "column %q is %s, so it can have no fields", parent.path, parent.Type)
		}
		into, prefix, text = &inner.Fields, parent.path+".", text[dot+1:]
	}
	added, err := Parse(text)
	if err != nil {
		return err
	}
	return appendFields(into, added, prefix)
}

func appendFields(into *[]Field, added Schema, prefix string) error {
	for _, field := range added {
		if at := slices.IndexFunc(*into, func(old Field) bool { return Lower(old.Name) == Lower(field.Name) }); at >= 0 {
			return fault.New(fault.AlreadyExists, "the table has a column %q already, of type %s", prefix+(*into)[at].Name, (*into)[at].Type).
				WithHint("leave it out, or change its type with --retype")
		}
		if field.Required {
			return fault.New(fault.SchemaMismatch, "the new column %q cannot be not null, since older rows have no value for it", prefix+field.Name).
				WithHint("leave out `not null`")
		}
		*into = append(*into, field)
	}
	return nil
}

// checkLeft refuses what the edits together make of some siblings.
func checkLeft(fields Schema, prefix string) error {
	switch {
	case len(fields) == 0 && prefix == "":
		return fault.New(fault.SchemaMismatch, "a table needs at least one column").WithHint("add another, or remove the table with loader table drop")
	case len(fields) == 0:
		return fault.New(fault.SchemaMismatch, "struct %q needs at least one field", strings.TrimSuffix(prefix, ".")).WithHint("drop the struct itself")
	}
	seen := make(map[string]bool, len(fields))
	for _, field := range fields {
		if seen[field.Name] {
			return fault.New(fault.AlreadyExists, "the table has a column %q already", prefix+field.Name).WithHint("choose another name, or drop or rename that one too")
		}
		if seen[field.Name] = true; field.Type.Kind.Nested() {
			if err := checkLeft(field.Type.Fields, prefix+field.Name+"."); err != nil {
				return err
			}
		}
	}
	return nil
}
