package files

import (
	"bytes"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestEpochs(t *testing.T) {
	const newYear = "2026-01-01T00:00:00"
	tell(t, map[string]story{
		"every unit": {
			file:  "s,ms,us,ns\n1767225600.25,1767225600250,1767225600250000,1767225600250000000\n",
			flags: "--epoch s=s --epoch ms=ms --epoch us=us --epoch ns=ns",
			want: "s timestamptz, ms timestamptz, us timestamptz, ns timestamptz: " +
				newYear + ".250000Z|" + newYear + ".250000Z|" + newYear + ".250000Z|" + newYear + ".250000Z",
		},
		"other spellings": {
			file:  `[{"At":"1767225600000"},{"At":1.7672256e12},{"At":"2026-01-01T00:00Z"},{"At":-1},{"At":0},{"At":null},{"At":1767225600000.000000000000}]`,
			flags: "--epoch At=ms", want: "at timestamptz: 1969-12-31T23:59:59.999000Z / 1970-01-01T00:00:00Z / " + newYear + "Z ×4 / NULL",
		},
		"a count that looks like a date": {file: "id,at\n1,20260131\n", flags: "--epoch at=s", want: "id long, at timestamptz: 1|1970-08-23T11:48:51Z"},
		"a nested field": {
			file: `{"events":[{"at":1767225600}]}`, flags: "--epoch events.at=s", want: `events list<struct<at timestamptz>>: [{"at":"` + newYear + `Z"}]`,
		},
		"nanoseconds": {
			file: "id,at\n1,1767225600000000001\n2,-1\n", flags: "--epoch at=ns", stops: "line 2", follow: "--truncate-nanos",
			want: "id long, at timestamptz: 1|" + newYear + "Z / 2|1969-12-31T23:59:59.999999Z",
		},
		"a time that is a number": {
			file: `{"at":1767225600000}`, flags: "--type at=timestamptz", stops: "line 1", follow: "--epoch at=ms", want: "at timestamptz: " + newYear + "Z",
		},
		"a column without a zone": {
			file: `{"at":1767225600}`, flags: "--schema 'at timestamp' --epoch at=s", stops: "offset", follow: "--timezone + Europe/Berlin",
			want: "at timestamp: 2026-01-01T01:00:00",
		},
	})
}

func TestAnEpochThatCannotBeMeantStops(t *testing.T) {
	s := start(t)
	s.write("a.csv", "id,at\n1,1767225600000\n")
	s.stops("a.csv --epoch at=s", "line 2", "outside the years")
	s.stops("a.csv --epoch when=ms", `"when"`)
	s.stops("a.csv --epoch at=days", "COL=ms")
	s.load("a.csv")
	refused := s.stops("a.csv --epoch at=ms", "is long")
	refused.follow("--mode overwrite --evolve")
	s.expect("id long, at timestamptz: 1|2026-01-01T00:00:00Z")

	s = start(t)
	s.write("a.csv", "id,at\n1,1767225600000\n")
	s.load("a.csv")
	s.stops("a.csv --epoch at=ms").follow("--rename at=at_time --evolve")
	s.expect("id long, at long, at_time timestamptz: 1|1767225600000|NULL / 1|NULL|2026-01-01T00:00:00Z")
}

func TestEpochsInATypedFileAndAFolder(t *testing.T) {
	var file bytes.Buffer
	w := testkit.Must(ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"r","fields":[{"name":"at","type":"long"}]}`)))
	testkit.Check(t, w.Encode(map[string]any{"at": int64(1767225600000)}))
	testkit.Check(t, w.Close())
	s := start(t)
	s.write("in/run=1767225601/a.avro", file.String())
	s.stops("in --epoch run=s --type at=timestamptz").follow("--epoch at=ms")
	s.write("in/run=1767225601/b.csv", "at\n1767225600001\n")
	s.load("in --epoch run=s --epoch at=ms")
	s.expect("at timestamptz, run timestamptz: 2026-01-01T00:00:00.001000Z|2026-01-01T00:00:01Z / 2026-01-01T00:00:00Z|2026-01-01T00:00:01Z ×2")
}
