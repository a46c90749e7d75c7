package files

import (
	"bytes"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/arrow"
	"github.com/lakeload/lakeload/internal/format/avro"
	"github.com/lakeload/lakeload/internal/format/parquet"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/format/xlsx"
	"github.com/lakeload/lakeload/internal/source"
)

// fileFormats is the one list of formats. Detection goes from the last to the first, since any text passes for CSV.
var fileFormats = []*fileFormat{
	{names: "csv", mediaTypes: "text/csv", detect: format.IsText, newText: text.NewCSV},
	{names: "tsv", mediaTypes: "text/tab-separated-values", newText: text.NewCSV},
	{names: "json", mediaTypes: "application/json", detect: text.LooksLikeJSON, newText: text.NewJSON},
	{names: "jsonl ndjson", mediaTypes: "application/jsonl application/x-ndjson", newText: text.NewJSON},
	{names: "xlsx xlsm", mediaTypes: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", detect: xlsx.Detect, newText: text.NewSheet},
	{names: "parquet", mediaTypes: "application/vnd.apache.parquet", detect: parquet.Detect, newTyped: parquet.New},
	{names: "arrow ipc feather", mediaTypes: "application/vnd.apache.arrow.stream application/vnd.apache.arrow.file", detect: arrow.Detect, newTyped: arrow.New},
	{names: "avro", mediaTypes: "application/avro", detect: avro.Detect, newTyped: avro.New},
}

type fileFormat struct {
	// Both are lists with spaces between. The first name is the one that messages show.
	names, mediaTypes string
	// detect recognises a file by its first bytes, decompressed. Without it the format must be named.
	detect func(head []byte) bool
	// One of the two is set: the types of text are guessed, and a typed file states its own.
	newText  func(text.Options, source.Env) format.Format
	newTyped func(source.Env) format.Format
}

// empty stands as the format of a file that has no content.
var empty = new(fileFormat)

func (f *fileFormat) name() string { return strings.Fields(f.names)[0] }

func (f *fileFormat) isText() bool { return f.newText != nil }

func (s *files) newFormat(f *fileFormat, env source.Env) format.Format {
	if f.isText() {
		return f.newText(s.options.Text, env)
	}
	return f.newTyped(env)
}

// formatNamed looks up a value of --format. It returns nil if each file's content is to tell.
func formatNamed(name string) (named *fileFormat, known bool) {
	name = strings.ToLower(name)
	for _, f := range fileFormats {
		if slices.Contains(strings.Fields(f.names), name) {
			return f, true
		}
	}
	return nil, name == "" || name == "auto"
}

// formatNames lists the formats for a message, as "a, b or c".
func formatNames() string {
	var names []string
	for _, f := range fileFormats {
		names = append(names, f.name())
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// MediaTypes returns the name of the format that each media type stands for.
func MediaTypes() map[string]string {
	names := map[string]string{}
	for _, f := range fileFormats {
		for mediaType := range strings.FieldsSeq(f.mediaTypes) {
			names[mediaType] = f.name()
		}
	}
	return names
}

// foreign recognises files that people try to load, and says what to do with them.
func foreign(name string, head []byte) (what, hint string) {
	const (
		unpack     = "unpack it, and load the files in it"
		decompress = "decompress it first; gzip, zstd, bzip2 and xz are read as they are"
		export     = "export the data as CSV or Parquet"
	)
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	binaryWith := func(magic string) bool { return starts(magic) && format.HasControl(head) }
	switch {
	case starts("\xd0\xcf\x11\xe0") && strings.HasSuffix(strings.ToLower(name), ".xls"):
		return "an old Excel workbook", "open it, save it as .xlsx, and load that"
	case starts("\xd0\xcf\x11\xe0"):
		return "an Excel workbook that is old or has a password, or another Office file", "open it, save it as .xlsx without a password, and load that"
	case len(head) > 262 && string(head[257:262]) == "ustar" && head[256] == 0:
		return "a tar archive", unpack
	case starts("7z\xbc\xaf"), starts("Rar!\x1a"):
		return "a 7-Zip or RAR archive", unpack
	case starts("\x04\x22\x4d\x18"), starts("\xff\x06\x00\x00sNaPpY"):
		return "compressed with LZ4 or Snappy", decompress
	case compressionOf(head) != plain:
		return "compressed twice", decompress
	case starts("%PDF-"):
		return "a PDF document", export
	case starts("SQLite format 3\x00"):
		return "an SQLite database", export
	case binaryWith("ORC"):
		return "an ORC file", export
	case binaryWith("PARE"):
		return "an encrypted Parquet file", "write it again without encryption"
	case binaryWith("FEA1"):
		return "a Feather file of version 1", "write it again as version 2"
	default:
		return "", ""
	}
}
