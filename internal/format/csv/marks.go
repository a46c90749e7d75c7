package csv

import (
	"encoding/binary"
	"math/bits"
)

// chunk is how many bytes findMarks searches at once, and how many entries past the last it may overwrite.
const chunk = 64

// findMarksByWords stores base plus the position of each byte that is one of four ASCII characters, and counts them.
func findMarksByWords(text []byte, base int32, wanted [4]byte, marks []int32) (count int) {
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	a, b, c, d := ones*uint64(wanted[0]), ones*uint64(wanted[1]), ones*uint64(wanted[2]), ones*uint64(wanted[3])
	at := 0
	for ; at+8 <= len(text); at += 8 {
		// Adding lows carries into the high bit of each byte whose low seven bits differ from the character.
		word := binary.LittleEndian.Uint64(text[at:])
		low := word & lows
		others := (low ^ a + lows) & (low ^ b + lows) & (low ^ c + lows) & (low ^ d + lows)
		for found := ^(others | word | lows); found != 0; found &= found - 1 {
			marks[count], count = base+int32(at+bits.TrailingZeros64(found)>>3), count+1
		}
	}
	for ; at < len(text); at++ {
		if found := text[at]; found == wanted[0] || found == wanted[1] || found == wanted[2] || found == wanted[3] {
			marks[count], count = base+int32(at), count+1
		}
	}
	return count
}
