package iceberg

import (
	"bytes"
	"slices"

	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
)

// deletePathID is the field id of a position delete file's column of data file locations.
const deletePathID = 2147483546

// deleteIndex finds the delete files that apply to a data file, by the rules of the specification's scan planning.
type deleteIndex struct {
	byFile      map[*datafile.File]*deleteFile
	byDataFile  map[string][]*deleteFile
	byPartition map[partitionKey][]*deleteFile
	// global are the equality deletes of an unpartitioned spec, which reach every partition.
	global []*deleteFile
}

type deleteFile struct {
	*manifest.Entry
	manifest string
	// paths bounds the locations in a position delete file.
	paths datafile.Stats
	// claims counts the data files that it applies to and that are not dropped.
	claims int
}

type partitionKey struct {
	specID int
	values string
}

func partitionOf(file *datafile.File) partitionKey {
	return partitionKey{file.SpecID, partition.Key(file.Partition)}
}

func newDeleteIndex() *deleteIndex {
	return &deleteIndex{
		byFile: map[*datafile.File]*deleteFile{}, byDataFile: map[string][]*deleteFile{}, byPartition: map[partitionKey][]*deleteFile{},
	}
}

func pathBounds(deletes *manifest.Entry) datafile.Stats {
	i := slices.IndexFunc(deletes.Columns, func(s datafile.Stats) bool { return s.ID == deletePathID })
	if i < 0 || deletes.Content != datafile.PositionDeletes {
		return datafile.Stats{}
	}
	return deletes.Columns[i]
}

// soleDataFile returns the location that all of a position delete file's rows have, or "" if that is not known.
func soleDataFile(deletes *manifest.Entry) string {
	if paths := pathBounds(deletes); deletes.Referenced == "" && bytes.Equal(paths.Lower, paths.Upper) {
		return string(paths.Lower)
	}
	return deletes.Referenced
}

func (x *deleteIndex) add(entry *manifest.Entry, from string, partitioned bool) {
	file := &deleteFile{Entry: entry, manifest: from, paths: pathBounds(entry)}
	x.byFile[&entry.File] = file
	only, positional := soleDataFile(entry), entry.Content == datafile.PositionDeletes
	switch key := partitionOf(&entry.File); {
	case positional && only != "":
		x.byDataFile[only] = append(x.byDataFile[only], file)
	case !positional && !partitioned:
		x.global = append(x.global, file)
	default:
		x.byPartition[key] = append(x.byPartition[key], file)
	}
}

// claim returns the delete files that may apply to a data file, and counts them as needed.
func (x *deleteIndex) claim(data *manifest.Entry) (applying []*datafile.File) {
	if len(x.byFile) == 0 {
		return nil
	}
	var inPartition []*deleteFile
	if len(x.byPartition) > 0 {
		inPartition = x.byPartition[partitionOf(&data.File)]
	}
	for _, candidates := range [][]*deleteFile{x.byDataFile[data.Location], inPartition, x.global} {
		for _, candidate := range candidates {
			if candidate.reaches(data) {
				candidate.claims++
				applying = append(applying, &candidate.File)
			}
		}
	}
	return applying
}

func (f *deleteFile) reaches(data *manifest.Entry) bool {
	if f.Content == datafile.EqualityDeletes {
		return data.Sequence < f.Sequence
	}
	below := f.paths.Lower != nil && data.Location < string(f.paths.Lower)
	above := f.paths.Upper != nil && data.Location > string(f.paths.Upper)
	return data.Sequence <= f.Sequence && !below && !above
}

func (x *deleteIndex) release(files []*datafile.File) {
	for _, file := range files {
		x.byFile[file].claims--
	}
}
