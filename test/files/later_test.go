package files

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
)

// nights loads a first file, and leaves a second one under the name "next".
func nights(t *testing.T, first, flags, next string) *site {
	t.Parallel()
	s := start(t)
	s.write("first", first)
	s.write("next", next)
	s.load("first " + flags)
	return s
}

// forget runs the command that the hint has for making the table forget a spelling.
func (r result) forget(retype string) {
	r.site.t.Helper()
	r.advises("loader table alter TABLE --retype " + retype)
	testkit.Must(r.site.client.AlterTable(r.site.t.Context(), table, engine.TableEdits{Columns: schema.Edits{Retype: []string{retype}}}))
}

func TestAStandingFlagLeavesAColumnThatDiffers(t *testing.T) {
	const dates, openDates = "d,e\n03.04.2026,04/25/2026\n", "d,e\n04.04.2026,05/01/2026\n"
	const datesSoFar = "d date, e date: 2026-04-03|2026-04-25 / 2026-04-04|"
	for _, pattern := range []string{"DD.MM.YYYY", "DD/MM/YYYY", "DMY"} {
		t.Run(pattern, func(t *testing.T) {
			flag := "--date-format " + pattern
			s := nights(t, dates, flag, openDates)
			s.write("gap", "d,e\n05.04.2026,\n")
			s.load("gap " + flag)
			s.load("next " + flag).notes("month first, as the table remembers")
			s.expect(datesSoFar + "2026-05-01 / 2026-04-05|NULL")
		})
	}
	t.Run("a pattern for that column", func(t *testing.T) {
		s := nights(t, dates, "--date-format DD.MM.YYYY", openDates)
		s.load("next --date-format DD/MM/YYYY").notes("remembers neither")
		s.expect(datesSoFar + "2026-01-05")
	})
	t.Run("a stray date", func(t *testing.T) {
		s := nights(t, dates, "--date-format DD.MM.YYYY", openDates+"04.04.2026,05/01/2026\n04.04.2026,13/01/2026\n")
		s.stops("next --date-format DD.MM.YYYY", "13/01/2026").forget("e=date")
		s.load("next --date-format DD.MM.YYYY")
		s.expect(datesSoFar + "2026-01-05 ×2 / 2026-04-04|2026-01-13")
	})

	const prices, flags, soFar = "p;lat\n2,50;52.520\n", " --decimal-comma=false --type p=double", "p double, lat double: "
	t.Run("prices", func(t *testing.T) {
		s := nights(t, prices, flags, "p;lat\n2,125;48.137\n")
		s.load("next" + flags).notes("remembers")
		s.expect(soFar + "2.125|48.137 / 2.5|52.52")
	})
	t.Run("latitudes", func(t *testing.T) {
		const flags = " --decimal-comma --type lat=double"
		s := nights(t, "p;lat\n1.234,50;52.5201\n", flags, "p;lat\n2.000;52.520\n")
		s.load("next" + flags)
		s.expect(soFar + "1234.5|52.5201 / 2000.0|52.52")
	})
	t.Run("a change that shows", func(t *testing.T) {
		s := nights(t, prices, flags, "p;lat\n2.125;48.137\n3.5;48.137\n")
		s.load("next" + flags)
		s.expect(soFar + "2.125|48.137 / 2.5|52.52 / 3.5|48.137")
	})
	t.Run("a change that does not show", func(t *testing.T) {
		s := nights(t, prices, flags, "p;lat\n2.125;48.137\n")
		refused := s.stops("next"+flags, "2.125")
		refused.advises("leave out the flag")
		s.load("next")
		refused.forget("p=double")
		s.load("next" + flags)
		s.expect(soFar + "2.125|48.137 / 2.5|52.52 / 2125.0|48.137")
	})
	t.Run("another header", func(t *testing.T) {
		s := nights(t, prices, flags, "lat;p\n48.1371;2,125\n")
		s.stops("next"+flags, "2,125").advises("--decimal-comma")
		s.load("next --decimal-comma")
		s.expect(soFar + "2.125|48.1371 / 2.5|52.52")
	})
}

