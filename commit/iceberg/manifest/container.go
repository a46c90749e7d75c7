// Package manifest reads and writes Iceberg's manifests and manifest lists.
//
// Engines disagree on the names and logical types in these files, and agree on the field ids. So records are coded
// with a plain form of the file's schema (see plainSchema), which the library's reader and writer of files cannot do.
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

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/avro/container"
	"github.com/lakeload/lakeload/staging"
)

const (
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
	file, err := container.Open(bytes.NewReader(data))
	if err != nil {
		return damaged(location, err)
	}
	plain, err := plainSchema(file.Schema)
	if err != nil {
		return damaged(location, err)
	}
	for {
		count, block, err := nextBlock(file)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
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
}

// damaged drops the code and the hint of a fault, which are meant for a file that a user loads.
func damaged(location string, err error) error {
	return fault.New(fault.Unsupported, "the table's manifest is damaged: %s", fault.From(err).Message).At(location)
}

func nextBlock(file *container.File) (count int64, data []byte, err error) {
	packed, block, err := file.AppendBlock(nil)
	if err != nil {
		return 0, nil, err
	}
	data, err = file.Unpack(block, packed, new([]byte), maxBlockBytes)
	if errors.Is(err, fault.Limit) {
		err = fmt.Errorf("a block is larger than %d MiB", maxBlockBytes>>20)
	} else if err == nil && block.Records > int64(len(data)) {
		err = errors.New("a block is shorter than its records")
	}
	return block.Records, data, err
}

// containerWriter builds a file in memory, deflated as every engine's are by default.
type containerWriter struct {
	plain   *avro.Schema
	sync    [16]byte
	file    []byte
	block   []byte
	records int64
}

func newContainer(schemaText string, meta map[string][]byte) (*containerWriter, error) {
	plain, err := plainSchema(schemaText)
	if err != nil {
		return nil, err
	}
	head := header{Magic: [4]byte([]byte(container.Magic)), Meta: map[string][]byte{"avro.schema": []byte(schemaText), "avro.codec": []byte("deflate")}}
	maps.Copy(head.Meta, meta)
	rand.Read(head.Sync[:])
	file, err := headerSchema().AppendEncode(nil, &head)
	return &containerWriter{plain: plain, sync: head.Sync, file: file}, err
}

func (c *containerWriter) add(record any) (err error) {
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

func (c *containerWriter) flush() error {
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

func (c *containerWriter) store(ctx context.Context, storage staging.Storage, location string) error {
	if err := c.flush(); err != nil {
		return err
	}
	return WriteAll(ctx, storage, location, c.file)
}
