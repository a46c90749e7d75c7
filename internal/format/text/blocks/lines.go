package blocks

import "bytes"

// LineEnd returns the position of the first CR or LF from at on, or the length.
func LineEnd(data []byte, at int) int {
	if end := bytes.IndexAny(data[at:], "\r\n"); end >= 0 {
		return at + end
	}
	return len(data)
}

// NextLine steps over the LF, CRLF or CR at a position, if there is one.
func NextLine(data []byte, at int) int {
	if at < len(data) && data[at] == '\r' {
		at++
	}
	if at < len(data) && data[at] == '\n' {
		at++
	}
	return at
}

func countLines(data []byte) int64 {
	lines := bytes.Count(data, []byte("\n"))
	if returns := bytes.Count(data, []byte("\r")); returns > 0 {
		lines += returns - bytes.Count(data, []byte("\r\n"))
	}
	return int64(lines)
}
