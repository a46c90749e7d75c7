package files

import (
	"bytes"
	"strings"

	"github.com/lakeload/lakeload/internal/format"
)

// foreign recognises files that people try to load, and says what to do with them.
func foreign(name string, head []byte) (what, hint string) {
	const (
		saveAsCSV  = "open it, save the sheet as CSV (UTF-8), and load that"
		unpack     = "unpack it, and load the files in it"
		decompress = "decompress it first; gzip and zstd are read as they are"
		export     = "export the data as CSV or Parquet"
	)
	has := func(part string) bool { return bytes.Contains(head, []byte(part)) }
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	binaryWith := func(magic string) bool { return starts(magic) && format.HasControl(head) }
	switch zip := starts("PK\x03\x04") || starts("PK\x05\x06"); {
	case zip && has("opendocument.spreadsheet"):
		return "an OpenDocument spreadsheet", saveAsCSV
	case zip && (has("xl/") || strings.Contains(strings.ToLower(name), ".xls") || has("[Content_Types].xml") && !has("word/")):
		return "an Excel spreadsheet", saveAsCSV
	case zip:
		return "a zip archive", unpack
	case starts("\xd0\xcf\x11\xe0"):
		return "an Excel spreadsheet or another Office file", saveAsCSV
	case len(head) > 262 && string(head[257:262]) == "ustar" && head[256] == 0:
		return "a tar archive", unpack
	case starts("7z\xbc\xaf"), starts("Rar!\x1a"):
		return "a 7-Zip or RAR archive", unpack
	case starts("BZh") && has("1AY&SY"):
		return "compressed with bzip2", decompress
	case starts("\xfd7zXZ"):
		return "compressed with xz", decompress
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
