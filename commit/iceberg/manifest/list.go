package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// Content is what a manifest lists.
type Content int32

// The contents.
const (
	Data    Content = 0
	Deletes Content = 1
)

// Inherit is the sequence number of what a commit adds, until the manifest list settles it.
// So a manifest of new files can serve any attempt of that commit.
const Inherit = -1

// File is a manifest, as a manifest list describes it.
type File struct {
	Location      string     `avro:"f500"`
	Size          int64      `avro:"f501"`
	SpecID        int        `avro:"f502"`
	Content       Content    `avro:"f517"`
	Sequence      int64      `avro:"f515"`
	MinSequence   int64      `avro:"f516"`
	SnapshotID    int64      `avro:"f503"`
	AddedFiles    int        `avro:"f504"`
	ExistingFiles int        `avro:"f505"`
	DeletedFiles  int        `avro:"f506"`
	AddedRows     int64      `avro:"f512"`
	ExistingRows  int64      `avro:"f513"`
	DeletedRows   int64      `avro:"f514"`
	Partitions    *[]Summary `avro:"f507"`
	KeyMetadata   *[]byte    `avro:"f519"`
}

// Summary is the range of one partition field over a manifest's files.
type Summary struct {
	HasNull bool    `avro:"f509"`
	HasNaN  *bool   `avro:"f518"`
	Lower   *[]byte `avro:"f510"`
	Upper   *[]byte `avro:"f511"`
}

// LiveFiles counts the files that are part of the table.
func (f *File) LiveFiles() int { return f.AddedFiles + f.ExistingFiles }

// ReadList returns a snapshot's manifests. A nil snapshot has none.
func ReadList(ctx context.Context, storage staging.Storage, snapshot *metadata.Snapshot) (files []File, err error) {
	if snapshot == nil {
		return nil, nil
	}
	if snapshot.ManifestList == "" {
		return nil, fault.New(fault.Unsupported, "snapshot %d has no manifest list, as only early tables of format v1 could", snapshot.ID).
			WithHint("commit to the table and expire that snapshot with another engine")
	}
	err = readContainer(ctx, storage, snapshot.ManifestList, func(file *File) error {
		if file.Location == "" {
			return damaged(snapshot.ManifestList, errors.New("its fields have no ids"))
		}
		files = append(files, *file)
		// Format v1 may leave the counts out, and a manifest that seems empty would be dropped.
		if file.LiveFiles()+file.DeletedFiles == 0 {
			return files[len(files)-1].recount(ctx, storage)
		}
		return nil
	})
	return files, err
}

func (f *File) recount(ctx context.Context, storage staging.Storage) error {
	return readContainer(ctx, storage, f.Location, func(entry *entryRecord) error {
		f.count(entry.Status, entry.File.Rows)
		return nil
	})
}

func (f *File) count(status Status, rows int64) {
	switch status {
	case Added:
		f.AddedFiles, f.AddedRows = f.AddedFiles+1, f.AddedRows+rows
	case Existing:
		f.ExistingFiles, f.ExistingRows = f.ExistingFiles+1, f.ExistingRows+rows
	case Deleted:
		f.DeletedFiles, f.DeletedRows = f.DeletedFiles+1, f.DeletedRows+rows
	}
}

// WriteList writes a snapshot's manifest list.
func WriteList(ctx context.Context, storage staging.Storage, snapshot *metadata.Snapshot, files []File) error {
	schemaText, err := json.Marshal(listSchema())
	if err != nil {
		return err
	}
	parent := []byte("null")
	if snapshot.ParentID != nil {
		parent = number(*snapshot.ParentID)
	}
	out, err := newContainer(string(schemaText), map[string][]byte{
		"snapshot-id": number(snapshot.ID), "parent-snapshot-id": parent,
		"sequence-number": number(snapshot.Sequence), "format-version": number(metadata.FormatVersion),
	})
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Sequence == Inherit {
			file.Sequence = snapshot.Sequence
		}
		if file.MinSequence == Inherit {
			file.MinSequence = snapshot.Sequence
		}
		if err := out.add(&file); err != nil {
			return err
		}
	}
	return out.store(ctx, storage, snapshot.ManifestList)
}

func number[T int | int64](n T) []byte { return strconv.AppendInt(nil, int64(n), 10) }