func TestAStandingFlagMeetsAChangedSource(t *testing.T) {
	const flag, dates = " --date-format DD/MM/YYYY", "d,e\n03/04/2026,05/04/2026\n"
	t.Run("dates", func(t *testing.T) {
		s := nights(t, dates, flag, "d,e\n05/01/2026,05/14/2026\n")
		s.stops("next"+flag, "05/01/2026", "05/14/2026").advises("--date-format MM/DD/YYYY")
		s.load("next --date-format MM/DD/YYYY")
		s.expect("d date, e date: 2026-04-03|2026-04-05 / 2026-05-01|2026-05-14")
	})
	t.Run("one column", func(t *testing.T) {
		s := nights(t, dates, flag, "d,e\n05/01/2026,05/14/2026\n")
		refused := s.stops("next", "05/14/2026")
		refused.forget("e=date")
		refused.follow(flag)
		s.expect("d date, e date: 2026-01-05|2026-05-14 / 2026-04-03|2026-04-05")
	})
	t.Run("numbers", func(t *testing.T) {
		s := nights(t, "q;p\n1.250;2,50\n", "--decimal-comma", "q;p\n1,250;1,234.50\n")
		s.stops("next --decimal-comma --evolve", "1,234.50").advises("--decimal-comma=false")
		s.load("next --decimal-comma=false")
		s.expect("q long, p double: 1250|1234.5 / 1250|2.5")
	})
	t.Run("whatever rows may be bad", func(t *testing.T) {
		s := nights(t, "d\n03/04/2026\n", flag, "d\n04/12/2026\n04/13/2026\n04/13/2026\n04/13/2026\n")
		s.stops("next --max-bad-rows 9"+flag, "04/13/2026").advises("--date-format MM/DD/YYYY")
		s.load("next --date-format MM/DD/YYYY")
		s.expect("d date: 2026-04-03 / 2026-04-12 / 2026-04-13 ×3")
	})
}

func TestLaterLoadsThatStop(t *testing.T) {
	for name, c := range map[string]struct{ first, flags, next, again, stops, follow, want string }{
		"thousands after whole numbers": {
			first: "k,n\na,950\n", next: "k,n\nb,1.250\n", again: "--evolve", stops: "whole numbers", follow: "--decimal-comma", want: "k string, n long: a|950 / b|1250",
		},
		"fractions after whole numbers": {
			first: "k\tn\na\t950\n", next: "k\tn\nb\t1.234\n", again: "--evolve", stops: "whole numbers", follow: "--decimal-comma=false", want: "k string, n double: a|950.0 / b|1.234",
		},
		"thousands in a declared long": {
			first: "k\tn\na\t950\n", flags: "--type n=long", next: "k\tn\nb\t2.000\n", stops: "whole numbers", follow: "--decimal-comma", want: "k string, n long: a|950 / b|2000",
		},
		"a comma that another column had": {
			first: "q\tp\n\t1.234,50\n", next: "q\tp\n1.250\t12\n", stops: `comma in column "p"`, follow: "--decimal-comma", want: "q long, p double: 1250|12.0 / NULL|1234.5",
		},
		"dots after slashes": {
			first: "d\n04/13/2026\n", next: "d\n05.04.2026\n", stops: "other separators", follow: "--date-format DD.MM.YYYY", want: "d date: 2026-04-05 / 2026-04-13",
		},
		"the other order": {
			first: "d\n13/04/2026\n", next: "d\n04/14/2026\n", again: "--date-format DD/MM/YYYY", stops: "month first", follow: "--date-format MM/DD/YYYY",
			want: "d date: 2026-04-13 / 2026-04-14",
		},
		"the year last": {
			first: "d\n26/04/03\n", flags: "--date-format YY/MM/DD", next: "d\n04/05/2026\n", again: "--date-format YY/MM/DD", stops: "year last",
			follow: "--date-format DD/MM/YYYY", want: "d date: 2026-04-03 / 2026-05-04",
		},
		"the year first, without separators": {
			first: "d\n03042026\n", flags: "--date-format DDMMYYYY --type d=date", next: "d\n20110305\n", again: "--date-format DDMMYYYY", stops: "20110305",
			follow: "--date-format YYYYMMDD", want: "d date: 2011-03-05 / 2026-04-03",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := nights(t, c.first, c.flags, c.next)
			s.stops("next "+c.again, c.stops).advises(c.follow)
			// The advice takes the place of a pattern that was given.
			if strings.HasPrefix(c.again, "--date-format") {
				c.again = ""
			}
			s.load("next " + c.again + " " + c.follow)
			s.expect(c.want)
		})
	}
}

