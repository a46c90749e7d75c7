package arrow

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

const (
	continuation = 0xFFFFFFFF
	// trustedSize is the most that is allocated for a stated length before the data has come.
	trustedSize = 16 << 20
)

// errFile is openStream's answer to the file format, whose dictionaries may follow the batches that need them.
var errFile = errors.New("the Arrow data is in the file format")

// openStream has the messages come from a stream.
func (m *messages) openStream(input io.Reader) error {
	buffered := bufio.NewReader(input)
	switch start, err := buffered.Peek(len(ipc.Magic)); {
	case err != nil:
		return readError(err)
	case bytes.Equal(start, ipc.Magic):
		return errFile
	case bytes.HasPrefix(start, []byte("FEA1")):
		return fault.New(fault.Unsupported, "the file is in Feather version 1").WithHint("write it again as Feather version 2, which is Arrow IPC")
	}
	m.trusted = trustedSize
	m.next = func() (*ipc.Message, error) {
		if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
			m.unclosed = true
			return nil, io.EOF
		} else if err != nil {
			return nil, err
		}
		message, err := m.read(buffered)
		if errors.Is(err, io.EOF) {
			return nil, checkEnd(buffered)
		}
		return message, err
	}
	return nil
}

// checkEnd refuses data after the end-of-stream mark, such as a second stream, whose rows would be lost.
func checkEnd(rest io.ByteReader) error {
	for {
		if padding, err := rest.ReadByte(); err != nil {
			return err
		} else if padding != 0 {
			return fault.New(fault.BadInput, "more data follows the end of the Arrow stream").WithHint("put each stream in a file of its own")
		}
	}
}

// messages is the ipc.MessageReader of a stream or a file.
type messages struct {
	checker
	// next returns io.EOF after the last message.
	next func() (*ipc.Message, error)
	// reserve is told of memory before it is taken.
	reserve func(int64) error
	ceiling resource.Ceiling
	trusted int64

	// body is that of the last record batch, whose buffer the next one takes over.
	body []byte
	// taken is the memory for the current message.
	taken    int64
	unclosed bool
	// err is kept because the decoder's own account of it loses its kind.
	err error
}

func (*messages) Retain()  {}
func (*messages) Release() {}

func (m *messages) Message() (*ipc.Message, error) {
	m.taken = 0
	message, err := m.next()
	if err != nil && !errors.Is(err, io.EOF) {
		m.err = err
	}
	return message, err
}

func (m *messages) explain(err error) error {
	if m.err != nil || err == nil {
		return m.err
	}
	return damaged("%v", err)
}

func (m *messages) take(size int64) error {
	if size < 0 || size > maxBatchSize-m.taken {
		return fault.New(fault.Limit, "an Arrow record batch is larger than the limit of %d GiB", maxBatchSize>>30).
			WithHint("unless the file is damaged, write it again in smaller batches")
	}
	if m.taken += size; m.taken > m.ceiling.Bytes() {
		err := m.ceiling.Refuse("an Arrow record batch", 0)
		return err.WithHint("unless the file is damaged, write it again in smaller batches, or %s", err.Hint)
	}
	return m.reserve(size)
}

// read returns io.EOF for the end-of-stream mark.
func (m *messages) read(input io.Reader) (*ipc.Message, error) {
	length, err := readLength(input)
	if length == continuation {
		length, err = readLength(input)
	}
	switch {
	case err != nil:
		return nil, err
	case length == 0:
		return nil, io.EOF
	case length > maxMetadataSize:
		return nil, damaged("a message claims %d bytes of metadata", length)
	}
	metadata, err := m.readBytes(input, nil, int64(length))
	if err != nil {
		return nil, err
	}
	kind, bodySize, err := m.checkMessage(metadata)
	if err != nil {
		return nil, err
	}
	var body []byte
	if kind == ipc.MessageRecordBatch {
		m.body, err = m.readBytes(input, m.body[:0], bodySize)
		body = m.body
	} else {
		body, err = m.readBytes(input, nil, bodySize)
	}
	if err != nil {
		return nil, err
	}
	return ipc.NewMessage(memory.NewBufferBytes(metadata), memory.NewBufferBytes(slices.Clip(body))), nil
}

func readLength(input io.Reader) (uint32, error) {
	var length [4]byte
	if _, err := io.ReadFull(input, length[:]); err != nil {
		return 0, readError(err)
	}
	return binary.LittleEndian.Uint32(length[:]), nil
}

func (m *messages) readBytes(input io.Reader, to []byte, n int64) ([]byte, error) {
	if err := m.take(n); err != nil {
		return nil, err
	}
	for n > 0 {
		at, step := len(to), int(min(n, max(4*int64(len(to)), m.trusted)))
		to = slices.Grow(to, step)[:at+step]
		if _, err := io.ReadFull(input, to[at:]); err != nil {
			return nil, readError(err)
		}
		n -= int64(step)
	}
	return to, nil
}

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
