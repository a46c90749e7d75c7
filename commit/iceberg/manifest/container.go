// Package manifest reads and writes Iceberg's manifests and manifest lists.
//
// Engines disagree on the names and logical types in these files, and agree on the field ids. So records are coded
// with a plain form of the file's schema (see plainSchema), which is why the container is framed here.
package manifest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

const (
	magic         = "Obj\x01"
	blockSize     = 256 << 10
	maxBlockBytes = 256 << 20
)

type header struct {
	Magic [4]byte           `avro:"magic"`
	Meta  map[string][]byte `avro:"meta"`
	Sync  [16]byte          `avro:"sync"`
}

var headerSchema = sync.OnceValue(func() *avro.Schema {
	return avro.MustParse(`{"type":"record","name":"header","fields":[
		{"name":"magic","type":{"type":"fixed","name":"magic","size":4}},
		{"name":"meta","type":{"type":"map","values":"bytes"}},
		{"name":"sync","type":{"type":"fixed","name":"sync","size":16}}]}`)
})

// ReadAll returns the whole of a small object.
func ReadAll(ctx context.Context, storage staging.Storage, location string) ([]byte, error) {
	object, err := storage.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data := make([]byte, object.Size())
	if n, err := object.ReadAt(data, 0); n < len(data) {
		return nil, fmt.Errorf("read %s: %w", location, err)
	}
	return data, nil
}

// WriteAll stores a small object durably.
func WriteAll(ctx context.Context, storage staging.Storage, location string, data []byte) error {
	upload, err := storage.Create(ctx, location)
	if err != nil {
		return err
	}
	defer upload.Abort()
	if _, err := upload.Write(data); err != nil {
		return err
	}
	return upload.Commit()
}

// readContainer decodes each record of a file into a new T.
func readContainer[T any](ctx context.Context, storage staging.Storage, location string, visit func(*T) error) error {
	data, err := ReadAll(ctx, storage, location)
	if err != nil {
		return err
	}
	var head header
	if data, err = headerSchema().Decode(data, &head); err != nil || string(head.Magic[:]) != magic {
		return damaged(location, errors.New("it is not an Avro file"))
	}
	plain, err := plainSchema(string(head.Meta["avro.schema"]))
	if err != nil {
		return damaged(location, err)
	}
	for len(data) > 0 {
		var count int64
		var block []byte
		if count, block, data, err = nextBlock(data, &head); err != nil {
			return damaged(location, err)
		}
		for range count {
			record := new(T)
			if block, err = plain.Decode(block, record); err != nil {
				return damaged(location, err)
			}
			if err := visit(record); err != nil {
				return err
			}
		}
		if len(block) > 0 {
			return damaged(location, errors.New("a block is longer than its records"))
		}
	}
	return nil
}

func damaged(location string, err error) error {
	return fault.New(fault.Unsupported, "the table's manifest is damaged: %w", err).At(location)
}

func nextBlock(data []byte, head *header) (count int64, block, rest []byte, err error) {
	count, countLength := binary.Varint(data)
	size, sizeLength := binary.Varint(data[max(countLength, 0):])
	if countLength <= 0 || sizeLength <= 0 || count < 0 || size < 0 || size > int64(len(data)-countLength-sizeLength) {
		return 0, nil, nil, io.ErrUnexpectedEOF
	}
	data = data[countLength+sizeLength:]
	rest, synced := bytes.CutPrefix(data[size:], head.Sync[:])
	if !synced {
		return 0, nil, nil, errors.New("a block does not end in the file's marker")
	}
	if block, err = decompress(string(head.Meta["avro.codec"]), data[:size]); err == nil && count > int64(len(block)) {
		err = errors.New("a block is shorter than its records")
	}
	return count, block, rest, err
}

func decompress(name string, block []byte) ([]byte, error) {
	var codec ocf.Codec
	switch name {
	case "", "null":
		return block, nil
	case "deflate":
		codec = ocf.DeflateCodec(flate.DefaultCompression)
	case "snappy":
		codec = ocf.SnappyCodec()
	case "zstandard":
		codec = ocf.MustZstdCodec(nil, nil)
	default:
		return nil, fmt.Errorf("its compression, %.20q, is unknown", name)
	}
	defer codec.Close()
	return codec.(ocf.BoundedDecompressor).DecompressBounded(block, maxBlockBytes)
}

// container builds a file in memory, deflated as every engine's are by default.
type container struct {
	plain   *avro.Schema
	sync    [16]byte
	file    []byte
	block   []byte
	records int64
}

func newContainer(schemaText string, meta map[string][]byte) (*container, error) {
	plain, err := plainSchema(schemaText)
	if err != nil {
		return nil, err
	}
	head := header{Magic: [4]byte([]byte(magic)), Meta: map[string][]byte{"avro.schema": []byte(schemaText), "avro.codec": []byte("deflate")}}
	maps.Copy(head.Meta, meta)
	rand.Read(head.Sync[:])
	file, err := headerSchema().AppendEncode(nil, &head)
	return &container{plain: plain, sync: head.Sync, file: file}, err
}

func (c *container) add(record any) (err error) {
	if c.block, err = c.plain.AppendEncode(c.block, record); err != nil {
		return err
	}
	if c.records++; len(c.block) < blockSize {
		return nil
	}
	return c.flush()
}

var deflaters = sync.Pool{New: func() any {
	deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // It fails only for an unknown level.
	return deflater
}}

func (c *container) flush() error {
	if c.records == 0 {
		return nil
	}
	var deflated bytes.Buffer
	deflater := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(deflater)
	deflater.Reset(&deflated)
	if _, err := deflater.Write(c.block); err != nil {
		return err
	}
	if err := deflater.Close(); err != nil {
		return err
	}
	c.file = binary.AppendVarint(binary.AppendVarint(c.file, c.records), int64(deflated.Len()))
	c.file = append(append(c.file, deflated.Bytes()...), c.sync[:]...)
	c.block, c.records = c.block[:0], 0
	return nil
}

func (c *container) store(ctx context.Context, storage staging.Storage, location string) error {
	if err := c.flush(); err != nil {
		return err
	}
	return WriteAll(ctx, storage, location, c.file)
}