func TestThreeDecimalsLoadLater(t *testing.T) {
	s := nights(t, "a\tb\tc\n950\t950\t\n", "--type a=double --type b=decimal(9,3)", "a\tb\tc\n1.250\t1.250\t1.250\n")
	s.load("next")
	s.expect("a double, b decimal(9,3), c double: 1.25|1.250|1.25 / 950.0|950.000|NULL")
}

func TestTheNoteOnShortYearsWorksOnceTheStringIsStored(t *testing.T) {
	const flag, retype = "--date-format DD/MM/YY", "--type d=date --evolve"
	s := start(t)
	s.write("first", "d\n03/04/26\n")
	done := s.load("first")
	done.notes(flag)
	done.notes("overwrite with " + retype)
	s.load("first --mode overwrite " + flag + " " + retype)
	s.expect("d date: 2026-04-03")
}

func TestFilesOfTwoSeparatorsAreLoadedApart(t *testing.T) {
	s := start(t)
	s.write("in/de.csv", "k;p\na;2.000\n")
	s.write("in/us.csv", "k,p\nb,2.500\n")
	s.stops("in", "2.000").follow("--exclude-files us.csv + --decimal-comma --type p=double")
	s.load("in/us.csv --decimal-comma=false")
	s.expect("k string, p double: a|2000.0 / b|2.5")
}

func TestOddValues(t *testing.T) {
	const june = "d\n06/01/2026\n06/02/2026\n06/03/2026\n13/06/2026\n"
	var days, want []string
	for day := 1; day <= 13; day++ {
		days, want = append(days, strings.Repeat(fmt.Sprintf("%02d/06/2026\n", day), 2)), append(want, fmt.Sprintf("2026-06-%02d ×2", day))
	}
	tell(t, map[string]story{
		"one day first":          {file: june, stops: "13/06/2026", follow: "--date-format MM/DD/YYYY --max-bad-rows 1", want: "d date: 2026-06-01 / 2026-06-02 / 2026-06-03"},
		"all day first":          {file: june, stops: "13/06/2026", follow: "--date-format DD/MM/YYYY", want: "d date: 2026-01-06 / 2026-02-06 / 2026-03-06 / 2026-06-13"},
		"a month up to the 13th": {file: "d\n" + strings.Join(days, ""), want: "d date: " + strings.Join(want, " / ")},
		"versions":               {file: "k,v\na,1.1\nb,1.10\n", note: "versions", want: "k string, v string: a|1.1 / b|1.10"},
		"versions declared":      {file: "k,v\na,1.1\nb,1.10\n", flags: "--type v=double", want: "k string, v double: a|1.1 / b|1.1"},
		"prices":                 {file: "a,b,c\n2.5,1.1,1.10\n2.50,1.10,2.1\n3,1.05,3\n", want: "a double, b double, c double: 2.5|1.1|1.1 / 2.5|1.1|2.1 / 3.0|1.05|3.0"},
		"codes beside short years": {
			file: "d,sort,v\n03/04/26,20-11-12,1.2.10\n", flags: "--date-format DD/MM/YY", want: "d date, sort string, v string: 2026-04-03|20-11-12|1.2.10",
		},
		"an epoch with a comma": {
			file: "k;at\na;1767225600,123\n", flags: "--epoch at=s", stops: "line 2", follow: "--decimal-comma", want: "k string, at timestamptz: a|2026-01-01T00:00:00.123000Z",
		},
	})
}
