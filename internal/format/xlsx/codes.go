package xlsx

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// This file is about whole numbers that a format pads with zeros, such as postcodes.

// These stand for a format's 0 and # in a shape, whose text may have those characters too.
const (
	digitOrZero = "\x00"
	digitIfAny  = "\x01"
	digitPlaces = digitOrZero + digitIfAny
)

// mask is one section of a code's format.
type mask struct {
	// comparison is empty if the mask is for any number.
	comparison string
	limit      float64
	shape      string
}

var formatPiece = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[([<>=]+)([^\]]*)\]|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|"([^"]*)"|\\(.)|.`)
})

// masksOf returns nothing for a format that is no code's. Only conditions lead past the first section, since the others
// are for negative numbers, zero and text.
func masksOf(format string) (masks []mask) {
	m, plain, padded := mask{}, false, false
	for _, piece := range formatPiece().FindAllStringSubmatch(format+";", -1) {
		switch text := piece[0]; {
		case text == ";":
			if m.shape = strings.TrimSpace(m.shape); plain || !pads(m.shape) {
				m.shape = digitOrZero
			}
			if masks, padded = append(masks, m), padded || m.shape != digitOrZero; m.comparison == "" && padded {
				return masks
			} else if m.comparison == "" {
				return nil
			}
			m, plain = mask{}, false
		case piece[1] != "":
			m.comparison = piece[1]
			m.limit, _ = strconv.ParseFloat(piece[2], 64) // Excel stores no other
		case text == "0":
			m.shape += digitOrZero
		case text == "#":
			m.shape += digitIfAny
		case len(text) > 1 && strings.Contains(`[_*"\`, text[:1]):
			m.shape += piece[3] + piece[4] + piece[5]
		default:
			m.shape, plain = m.shape+text, plain || strings.ContainsAny(text, ".,%?Ee")
		}
	}
	if !padded {
		return nil
	}
	return masks
}

// pads reports a shape of several digits that starts with a zero. A currency or a unit makes it an amount.
func pads(shape string) bool {
	first, last := strings.IndexAny(shape, digitPlaces), strings.LastIndexAny(shape, digitPlaces)
	return first < last && shape[first] == digitOrZero[0] && last == len(shape)-1 && shape[:first] != "+" &&
		!strings.ContainsFunc(shape, func(r rune) bool {
			return unicode.Is(unicode.Sc, r) || r == '"' || r == Escape || r == '\r' || r == '\n'
		})
}

func shapeFor(masks []mask, value float64) string {
	for _, m := range masks {
		holds := func(sign string) bool { return strings.Contains(m.comparison, sign) }
		if m.comparison == "" || value < m.limit && holds("<") || value == m.limit && holds("=") || value > m.limit && holds(">") {
			return m.shape
		}
	}
	return digitOrZero
}

// appendCode gives the first place the digits for which there is no other.
func appendCode(to, digits []byte, shape string) []byte {
	to = append(to, '"')
	places := strings.Count(shape, digitOrZero) + strings.Count(shape, digitIfAny)
	for _, b := range []byte(shape) {
		if b > digitIfAny[0] {
			to = append(to, b)
		} else if places--; len(digits) > places {
			to, digits = append(to, digits[:len(digits)-places]...), digits[len(digits)-places:]
		} else if b == digitOrZero[0] {
			to = append(to, '0')
		}
	}
	return append(to, '"')
}
