package condition

import (
	"bytes"
	"unicode/utf8"
)

// anyCharacter stands for _ in a piece. UTF-8 has no such byte.
const anyCharacter = 0xFF

// pattern is the pieces between the % of a like. Each is taken at its first match, so there is no backtracking.
type pattern []piece

type piece struct {
	text []byte
	// plain counts the bytes before the first anyCharacter.
	plain, characters int
}

func compile(like string) pattern {
	texts := [][]byte{nil}
	for i := 0; i < len(like); i++ {
		last := &texts[len(texts)-1]
		switch like[i] {
		case '%':
			if len(*last) > 0 || len(texts) == 1 {
				texts = append(texts, nil)
			}
		case '_':
			*last = append(*last, anyCharacter)
		case '\\':
			i++
			fallthrough
		default:
			*last = append(*last, like[i])
		}
	}
	pieces := make(pattern, len(texts))
	for i, text := range texts {
		plain, _, _ := bytes.Cut(text, []byte{anyCharacter})
		pieces[i] = piece{text: text, plain: len(plain), characters: utf8.RuneCount(text)}
	}
	return pieces
}

func (p pattern) matches(value []byte) bool {
	value, ok := p[0].cut(value)
	if !ok || len(p) == 1 {
		return ok && len(value) == 0
	}
	for i := 1; i < len(p)-1; i++ {
		if value, ok = p[i].find(value); !ok {
			return false
		}
	}
	last, start := &p[len(p)-1], len(value)
	for range last.characters {
		_, size := utf8.DecodeLastRune(value[:start])
		start -= size
	}
	_, ok = last.cut(value[start:])
	return ok
}

// cut takes the piece off the start of a value.
func (p *piece) cut(value []byte) (rest []byte, ok bool) {
	if len(value) < len(p.text) || !bytes.HasPrefix(value, p.text[:p.plain]) {
		return nil, false
	}
	value = value[p.plain:]
	for _, b := range p.text[p.plain:] {
		size := 1
		if len(value) == 0 || b != anyCharacter && b != value[0] {
			return nil, false
		} else if b == anyCharacter {
			_, size = utf8.DecodeRune(value)
		}
		value = value[size:]
	}
	return value, true
}

// find returns what follows the piece's first match.
func (p *piece) find(value []byte) (rest []byte, ok bool) {
	for len(value) >= len(p.text) {
		start := bytes.Index(value, p.text[:p.plain])
		if start < 0 {
			break
		}
		if rest, ok = p.cut(value[start:]); ok {
			return rest, true
		}
		_, size := utf8.DecodeRune(value[start:])
		value = value[start+size:]
	}
	return nil, false
}
