package spelling

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/currency"
)

// Amount is a number with a currency or a percent sign, or with an accountant's negative.
type Amount struct {
	// Digits is the number without a sign, in either decimal mark.
	Digits   []byte
	Sign     []byte
	Negative bool
}

// countries may stand before a symbol. Other letters could change the value, as in 5 M€.
var countries = []string{"", "A", "AU", "C", "CA", "CN", "HK", "JP", "MX", "NT", "NZ", "R", "S", "US"}

// letterSigns are the currency signs that are made of letters.
var letterSigns = []string{"zł", "kr", "kr.", "Kč", "Ft", "Fr.", "lei", "лв.", "руб.", "грн", "Rs", "Rs.", "Rp", "円", "元"}

// ScanAmount reads $5.00, 1 250,00 €, 7%, (12.50), 12.50- and their mixtures. It fails for a number that has none of these.
func ScanAmount(text []byte) (a Amount, ok bool) {
	if last := len(text) - 1; last < 0 || text[last]-'0' <= 9 && (text[0]-'0' <= 9 || last > 0 && (text[0] == '-' || text[0] == '+') && text[1]-'0' <= 9) {
		return a, false
	}
	signed := false
	for text = bytes.TrimSpace(text); len(text) > 0; {
		if rest, negative := cutPlusOrMinus(text); !signed && len(rest) < len(text) {
			text, a.Negative, signed = bytes.TrimSpace(rest), negative, true
		} else if sign, rest := cutSign(text); a.Sign == nil && sign != nil {
			text, a.Sign = bytes.TrimSpace(rest), sign
		} else {
			break
		}
	}
	// Spreadsheets show an accountant's zero as a dash beside the currency.
	if len(text) == 0 && a.Negative && a.Sign != nil && string(a.Sign) != "%" {
		return Amount{Digits: []byte("0"), Sign: a.Sign}, true
	}
	a.Digits = text
	return a, (a.Sign != nil || a.Negative) && len(text) > 0 && (text[0]-'0' <= 9 || text[0] == '.' || text[0] == ',') && text[len(text)-1]-'0' <= 9
}

// GroupsByComma reports $1,250 or £1,250, which nobody writes for one and a quarter.
func (a Amount) GroupsByComma() bool {
	comma := len(a.Digits) - len(",250")
	return comma > 0 && comma <= 3 && a.Digits[comma] == ',' && a.Digits[0] != '0' && (string(a.Sign) == "$" || string(a.Sign) == "£")
}

// Number returns the amount as a number is written.
func (a Amount) Number() []byte {
	if a.Negative {
		return append([]byte("-"), a.Digits...)
	}
	return a.Digits
}

func cutPlusOrMinus(text []byte) (rest []byte, negative bool) {
	if text[0] == '(' && text[len(text)-1] == ')' {
		return text[1 : len(text)-1], true
	}
	for _, minus := range [...]string{"-", minusSign} {
		if rest, found := bytes.CutPrefix(text, []byte(minus)); found {
			return rest, true
		}
		if rest, found := bytes.CutSuffix(text, []byte(minus)); found {
			return rest, true
		}
	}
	return bytes.TrimPrefix(text, []byte("+")), false
}

func cutSign(text []byte) (sign, rest []byte) {
	ends := func(r rune) bool {
		return unicode.IsDigit(r) || unicode.IsSpace(r) || bytes.ContainsRune([]byte("()+-"+minusSign), r)
	}
	first, last := bytes.IndexFunc(text, ends), bytes.LastIndexFunc(text, ends)
	if first < 0 && isSign(text) {
		return text, nil
	} else if first < 0 {
		return nil, text
	}
	if isSign(text[:first]) {
		return text[:first], text[first:]
	}
	// The mark of $.50 belongs to the number.
	if sign := bytes.TrimRight(text[:first], ".,"); isSign(sign) {
		return sign, text[len(sign):]
	}
	_, size := utf8.DecodeRune(text[last:])
	if last += size; isSign(text[last:]) {
		return text[last:], text[:last]
	}
	return nil, text
}

// isSign knows %, the symbols of currencies, also after a country's letters as in US$, and their codes.
func isSign(text []byte) bool {
	symbol := bytes.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	if len(symbol) == 0 && len(text) == 3 {
		_, err := currency.ParseISO(string(text))
		return err == nil
	}
	r, size := utf8.DecodeRune(symbol)
	country := string(text[:len(text)-len(symbol)])
	return string(text) == "%" || size == len(symbol) && unicode.Is(unicode.Sc, r) && slices.Contains(countries, country) || slices.Contains(letterSigns, string(text))
}
