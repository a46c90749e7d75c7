package format

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// IsText reports whether the decoded start of a file is like plain text.
func IsText(head []byte) bool {
	return !IsMarkup(head) && controls(head) <= 1+len(head)/32
}

// isControl reports a byte that text has no use for, not even as a separator.
func isControl(b byte) bool {
	const usual = 1<<1 | 1<<'\t' | 1<<'\n' | 1<<'\r' | 1<<0x1e | 1<<0x1f
	return b < ' ' && uint32(usual)>>b&1 == 0
}

// HasControl reports whether a file's first bytes have one that text would not.
func HasControl(head []byte) bool { return slices.ContainsFunc(head, isControl) }

func controls(head []byte) int {
	count := 0
	for len(head) > 0 {
		// Every small file comes through here, so eight bytes with none below a space are passed at once.
		const ones, highs = 0x0101010101010101, 0x8080808080808080
		if len(head) >= 8 {
			if word := binary.LittleEndian.Uint64(head); (word-ones*' ')&^word&highs == 0 {
				head = head[8:]
				continue
			}
		}
		if isControl(head[0]) {
			count++
		}
		head = head[1:]
	}
	return count
}

// AdviseUTF16 returns the hint for a file that starts with zero bytes among its others.
func AdviseUTF16(head []byte) string {
	// Separators and line ends have their zero second in little-endian order.
	order := "le"
	if bytes.IndexByte(head, 0)%2 == 0 {
		order = "be"
	}
	return "if it is UTF-16 without a byte-order mark, pass --encoding utf-16" + order
}

// IsMarkup reports whether a file starts as HTML or XML does.
func IsMarkup(head []byte) bool {
	start := bytes.TrimLeft(head, "\ufeff \t\r\n")
	start = bytes.ToLower(start[:min(len(start), 16)])
	return bytes.HasPrefix(start, []byte("<?xml ")) || bytes.HasPrefix(start, []byte("<!doctype ")) || bytes.HasPrefix(start, []byte("<html"))
}
