package condition

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/fault"
)

// clause is a Node before it is bound.
type clause struct {
	op     Op
	parts  []*clause
	column token
	// with has the other column or the literals. For Like it has the Node's Pattern.
	with []token
	// bare says that the column stood alone, and so is compared with true.
	bare bool
}

type parser struct {
	lexer
	condition   Condition
	comparisons int
}

const (
	hintExample = "write it like amount > 0 and region in ('eu', 'us')"
	hintNull    = "nothing equals NULL; write COLUMN is null, or COLUMN is not null"
)

var (
	comparisons = map[string]Op{"=": Equal, "==": Equal, "<>": NotEqual, "!=": NotEqual, "<": Less, "<=": LessOrEqual, ">": Greater, ">=": GreaterOrEqual}
	mirrored    = map[Op]Op{Equal: Equal, NotEqual: NotEqual, Less: Greater, LessOrEqual: GreaterOrEqual, Greater: Less, GreaterOrEqual: LessOrEqual}
)

// Parse reads a condition. Its errors are of the code fault.Usage.
func Parse(text string) (*Condition, error) {
	if len(text) > MaxBytes {
		return nil, fault.New(fault.Usage, "the condition is longer than %d MiB", MaxBytes>>20).WithHint("share it out among several loads")
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, fault.New(fault.Usage, "the condition %s is not UTF-8 text", quote(text)).WithHint(`write it in UTF-8, and bytes like '\x00ff'`)
	}
	p := parser{lexer: lexer{text: text, bytes: []byte(text)}, condition: Condition{text: text}}
	p.next()
	if p.condition.root = p.joined(Or, 0); p.token.kind != end {
		p.expected(`"and", "or" or the end`, "join comparisons with and or or; put text in single quotes, and a name with spaces in double ones")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &p.condition, nil
}

func (p *parser) expected(what, hint string) {
	found := "the end"
	if p.token.kind != end {
		found = quote(p.token.source)
	}
	if p.token.is("ilike", "rlike", "regexp", "similar", "glob", "contains") {
		hint = "match a pattern with like 'a%', which minds case"
	} else if p.token.kind == number && strings.ContainsAny(found[:2], "+-") {
		hint = hintArithmetic
	} else if p.token.kind == name && strings.HasSuffix(p.text[:p.token.at], "'") {
		hint = hintInnerQuote
	}
	p.fail(p.token.at, "expected "+what+", found "+found, hint)
}

func (p *parser) expect(word, hint string) {
	if !p.take(word) {
		p.expected(quote(word), hint)
	}
}

// joined reads an or of ands, or an and of negations.
func (p *parser) joined(op Op, depth int) *clause {
	whole := &clause{op: op}
	for more := true; more; more = p.take(string(op)) {
		if op == Or {
			whole.parts = append(whole.parts, p.joined(And, depth))
		} else {
			whole.parts = append(whole.parts, p.negation(depth))
		}
	}
	if len(whole.parts) == 1 {
		return whole.parts[0]
	}
	return whole
}

func (p *parser) negation(depth int) *clause {
	switch {
	case depth > MaxDepth:
		p.fail(p.token.at, fmt.Sprintf("it is nested more than %d deep", MaxDepth), "leave out parentheses: a or b or c needs none")
		return nil
	case p.take("not"):
		return negated(p.negation(depth+1), true)
	case p.take("("):
		inner := p.joined(Or, depth+1)
		p.expect(")", "close each parenthesis")
		return inner
	}
	if p.comparisons++; p.comparisons > MaxComparisons {
		p.fail(p.token.at, fmt.Sprintf("it has more than %d comparisons", MaxComparisons), "list a column's values with in (1, 2), which counts as one")
	}
	return p.predicate()
}

func negated(c *clause, not bool) *clause {
	if not {
		return &clause{op: Not, parts: []*clause{c}}
	}
	return c
}

func (p *parser) predicate() *clause {
	left := p.operand()
	if op, found := comparisons[p.token.source]; found {
		p.next()
		return p.comparison(left, op, p.operand())
	}
	not := p.take("not")
	if p.take("between") {
		low := p.comparison(left, GreaterOrEqual, p.operand())
		p.expect("and", "write it like amount between 1 and 9")
		return negated(&clause{op: And, parts: []*clause{low, p.comparison(left, LessOrEqual, p.operand())}}, not)
	}
	if left.kind != name {
		p.fail(left.at, "expected a column, found "+quote(left.source), hintExample)
	}
	c := &clause{column: left}
	switch {
	case p.take("in"):
		c.op, c.with = In, p.list()
	case p.take("like"):
		c.op, c.with = Like, []token{p.pattern()}
	case not:
		p.expected(`"in", "like" or "between"`, "write not in, not like or is not null")
	case p.take("is"):
		c.op, not = IsNull, p.take("not")
		p.expect("null", "is goes only with null; compare other values with = or !=")
		p.condition.testedNull = append(p.condition.testedNull, left.value)
	case left.is("where") && p.token.kind != end:
		p.fail(left.at, "it starts with where", "leave that word out")
	default:
		c.op, c.with, c.bare = Equal, []token{{kind: boolean, value: "true", source: "true"}}, true
	}
	return negated(c, not)
}

func (p *parser) comparison(left token, op Op, right token) *clause {
	if left.kind != name {
		if right.kind != name {
			p.fail(left.at, "it compares two literals", "make one side a column, whose name takes double quotes or none")
		}
		left, op, right = right, mirrored[op], left
	}
	return &clause{op: op, column: left, with: []token{right}}
}

func (p *parser) operand() token {
	if p.token.kind == end || p.token.kind == symbol || p.token.is("and", "or", "not", "in", "is", "like") {
		p.expected("a column or a value", hintExample)
	}
	found := p.next()
	switch {
	case found.kind != name:
	case found.is("null"):
		p.fail(found.at, "NULL is no value to compare with", hintNull)
	case found.is("true", "false"):
		found.kind, found.value = boolean, strings.ToLower(found.value)
	case found.is("date", "time", "timestamp", "timestamptz") && p.token.kind == text:
		typed := strings.ToLower(found.value)
		found = p.next()
		found.typed = typed
	case p.token.is("(") && !found.is("where"), found.is("current_date", "current_timestamp", "interval") && !p.startsPredicate():
		p.fail(found.at, "a condition has no functions such as "+quote(found.source), "compare the column itself with a literal, as in day >= '2024-01-31'")
	case !slices.Contains(p.condition.columns, found.value):
		p.condition.columns = append(p.condition.columns, found.value)
	}
	return found
}

func (p *parser) startsPredicate() bool {
	return comparisons[p.token.source] != "" || p.token.is("is", "in", "not", "like", "between")
}

func (p *parser) list() (items []token) {
	const hint = "write a list of literals, like in ('eu', 'us') or in (1, 2)"
	p.expect("(", hint)
	for more := true; more; more = p.take(",") {
		item := p.operand()
		if items = append(items, item); item.kind == name {
			p.fail(item.at, "expected a literal, found the name "+quote(item.value), "put text in single quotes: "+literalOf(item.value))
		}
	}
	p.expect(")", hint)
	return items
}

func literalOf(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }

// pattern reads what follows like. As in standard SQL, no character is an escape unless the condition names one.
func (p *parser) pattern() token {
	if p.token.kind != text {
		p.expected("a pattern", "put it in single quotes, as in like 'a%'")
	}
	found, escape := p.next(), ""
	if p.take("escape") {
		if p.token.kind != text || utf8.RuneCountInString(p.token.value) > 1 {
			p.expected("one character", "write it as in like '100!%' escape '!'")
		}
		escape = p.next().value
	}
	var normal strings.Builder
	escaped := false
	for _, r := range found.value {
		if !escaped && string(r) == escape {
			escaped = true
			continue
		}
		if r == '\\' || escaped && (r == '%' || r == '_') {
			normal.WriteByte('\\')
		}
		normal.WriteRune(r)
		escaped = false
	}
	if escaped {
		p.fail(found.at, "the pattern ends with its escape character", "write that twice to match it")
	}
	found.value = normal.String()
	return found
}
