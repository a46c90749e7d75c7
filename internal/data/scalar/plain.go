package scalar

import (
	"encoding/binary"
	"math/bits"
)

// The routines here read the commonest spellings a word at a time, with few branches to mispredict.

const (
	zeros = 0x3030303030303030
	highs = 0x8080808080808080
	// overNine carries into the high bit of each byte that is above 9.
	overNine = 0x7676767676767676
)

// wordAt returns the eight bytes at a position, with zero bytes for any past the end.
func wordAt(data []byte, at int) uint64 {
	if at+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[at:])
	}
	var word uint64
	for i := len(data) - 1; i >= at; i-- {
		word = word<<8 | uint64(data[i])
	}
	return word
}

// leadingDigits returns the value and the count of the digits that a word starts with.
func leadingDigits(word uint64) (value uint64, count int) {
	word ^= zeros
	size := bits.TrailingZeros64((word+overNine|word)&highs) &^ 7
	return valueOf(word << (64 - uint(size))), size >> 3
}

// valueOf adds up eight digits, one in each byte, by pairs, then fours, then all.
func valueOf(digits uint64) uint64 {
	return ((digits * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff) * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff) * (10000<<32 + 1) >> 32
}

// scanDigits adds a run of digits to value, which wraps round if there are too many.
func scanDigits(text []byte, at int, value uint64) (sum uint64, end int) {
	for {
		digits, count := leadingDigits(wordAt(text, at))
		if value, at = value*powersOfTen[count&15]+digits, at+count; count < 8 {
			return value, at
		}
	}
}

// ScanPlain reads a number at a position of a longer text, and returns where it ends. It takes only the simplest form: an
// optional minus, no leading zeros, an optional point between digits, and at most 19 digits. For anything else end is -1. It does
// not look for an exponent.
func ScanPlain(data []byte, at int) (n Number, end int) {
	word := wordAt(data, at)
	if byte(word) == '-' {
		n.Form, at = Negative, at+1
		word = wordAt(data, at)
	}
	mantissa, count := leadingDigits(word)
	if end = at + count; count == 8 {
		mantissa, end = scanDigits(data, end, mantissa)
	}
	if n.Digits = end - at; mantissa == 0 && count == 1 {
		n.Digits = 0
	} else if count == 0 || count > 1 && byte(word) == '0' {
		return n, -1
	}
	if uint(end) < uint(len(data)) && data[end] == '.' {
		point := end + 1
		if mantissa, end = scanDigits(data, point, mantissa); end == point {
			return n, -1
		}
		n.Digits, n.Exponent, n.Form = n.Digits+end-point, point-end, n.Form|HasPoint
		for ; byte(word) == '0' && point < end && data[point] == '0'; point++ {
			n.Digits--
		}
	}
	if n.Mantissa = mantissa; n.Digits > mantissaDigits {
		return n, -1
	}
	return n, end
}

// pairsOf checks a word against a pattern of zeros and separators. Byte i of pairs is the two-digit number at i.
func pairsOf(word, pattern, separators uint64) (pairs uint64, ok bool) {
	word ^= pattern
	return word*10 + word>>8, (word+overNine|word)&highs|word&separators == 0
}

// scanPlainDate reads the YYYY-MM-DD that a text of at least ten bytes starts with.
func scanPlainDate(text []byte) (days int64, ok bool) {
	const pattern, separators = 0x2d30302d30303030, 0xff0000ff00000000
	tens, units := text[8]-'0', text[9]-'0'
	pairs, ok := pairsOf(binary.LittleEndian.Uint64(text), pattern, separators)
	if !ok || tens > 9 || units > 9 {
		return 0, false
	}
	return Days(int(pairs&0xff)*100+int(pairs>>16&0xff), int(pairs>>40&0xff), int(tens*10+units))
}

// scanPlainClock reads hh:mm:ss.
func scanPlainClock(word uint64) (seconds uint64, ok bool) {
	const pattern, separators = 0x30303a30303a3030, 0x0000ff0000ff0000
	pairs, ok := pairsOf(word, pattern, separators)
	hour, minute, second := pairs&0xff, pairs>>24&0xff, pairs>>48&0xff
	return hour*3600 + minute*60 + second, ok && hour < 24 && minute < 60 && second < 60
}

// ShortInteger reads data[start:end] if that is one to eight digits with no zero in front. It may look past the end.
func ShortInteger(data []byte, start, end int) (int64, bool) {
	length := uint(end - start)
	if length-1 >= 8 || start+8 > len(data) {
		return 0, false
	}
	word := binary.LittleEndian.Uint64(data[start:]) ^ zeros
	digits := word << ((64 - 8*length) & 63)
	return int64(valueOf(digits)), (digits+overNine|digits)&highs == 0 && (byte(word) != 0 || length == 1)
}
