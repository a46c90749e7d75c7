package arrow

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// openFile reads a file's footer, and has the messages come from where that says.
func (m *messages) openFile(input io.ReaderAt, size int64) error {
	m.trusted = size
	footer, err := m.readFooter(input, size)
	if err != nil {
		return err
	}
	schemaMessage, offsets, err := m.parseFooter(footer)
	if err != nil {
		return err
	}
	// Messages mostly follow one another, so small ones share a read.
	var section *io.SectionReader
	buffered := bufio.NewReaderSize(nil, int(min(size, 256<<10)))
	m.next = func() (*ipc.Message, error) {
		if first := schemaMessage; first != nil {
			schemaMessage = nil
			return ipc.NewMessage(memory.NewBufferBytes(first), memory.NewBufferBytes(nil)), nil
		}
		if len(offsets) == 0 {
			return nil, io.EOF
		}
		offset := offsets[0]
		if offsets = offsets[1:]; offset < int64(len(ipc.Magic)) || offset >= size {
			return nil, damaged("a batch lies outside the file")
		}
		if section == nil || position(section)-int64(buffered.Buffered()) != offset {
			section = io.NewSectionReader(input, offset, size-offset)
			buffered.Reset(section)
		}
		message, err := m.read(buffered)
		if errors.Is(err, io.EOF) {
			err = damaged("its footer lists a batch that is not there")
		}
		return message, err
	}
	return nil
}

// position returns where in the file a section's next read starts.
func position(section *io.SectionReader) int64 {
	_, start, _ := section.Outer()
	read, _ := section.Seek(0, io.SeekCurrent)
	return start + read
}

func (m *messages) readFooter(input io.ReaderAt, size int64) ([]byte, error) {
	trailerSize := int64(4 + len(ipc.Magic))
	trailer, err := m.readBytes(io.NewSectionReader(input, max(size-trailerSize, 0), trailerSize), nil, trailerSize)
	if err != nil {
		return nil, err
	}
	if !bytes.HasSuffix(trailer, ipc.Magic) {
		return nil, readError(io.EOF)
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if length > min(size-trailerSize, maxMetadataSize) {
		return nil, damaged("its footer claims %d bytes", length)
	}
	return m.readBytes(io.NewSectionReader(input, size-trailerSize-length, length), nil, length)
}
