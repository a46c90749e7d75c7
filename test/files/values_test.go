package files

import (
	"fmt"
	"strings"
	"testing"
)

func TestValues(t *testing.T) {
	tell(t, map[string]story{
		"a day that could be a month": {
			file: "id,on\n1,03/04/2026\n2,\n", stops: "03/04/2026", follow: "--date-format DD/MM/YYYY", want: "id long, on date: 1|2026-04-03 / 2|NULL",
		},
		"a word for nothing": {file: "id,n\n1,not known\n2,5\n2,5\n", flags: "--null 'not known'  --null ''", want: "id long, n long: 1|NULL / 2|5 ×2"},
	})
}

func TestAFileWithAnotherHeaderTurnsNoRememberedColumn(t *testing.T) {
	t.Parallel()
	// The second is more than the sample.
	for _, count := range []int{3, 200_000} {
		s := start(t)
		s.write("first.csv", "id,d\n1,13/04/2026\n")
		s.write("in/a.csv", "d,id\n"+strings.Repeat("04/25/2026,2\n", count))
		s.write("in/b.csv", "id,d\n3,01/05/2026\n")
		s.load("first.csv")
		s.stops("in", "01/05/2026", "apart")
		s.load("in/b.csv")
		s.load("in/a.csv")
		s.expect(fmt.Sprintf("id long, d date: 1|2026-04-13 / 2|2026-04-25 ×%d / 3|2026-05-01", count))
	}
}
