package guess

import "bytes"

// Quoting is how a CSV field is written.
type Quoting uint8

// The kinds of quoting.
const (
	Bare Quoting = iota
	Quoted
	Escaped // quoted, with doubled quotes inside
)

// Cell is where the content of a CSV field stands in its block.
type Cell struct {
	Start, End int32
	Quoting    Quoting
}

// IsNull reports a field with nothing in it, not even quotes.
func (c Cell) IsNull() bool { return c.Start == c.End && c.Quoting == Bare }

// IsBlank reports content that is at most white space.
func (c Cell) IsBlank(data []byte) bool { return len(bytes.TrimSpace(data[c.Start:c.End])) == 0 }

// Text returns the content, which it builds in scratch if there are quotes to undouble.
func (c Cell) Text(data []byte, scratch *[]byte) []byte {
	if c.Quoting != Escaped {
		return data[c.Start:c.End]
	}
	*scratch = appendUnescaped((*scratch)[:0], data[c.Start:c.End])
	return *scratch
}

func appendUnescaped(dst, content []byte) []byte {
	for {
		quote := bytes.IndexByte(content, '"')
		if quote < 0 {
			return append(dst, content...)
		}
		dst, content = append(dst, content[:quote+1]...), content[quote+2:]
	}
}
