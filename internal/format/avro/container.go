package avro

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
	magic         = "Obj\x01"
	maxHeaderSize = 64 << 20
	maxBlockSize  = 1 << 30
	// maxEmptyRecords bounds a block's count where its size cannot, since a record of nulls takes no bytes.
	maxEmptyRecords = 1 << 24
)

// File is an object container file whose header has been read.
type File struct {
	Schema *Schema

	input      *bufio.Reader
	decompress decompressor
	sync       []byte
	// ceiling bounds a block.
	ceiling resource.Ceiling
}

// Open reads a container file's header.
func Open(input io.Reader) (*File, error) {
	f := &File{input: bufio.NewReader(input)}
	start, err := f.appendBytes(nil, int64(len(magic)))
	if err != nil {
		return nil, err
	}
	if string(start) != magic {
		return nil, fault.New(fault.BadInput, "the file does not start as an Avro container file does").WithHint("check --format")
	}
	metadata, err := f.readMetadata()
	if err != nil {
		return nil, err
	}
	if f.sync, err = f.appendBytes(nil, 16); err != nil {
		return nil, err
	}
	if f.decompress, err = decompressorOf(metadata["avro.codec"]); err != nil {
		return nil, err
	}
	f.Schema, err = Parse(metadata["avro.schema"])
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
		return 0, damaged("%v", errNumber)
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
		return nil, damaged("a length of %d bytes is negative or past the limit of %d MiB", size, (limit+1<<20-1)>>20)
	}
	if size > f.ceiling.Bytes() {
		return nil, f.ceiling.Refuse("an Avro block", size)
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

// block is a run of records, still compressed.
type block struct {
	records int64
	// start and end are its place in the buffer that it was appended to.
	start, end int
}

// appendBlock returns io.EOF at the end of the file.
func (f *File) appendBlock(to []byte) ([]byte, block, error) {
	b := block{start: len(to)}
	_, err := f.input.Peek(1)
	if err != nil {
		return to, b, err
	}
	if b.records, err = f.long(); err != nil {
		return to, b, err
	}
	grown, err := f.appendPrefixed(to, maxBlockSize)
	if b.end = len(grown); err == nil {
		grown, err = f.appendBytes(grown, int64(len(f.sync)))
	}
	switch {
	case err != nil:
		return to, b, err
	case b.records < 0 || !bytes.Equal(grown[b.end:], f.sync):
		return to, b, damaged("a block does not end with the file's marker")
	default:
		return grown[:b.end], b, nil
	}
}

func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.BadInput, "the Avro file ends too early").
			WithHint("it may be cut off or still being written; copy or export it again")
	}
	return err
}

func damaged(format string, args ...any) error {
	return fault.New(fault.BadInput, "the Avro file is damaged: "+format, args...).WithHint("copy or export the file again")
}
