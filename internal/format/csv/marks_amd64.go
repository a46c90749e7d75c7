//go:build !purego

package csv

import (
	"encoding/binary"

	"golang.org/x/sys/cpu"
)

// findMarks is findMarksByWords with vector instructions, where the processor has them.
func findMarks(text []byte, base int32, wanted [4]byte, marks []int32) (count int) {
	chunks := len(text) / chunk
	if chunks > 0 && cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && len(marks) >= len(text)+chunk {
		count = findMarksAVX2(&text[0], chunks, base, binary.LittleEndian.Uint32(wanted[:]), &marks[0])
		text, base = text[chunks*chunk:], base+int32(chunks*chunk)
	}
	return count + findMarksByWords(text, base, wanted, marks[count:])
}

// findMarksAVX2 looks for each of the four bytes of wanted.
//
//go:noescape
func findMarksAVX2(text *byte, chunks int, base int32, wanted uint32, marks *int32) int
