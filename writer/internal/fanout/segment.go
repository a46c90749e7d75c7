package fanout

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// A segment is a batch's buffers in one piece, which never leaves the process. Each column has its number of rows and
// the sizes of Null, Offsets and Data, then those buffers, then its children. Everything starts at a multiple of 8.
const headerBytes = 16

func aligned(n int) int { return (n + 7) &^ 7 }

func buffers(c *rows.Column) [3][]byte {
	return [3][]byte{rows.View[byte](c.Null), rows.View[byte](c.Offsets), c.Data}
}

// marshal packs a batch that has and owns every column.
func marshal(batch *rows.Batch) []byte {
	return appendColumns(make([]byte, 0, packedSize(batch.Columns)), batch.Columns)
}

func packedSize(columns []*rows.Column) (size int) {
	for _, c := range columns {
		size += headerBytes + packedSize(c.Children)
		for _, buffer := range buffers(c) {
			size += aligned(len(buffer))
		}
	}
	return size
}

func appendColumns(out []byte, columns []*rows.Column) []byte {
	for _, c := range columns {
		out = binary.LittleEndian.AppendUint32(out, uint32(c.Len))
		for _, buffer := range buffers(c) {
			out = binary.LittleEndian.AppendUint32(out, uint32(len(buffer)))
		}
		for _, buffer := range buffers(c) {
			out = append(out, buffer...)[:len(out)+aligned(len(buffer))]
		}
		out = appendColumns(out, c.Children)
	}
	return out
}

// unmarshal makes a batch of the same schema a view of the segment.
func unmarshal(segment []byte, batch *rows.Batch) *rows.Batch {
	viewColumns(segment, batch.Columns)
	batch.Len = batch.Columns[0].Len
	return batch
}

func viewColumns(rest []byte, columns []*rows.Column) []byte {
	for _, c := range columns {
		header := rest[:headerBytes]
		rest = rest[headerBytes:]
		var parts [3][]byte
		for i := range parts {
			if size := int(binary.LittleEndian.Uint32(header[4+4*i:])); size > 0 {
				parts[i], rest = rest[:size:size], rest[aligned(size):]
			}
		}
		c.Len = int(binary.LittleEndian.Uint32(header))
		c.Null, c.Offsets, c.Data = rows.View[bool](parts[0]), rows.View[int32](parts[1]), parts[2]
		rest = viewColumns(rest, c.Children)
	}
	return rest
}
