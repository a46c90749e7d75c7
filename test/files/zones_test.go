package files

import (
	"bytes"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestARepeatedHour(t *testing.T) {
	const flags, csv = "--timezone Europe/Berlin --type at=timestamptz", "id,at\n1,2026-10-25 01:59\n2,2026-10-25 02:30\n3,2026-10-25 03:00\n"
	around := func(second string) string {
		return "id long, at timestamptz: 1|2026-10-24T23:59:00Z / 2|2026-10-25T" + second + ":00Z / 3|2026-10-25T02:00:00Z"
	}
	tell(t, map[string]story{
		"earlier": {file: csv, flags: flags, stops: "line 3", follow: "--repeated-hour earlier", want: around("00:30")},
		"later":   {file: csv, flags: flags, stops: "line 3", follow: "--repeated-hour later", want: around("01:30")},
		"guessed in JSON": {
			file: `{"at":"2026-10-25T02:30"} {"at":"2026-10-25T02:30+02:00"}`, flags: "--timezone Europe/Berlin", stops: "twice", follow: "--repeated-hour later",
			want: "at timestamptz: 2026-10-25T00:30:00Z / 2026-10-25T01:30:00Z",
		},
		"a skipped time stays bad": {
			file: "id,at\n1,2026-03-29 02:30\n2,2026-03-29 03:00\n", flags: flags + " --repeated-hour later --max-bad-rows 1", want: "id long, at timestamptz: 2|2026-03-29T01:00:00Z",
		},
	})
}

func TestARepeatedHourInATypedFileAndAFolder(t *testing.T) {
	const clock = 1792895400000 // 2026-10-25 02:30
	var file bytes.Buffer
	w := testkit.Must(ocf.NewWriter(&file, avro.MustParse(
		`{"type":"record","name":"r","fields":[{"name":"at","type":{"type":"long","logicalType":"local-timestamp-millis"}}]}`)))
	testkit.Check(t, w.Encode(map[string]any{"at": int64(clock)}))
	testkit.Check(t, w.Close())
	s := start(t)
	s.write("a.avro", file.String())
	s.write("in/at=2026-10-25T02%3A15/b.csv", "id\n1\n")
	s.stops("a.avro --timezone Europe/Berlin --schema 'id long, at timestamptz'", "twice").follow("--repeated-hour later")
	s.stops("in --timezone Europe/Berlin", "twice").follow("--repeated-hour earlier")
	s.expect("id long, at timestamptz: 1|2026-10-25T00:15:00Z / NULL|2026-10-25T01:30:00Z")
}
