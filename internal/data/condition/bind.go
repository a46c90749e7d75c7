package condition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Binding is what Bind needs besides the columns. The zero value will do.
type Binding struct {
	// Lookup returns a pointer into the columns, or nil if a path means none. The default is that of a zero schema.Naming.
	Lookup func(path string) (*schema.Field, error)
	// Zone is that of a literal without an offset, against a timestamptz. The default is UTC.
	Zone *scalar.Zone
	// Stored says that the columns are a table's, so that --type is no way out.
	Stored bool
	// AsText has the fields that are strings whatever they hold. Against a number, their values must be numbers too.
	AsText []*schema.Field
}

type binder struct {
	Binding
	condition *Condition
	columns   schema.Schema
	refs      map[string]*Ref
	test      Test
}

// Bind checks a condition against the columns of the batches that it will judge. Its errors are of the code fault.SchemaMismatch.
func (c *Condition) Bind(columns schema.Schema, how Binding) (*Test, error) {
	if how.Lookup == nil {
		how.Lookup = func(path string) (*schema.Field, error) {
			field, _, err := schema.Naming{}.Lookup(columns, path)
			return field, err
		}
	}
	b := binder{Binding: how, condition: c, columns: columns, refs: map[string]*Ref{}}
	var err error
	if b.test.root, err = b.bind(c.root); err != nil {
		return nil, err
	}
	for _, ref := range b.refs {
		b.test.reads = append(b.test.reads, ref.At[0])
	}
	slices.Sort(b.test.reads)
	b.test.reads = slices.Compact(b.test.reads)
	return &b.test, nil
}

func (b *binder) mismatch(format string, args ...any) *fault.Error {
	return fault.New(fault.SchemaMismatch, "the condition %s %s", quote(b.condition.text), fmt.Sprintf(format, args...))
}

// orRetype adds the way out that only a load has.
func (b *binder) orRetype(hint string, column *Ref, to string) string {
	if b.Stored || column.asText {
		return hint
	}
	retype := "change the column's type with " + shell.Join("--type", column.Name+"="+to)
	if column.Field.Type.Kind == schema.String && column.Field.Origin.Guessed {
		// One odd value may be all that has made it text.
		return retype + " or a wider one, and name any word for a missing value with --null; or " + hint
	}
	return hint + ", or " + retype
}

func (b *binder) bind(c *clause) (n *Node, err error) {
	n = &Node{Op: c.op, Parts: make([]*Node, len(c.parts))}
	for i, part := range c.parts {
		if n.Parts[i], err = b.bind(part); err != nil {
			return nil, err
		}
	}
	if len(c.parts) > 0 {
		return n, nil
	}
	if n.Column, err = b.ref(c.column, false); err != nil || c.op == IsNull {
		return n, err
	}
	if c.with[0].kind == name {
		if n.Other, err = b.ref(c.with[0], true); err != nil {
			return nil, err
		}
	}
	sides := []*Ref{n.Column}
	if n.Other != nil {
		sides = append(sides, n.Other)
	}
	if empty := slices.IndexFunc(sides, func(r *Ref) bool { return r.Field.Type.Kind == schema.Unknown }); empty >= 0 {
		return &Node{Op: Unknown, Column: sides[empty]}, nil
	}
	typed, err := b.typed(n, c)
	if empty := slices.IndexFunc(sides, func(r *Ref) bool { return r.Field.AwaitsType() }); empty >= 0 && err != nil {
		b.test.presumed = append(b.test.presumed, presumption{at: sides[empty].At, wrong: err})
		return &Node{Op: Unknown, Column: sides[empty]}, nil
	}
	return typed, err
}

