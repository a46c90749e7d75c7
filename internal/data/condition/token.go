package condition

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/fault"
)

// maxNumber bounds a number's digits and its exponent. It is past those of any type.
const maxNumber = 1000

type tokenKind uint8

const (
	end tokenKind = iota
	symbol
	name
	text
	number
	boolean
)

type token struct {
	kind tokenKind
	// value is without its quotes, and source as it was written.
	value, source string
	at            int
	// typed is the word before a literal like date '2024-01-31'.
	typed string
}

// lexer has the next token. After its first error there are no more.
type lexer struct {
	text  string
	bytes []byte
	at    int
	token token
	err   error
}

const (
	hintArithmetic = "a condition has no arithmetic; put a name with such signs in double quotes, and text in single ones"
	hintInnerQuote = "write a quote inside quotes twice, as in 'O''Brien'"
	hintQuotes     = `use plain quotes: 'single' for text and "double" for a column's name`
)

var (
	symbols = []string{"<=", ">=", "<>", "!=", "==", "<", ">", "=", "(", ")", ","}
	// strays has the way on from signs of other languages.
	strays = map[string]string{
		"&":        "write and",
		"|":        "write or",
		"!":        "write not, or != between two values",
		"‘’“”„«»`": hintQuotes,
		"[]{}":     "write a list as in (1, 2); a condition cannot look into a list or a map",
		"+-*/":     hintArithmetic,
		"%~":       "match a pattern with like 'a%'",
		":":        "a condition has no casts; a literal in single quotes takes its column's type",
		";":        "leave it out",
	}
	// runOn is a date, a time or a code that starts like a number.
	runOn = regexp.MustCompile(`^[\pL\pN_.:/+-]+( \d\d:[\d:.+Z-]+)?`)
)

func (l *lexer) fail(at int, cause, hint string) {
	if l.err == nil {
		l.err = fault.New(fault.Usage, "the condition %s cannot be read at character %d: %s",
			quote(l.text), utf8.RuneCountInString(l.text[:at])+1, cause).WithHint("%s", hint)
	}
	l.at, l.token = len(l.text), token{at: len(l.text)}
}

func quote(s string) string { return scalar.Quote([]byte(s)) }

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || r == '@' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// next returns the current token and reads another.
func (l *lexer) next() token {
	current := l.token
	rest := strings.TrimLeftFunc(l.text[l.at:], unicode.IsSpace)
	l.at = len(l.text) - len(rest)
	found := token{at: l.at}
	first, _ := utf8.DecodeRuneInString(rest)
	n, digits := scalar.ScanNumber(l.bytes[l.at:])
	switch sign := slices.IndexFunc(symbols, func(s string) bool { return strings.HasPrefix(rest, s) }); {
	case rest == "":
	case sign >= 0:
		found.kind, found.value = symbol, symbols[sign]
		l.at += len(found.value)
	case first == '\'':
		found.kind, found.value = text, l.quoted("'")
	case digits > maxNumber || max(n.Exponent, -n.Exponent) > maxNumber:
		l.fail(l.at, "the number is beyond every type", "write one with fewer digits")
	case digits > 0:
		found.kind, found.value = number, rest[:digits]
		if l.at += digits; runOn.MatchString(rest[digits:]) {
			whole := runOn.FindString(rest)
			l.fail(found.at, quote(whole)+" is no number", "put a date, a time or text in single quotes, as in '"+whole+"', and a column's name in double ones")
		}
	case first == '"' || isWordRune(first):
		found.kind, found.value = name, l.path()
	default:
		hint := "put text in single quotes, and a column's name in double ones"
		for signs, way := range strays {
			if strings.ContainsRune(signs, first) {
				hint = way
			}
		}
		l.fail(l.at, quote(string(first))+" has no meaning here", hint)
	}
	if found.source = l.text[found.at:l.at]; l.err == nil {
		l.token = found
	}
	return current
}

func (l *lexer) quoted(mark string) string {
	start := l.at
	for l.at++; ; l.at++ {
		length := strings.Index(l.text[l.at:], mark)
		if length < 0 {
			l.fail(start, "the quote is not closed", "close it, and "+hintInnerQuote)
			return ""
		}
		if l.at += length + 1; !strings.HasPrefix(l.text[l.at:], mark) {
			return strings.ReplaceAll(l.text[start+1:l.at-1], mark+mark, mark)
		}
	}
}

func (l *lexer) path() string {
	var parts []string
	for {
		var part string
		start := l.at
		if rest := l.text[l.at:]; strings.HasPrefix(rest, `"`) {
			part = l.quoted(`"`)
		} else {
			part = rest[:len(rest)-len(strings.TrimLeftFunc(rest, isWordRune))]
			l.at += len(part)
		}
		if parts = append(parts, part); part == "" {
			l.fail(start, "a name is missing", "write a field as a.b, and empty text as ''")
		}
		if !strings.HasPrefix(l.text[l.at:], ".") {
			return strings.Join(parts, ".")
		}
		l.at++
	}
}

// is reports whether the token is one of some signs or bare words, in any case.
func (t token) is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(t.source) == len(word) && strings.EqualFold(t.source, word) })
}

func (l *lexer) take(word string) bool {
	found := l.token.is(word)
	if found {
		l.next()
	}
	return found
}
