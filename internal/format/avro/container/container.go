// Package container reads the framing of Avro object container files: the header, and blocks of encoded records.
package container

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

const (
	// Magic starts every file.
	Magic         = "Obj\x01"
	maxHeaderSize = 64 << 20
	maxBlockSize  = 1 << 30
	// maxEmptyRecords bounds a block's count where its size cannot, since a record of nulls takes no bytes.
	maxEmptyRecords = 1 << 24
)

// File is a container file whose header has been read.
type File struct {
	// Schema is the text of the writer's schema.
	Schema string
	// Ceiling bounds a block, compressed or not.
	Ceiling resource.Ceiling

	input      *bufio.Reader
	decompress decompressor
	sync       []byte
}

// Open reads a container file's header.
func Open(input io.Reader) (*File, error) {
	f := &File{input: bufio.NewReader(input)}
	start, err := f.appendBytes(nil, int64(len(Magic)))
	if err != nil {
		return nil, err
	}
	if string(start) != Magic {
		return nil, fault.New(fault.BadInput, "the file does not start as an Avro container file does").WithHint("check --format")
	}
	metadata, err := f.readMetadata()
	if err != nil {
		return nil, err
	}
	if f.sync, err = f.appendBytes(nil, 16); err != nil {
		return nil, err
	}
	f.Schema = metadata["avro.schema"]
	f.decompress, err = decompressorOf(metadata["avro.codec"])
	return f, err
}

func (f *File) readMetadata() (map[string]string, error) {
	metadata, room := map[string]string{}, int64(maxHeaderSize)
	for {
		count, err := f.long()
		if count < 0 {
			count = -count
			_, err = f.long()
		}
		if count == 0 || err != nil {
			return metadata, err
		}
		for range count {
			var entry [2][]byte
			for i := range entry {
				if entry[i], err = f.appendPrefixed(nil, room); err != nil {
					return nil, err
				}
				room -= int64(len(entry[i])) + 16
			}
			metadata[string(entry[0])] = string(entry[1])
		}
	}
}

func (f *File) long() (int64, error) {
	ahead, err := f.input.Peek(binary.MaxVarintLen64)
	value, n := binary.Varint(ahead)
	switch {
	case err != nil && !errors.Is(err, io.EOF), n == 0 && err != nil:
		return 0, readError(err)
	case n <= 0:
		return 0, Damaged("a number is longer than 64 bits")
	}
	_, err = f.input.Discard(n)
	return value, err
}

func (f *File) appendPrefixed(to []byte, limit int64) ([]byte, error) {
	size, err := f.long()
	if err != nil {
		return nil, err
	}
	if size < 0 || size > limit {
		return nil, Damaged("a length of %d bytes is negative or past the limit of %d MiB", size, (limit+1<<20-1)>>20)
	}
	if size > f.Ceiling.Bytes() {
		return nil, f.Ceiling.Refuse("an Avro block", size)
	}
	return f.appendBytes(to, size)
}

// appendBytes allocates only as data really comes.
func (f *File) appendBytes(to []byte, n int64) ([]byte, error) {
	for n > 0 {
		at, step := len(to), int(min(n, max(int64(len(to)), 1<<20)))
		to = slices.Grow(to, step)[:at+step]
		if _, err := io.ReadFull(f.input, to[at:]); err != nil {
			return nil, readError(err)
		}
		n -= int64(step)
	}
	return to, nil
}

// Block is a run of records, still compressed.
type Block struct {
	Records int64
	// start and end are its place in the buffer that it was appended to.
	start, end int
}

// AppendBlock appends the next block to a buffer. It returns io.EOF at the end of the file.
func (f *File) AppendBlock(to []byte) ([]byte, Block, error) {
	b := Block{start: len(to)}
	_, err := f.input.Peek(1)
	if err != nil {
		return to, b, err
	}
	if b.Records, err = f.long(); err != nil {
		return to, b, err
	}
	grown, err := f.appendPrefixed(to, maxBlockSize)
	if b.end = len(grown); err == nil {
		grown, err = f.appendBytes(grown, int64(len(f.sync)))
	}
	switch {
	case err != nil:
		return to, b, err
	case b.Records < 0 || !bytes.Equal(grown[b.end:], f.sync):
		return to, b, Damaged("a block does not end with the file's marker")
	default:
		return grown[:b.end], b, nil
	}
}

// Unpack returns the encoded records of a block that was appended to packed. They lie in packed, or else in the buffer,
// which grows as needed. Past the limit or the ceiling the error is a fault.Limit. Any goroutine may call it.
func (f *File) Unpack(b Block, packed []byte, buffer *[]byte, limit int) (data []byte, err error) {
	data = packed[b.start:b.end]
	if f.decompress != nil {
		limit = int(min(int64(limit), f.Ceiling.Bytes(), maxBlockSize))
		if data, err = f.decompress(*buffer, data, limit); errors.Is(err, errBlockSize) && limit < maxBlockSize {
			return nil, f.Ceiling.Refuse("an Avro block", 0)
		} else if err != nil {
			return nil, Damaged("a block does not decompress: %v", err)
		}
		*buffer = data
	}
	if b.Records > int64(len(data))+maxEmptyRecords {
		return nil, Damaged("a block has more records than data")
	}
	return data, nil
}

func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.BadInput, "the Avro file ends too early").
			WithHint("it may be cut off or still being written; copy or export it again")
	}
	return err
}

// Damaged is the error for a file that breaks the format.
func Damaged(format string, args ...any) error {
	return fault.New(fault.BadInput, "the Avro file is damaged: "+format, args...).WithHint("copy or export the file again")
}
