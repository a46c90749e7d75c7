// Icebergo loads a stream of Arrow batches with iceberg-go's own Append: icebergo FOLDER FILE.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
)

func main() {
	if err := load(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func load(ctx context.Context, folder, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	batches, err := ipc.NewReader(file)
	if err != nil {
		return err
	}
	schema, err := table.ArrowSchemaToIcebergWithFreshIDs(batches.Schema(), false)
	if err != nil {
		return err
	}
	metadata, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, "file://"+folder, nil)
	if err != nil {
		return err
	}
	empty, err := (&oneFile{filepath.Join(folder, "table.metadata.json"), metadata}).LoadTable(ctx, table.Identifier{"bench", "t"})
	if err == nil {
		_, err = empty.Append(ctx, batches, nil)
	}
	return err
}

// oneFile is the cheapest catalog there can be, so that only Append is measured.
type oneFile struct {
	path     string
	metadata table.Metadata
}

func (c *oneFile) LoadTable(_ context.Context, name table.Identifier) (*table.Table, error) {
	return table.New(name, c.metadata, c.path, io.LoadFSFunc(nil, c.path), c), nil
}

func (c *oneFile) CommitTable(_ context.Context, _ table.Identifier, _ []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	metadata, err := table.UpdateTableMetadata(c.metadata, updates, "")
	if err != nil {
		return nil, "", err
	}
	text, err := json.Marshal(metadata)
	if err != nil {
		return nil, "", err
	}
	c.metadata = metadata
	return metadata, c.path, os.WriteFile(c.path, text, 0o644)
}
