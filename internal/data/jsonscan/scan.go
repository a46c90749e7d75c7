// Package jsonscan finds the tokens of JSON text in place, without allocating.
//
// Each function takes the text and a position in it, and returns the position after what it read, or a negative one
// if the text is not what it expects. Besides standard JSON it reads the words NaN, Infinity and -Infinity,
// which Python writes. It leaves the check for valid UTF-8 to its callers.
package jsonscan

import "github.com/lakeload/lakeload/internal/data/schema"

// The positions that stand for a failure.
const (
	Malformed = -1
	TooDeep   = -2
)

// Space returns the position of the first byte from at on that is not white space.
func Space(text []byte, at int) int {
	for at < len(text) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\r' || text[at] == '\t') {
		at++
	}
	return at
}

// Peek returns the byte at a position, or 0 past the end.
func Peek(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

// Literal reads a number or one of the words true, false and null.
func Literal(text []byte, at int) int {
	switch Peek(text, at) {
	case 't':
		return word(text, at, "true")
	case 'f':
		return word(text, at, "false")
	case 'n':
		return word(text, at, "null")
	case 'N':
		return word(text, at, "NaN")
	default:
		return number(text, at)
	}
}

func word(text []byte, at int, want string) int {
	if end := at + len(want); end <= len(text) && string(text[at:end]) == want {
		return end
	}
	return Malformed
}

func number(text []byte, at int) int {
	if Peek(text, at) == '-' {
		at++
	}
	switch Peek(text, at) {
	case 'I':
		return word(text, at, "Infinity")
	case '0':
		at++
	default:
		at = digits(text, at)
	}
	if Peek(text, at) == '.' {
		at = digits(text, at+1)
	}
	if Peek(text, at)|0x20 == 'e' {
		if at++; Peek(text, at) == '-' || Peek(text, at) == '+' {
			at++
		}
		at = digits(text, at)
	}
	return at
}

func digits(text []byte, start int) int {
	at := start
	for uint(at) < uint(len(text)) && text[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return Malformed
	}
	return at
}

// Open steps into the object or array that starts at a position. It returns where the first member starts, or if there
// is none the position after the closer.
func Open(text []byte, at int, closer byte) (next int, more bool) {
	if at = Space(text, at+1); Peek(text, at) == closer {
		return at + 1, false
	}
	return at, true
}

// Next steps from the end of a member to the start of the next one, or past the closer. It passes a failure on.
func Next(text []byte, at int, closer byte) (next int, more bool) {
	if at < 0 {
		return at, false
	}
	switch at = Space(text, at); Peek(text, at) {
	case ',':
		return Space(text, at+1), true
	case closer:
		return at + 1, false
	default:
		return Malformed, false
	}
}

// Key reads a member's name and its colon. It returns the name as written, without quotes, and where the value starts.
func Key(text []byte, at int) (raw []byte, next int) {
	if Peek(text, at) != '"' {
		return nil, Malformed
	}
	end, _ := String(text, at)
	if end < 0 {
		return nil, end
	}
	colon := Space(text, end)
	if Peek(text, colon) != ':' {
		return nil, Malformed
	}
	return text[at+1 : end-1], Space(text, colon+1)
}

// Value reads any value that lies inside depth objects and arrays.
func Value(text []byte, at, depth int) int {
	opener := Peek(text, at)
	switch {
	case opener == '"':
		end, _ := String(text, at)
		return end
	case opener != '{' && opener != '[':
		return Literal(text, at)
	case depth > schema.MaxDepth:
		return TooDeep
	}
	closer := opener + 2 // in ASCII, for both kinds of bracket
	at, more := Open(text, at, closer)
	for more {
		if opener == '{' {
			if _, at = Key(text, at); at < 0 {
				return at
			}
		}
		at, more = Next(text, Value(text, at, depth+1), closer)
	}
	return at
}