// typed checks the types of a comparison, and gives it its literals.
func (b *binder) typed(n *Node, c *clause) (*Node, error) {
	column, t := n.Column, n.Column.Field.Type
	switch {
	case t.Kind.Nested():
		return nil, b.mismatch("compares column %q, which is a %s", column.Name, t.Kind).
			WithHint("test it with is null or is not null, or name a struct's field as a.b")
	case n.Op != Like && (column.holdsNumerals() || n.Other.holdsNumerals()),
		n.Op != Like && column.asText && (c.with[0].kind == number || n.Other.isNumber()), n.Other != nil && n.Other.asText && column.isNumber():
		return b.bindNumerals(n, c)
	case n.Other != nil:
		if other := n.Other.Field.Type; family(t.Kind) != family(other.Kind) {
			// The more telling type is the one to have.
			loose, to := column, other
			if other.Kind == schema.String || other.Kind.Nested() || t.Kind == schema.Timestamptz {
				loose, to = n.Other, t
			}
			return nil, b.mismatch("compares column %q of type %s with column %q of type %.80s", column.Name, t, n.Other.Name, other).
				WithHint("%s", b.orRetype("compare each with a literal", loose, to.String()))
		}
		return n, nil
	case c.bare && t.Kind != schema.Boolean:
		return nil, b.mismatch("has column %q alone, which is of type %s and no boolean", column.Name, t).
			WithHint("%s", b.orRetype("compare it with a value", column, "boolean"))
	case n.Op == Like && t.Kind != schema.String:
		return nil, b.mismatch("has like on column %q of type %s, which is not text", column.Name, t).
			WithHint("%s", b.orRetype("compare it with =, < or >", column, "string"))
	case n.Op == Like:
		n.Pattern, n.like = c.with[0].value, compile(c.with[0].value)
		return n, nil
	}
	values, held, side := rows.NewColumn(t), []int32{}, 0
	for i, literal := range c.with {
		var err error
		if side, err = b.appendLiteral(values, column, literal); err != nil {
			return nil, err
		} else if side == 0 {
			held = append(held, int32(i))
		}
	}
	switch n.Values = values; {
	case n.Op == In, side != 0 && n.Op == Equal:
		n.in(held)
	case side == 0:
	case n.Op == NotEqual:
		n.in(held)
		return &Node{Op: Not, Parts: []*Node{n}}, nil
	case n.Op == Less || n.Op == LessOrEqual:
		n.Op = map[int]Op{-1: Less, 1: LessOrEqual}[side]
	default:
		n.Op = map[int]Op{-1: GreaterOrEqual, 1: Greater}[side]
	}
	return n, nil
}

// in makes the node an In of some of its Values.
func (n *Node) in(held []int32) {
	all := n.Values
	slices.SortFunc(held, func(i, j int32) int { return compare(all, int(i), all, int(j)) })
	n.Op, n.Values, n.members = In, rows.NewColumn(all.Type), make(map[string]struct{}, len(held))
	n.Values.AppendRows(all, held)
	for i := range held {
		n.members[string(n.Values.Bytes(i))] = struct{}{}
	}
}

// family is the same for kinds whose columns can be compared.
func family(kind schema.Kind) schema.Kind {
	switch kind {
	case schema.Int, schema.Long, schema.Float, schema.Double:
		return schema.Decimal
	case schema.Date:
		return schema.Timestamp
	case schema.Fixed:
		return schema.Binary
	default:
		return kind
	}
}

// ref finds a column. If it stands on the right, it may be text that lacks its quotes.
func (b *binder) ref(column token, right bool) (*Ref, error) {
	if ref, found := b.refs[column.value]; found {
		return ref, nil
	}
	field, err := b.Lookup(column.value)
	ref := &Ref{Name: column.value}
	if field != nil {
		ref.Field, ref.asText = *field, slices.Contains(b.AsText, field)
	}
	// A column that has had no value may turn out to be a struct, and so far all its fields are NULL.
	for dot := strings.LastIndexByte(ref.Name, '.'); dot > 0 && field == nil && err == nil; dot = strings.LastIndexByte(ref.Name[:dot], '.') {
		if field, err = b.Lookup(ref.Name[:dot]); field != nil && !field.AwaitsType() && field.Type.Kind != schema.Unknown {
			field = nil
		}
	}
	if err != nil {
		return nil, err
	}
	if field == nil {
		hint := fmt.Sprintf("the columns are %.400s", strings.Join(b.columns.Names(), ", "))
		if right {
			hint = "if it is text, put it in single quotes: " + literalOf(ref.Name)
		}
		return nil, b.mismatch("names column %q, and there is none", ref.Name).WithHint("%s", hint)
	}
	if ref.At = positions(b.columns, field); ref.At == nil {
		return nil, b.mismatch("names %q, which is inside a list or a map", ref.Name).WithHint("name a column, or a field of its structs")
	}
	b.refs[ref.Name] = ref
	return ref, nil
}

// positions leads to a field through structs alone.
func positions(fields schema.Schema, wanted *schema.Field) []int {
	for i := range fields {
		if &fields[i] == wanted {
			return []int{i}
		}
		if fields[i].Type.Kind != schema.Struct {
			continue
		}
		if inner := positions(fields[i].Type.Fields, wanted); inner != nil {
			return append([]int{i}, inner...)
		}
	}
	return nil
}
