package files

import "testing"

func TestAConditionThatDoesNotFitTheTypes(t *testing.T) {
	tell(t, map[string]story{
		"text that looks like numbers": {
			file: "zip\n10115\n53111\n", flags: `--where 'zip like ''5%'''`,
			stops: "which is not text", follow: "--type zip=string", want: "zip string: 53111",
		},
		"numbers that look like text": {
			file: "code\n007\n012\n", flags: `--where 'code > 9'`,
			stops: "of type string with 9", follow: "--type code=long", want: "code long: 12",
		},
		"a flag of ones and zeros": {
			file: "id,live\n1,1\n2,0\n", flags: "--where live",
			stops: "no boolean", follow: "--type live=boolean", want: "id long, live boolean: 1|true",
		},
		"times with and without an offset": {
			file:  "due,paid\n2024-01-31 10:00,2024-01-31T11:00Z\n2024-01-31 10:00,2024-01-31T09:00Z\n",
			flags: "--where 'paid > due' --timezone UTC", stops: "with column", follow: "--type due=timestamptz",
			want: "due timestamptz, paid timestamptz: 2024-01-31T10:00:00Z|2024-01-31T11:00:00Z",
		},
	})
}
