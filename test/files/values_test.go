package files

import "testing"

func TestValues(t *testing.T) {
	tell(t, map[string]story{
		"a day that could be a month": {
			file: "id,on\n1,03/04/2026\n2,\n", stops: "03/04/2026", follow: "--date-format DD/MM/YYYY", want: "id long, on date: 1|2026-04-03 / 2|NULL",
		},
		"a word for nothing": {file: "id,n\n1,not known\n2,5\n2,5\n", flags: "--null 'not known'  --null ''", want: "id long, n long: 1|NULL / 2|5 ×2"},
	})
}
