package files

import (
	"fmt"
	"regexp"
	"testing"
)

func TestAFileThatSharesNoColumnIsADoubt(t *testing.T) {
	t.Parallel()
	readmes := map[string]string{
		"one line":  "Exports of the shop\n",
		"lines":     "Exports of the shop\nAsk Ann\nor Bob\n",
		"commas":    "Exports of the shop, daily, since May, by Ann\nAsk her, or Bob\n\nThanks\n",
		"quotes":    "\"Shop\" exports\nThey are \"daily\n",
		"not UTF-8": "Gr\xfc\xdfe\n",
		"JSON":      `{"exported":"today","by":"Ann","files":1}`,
	}
	for name, readme := range readmes {
		for _, data := range []string{"id\n1\n", `{"id":1}`} {
			for _, flags := range []string{"new", "", "--evolve"} {
				t.Run(name+" "+data+" "+flags, func(t *testing.T) {
					s := start(t)
					s.write("in/README.txt", readme)
					s.write("in/a.csv", data)
					want := "id long: 1 ×2"
					if flags == "new" {
						flags, want = "", "id long: 1"
					} else {
						s.load("in/a.csv")
					}
					s.stops("in --file-column=f --evolve "+flags, "README.txt")
					s.stops("in "+flags, "README.txt").follow("--exclude-files README.txt")
					s.expect(want)
				})
			}
		}
	}
}

func TestTheStrangerIsTheMinority(t *testing.T) {
	for _, data := range []string{"id,day\n1,%d\n", `{"id":1,"day":%d}`} {
		s := start(t)
		for i := range 300 {
			s.write(fmt.Sprintf("in/k=1/%03d.csv", i), fmt.Sprintf(data, 5))
		}
		s.write("in/k=1/290-notes.csv", "who,what,when,why\n")
		s.stops("in", "290-notes.csv: the file shares no column").follow("--exclude-files 290-notes.csv")
		s.expect("id long, day long, k long: 1|5|1 ×300")
	}
}

func TestOnePatternLeavesOutAReadmeInEachFolder(t *testing.T) {
	s := start(t)
	for _, folder := range []string{"a", "b", "c"} {
		s.write("in/"+folder+"/README", "Exports\n")
	}
	s.write("in/c/data.csv", "id\n1\n")
	s.stops("in", "2 more").follow("--exclude-files README")
	s.expect("id long: 1")
}

func TestAStrangerThatComesAfterTheOthers(t *testing.T) {
	s, command := start(t), "in --incremental --evolve"
	s.write("in/a.csv", "id\n1\n")
	s.load(command)
	s.write("in/README.txt", "Exports of the shop\n")
	s.stops(command, "README.txt: the file shares no column").follow("--exclude-files README.txt")
	s.expect("id long: 1")
}

func TestAStrangerThatIsMeant(t *testing.T) {
	for _, table := range []string{"new", "declared", "old"} {
		s, command, want := start(t), "in", "id long, n long, note string: 1|2|NULL / NULL|NULL|x"
		s.write("in/a.csv", "id,n\n1,2\n")
		s.write("in/b.csv", "Note\nx\n")
		switch table {
		case "new":
			// Neither is clearly the odd one.
			s.stops(command+skip, "b.csv: the file shares no column")
			want = "id long, note string, n long: 1|NULL|2 / NULL|x|NULL"
		case "declared":
			command += " --schema 'id long, n long'"
		case "old":
			s.load("in/a.csv")
			want = "id long, n long, note string: 1|2|NULL ×2 / NULL|NULL|x"
		}
		refused := s.stops(command, "b.csv: the file shares no column")
		refused.follow(regexp.MustCompile(`--evolve --schema .*`).FindString(refused.Error.Hint))
		s.expect(want)
	}
}

func TestAStrangerAmongFilesWithoutHeaders(t *testing.T) {
	s := start(t)
	s.write("in/README.txt", "Exports\n")
	s.write("in/a.csv", "x,1\n")
	s.write("in/b.dat", "y,2\n")
	s.stops("in --no-header", "README.txt: the file shares no column", "load it by itself").follow("--exclude-files README.txt")
	s.load("in/README.txt --no-header")
	s.expect("column_1 string, column_2 long: Exports|NULL / x|1 / y|2")
}

func TestFilesThatAreRelatedLoad(t *testing.T) {
	s := start(t)
	s.write("in/1.csv", "a\n1\n")
	s.write("in/2.csv", "Day Sold\n03/04/2026\n")
	s.write("in/3.json", `{"A":2,"b":3}`)
	s.write("in/4.csv", "b,day_sold\n4,25/04/2026\n")
	s.write("in/5.csv", "")
	s.write("in/6.json", "[]")
	s.load("in")
	s.expect("a long, day_sold date, b long: 1|NULL|NULL / 2|NULL|3 / NULL|2026-04-03|NULL / NULL|2026-04-25|4")

	// The table relates these.
	s.load("in/1.csv in/2.csv --mode overwrite --date-format DD/MM/YYYY")
	s.expect("a long, day_sold date, b long: 1|NULL|NULL / NULL|2026-04-03|NULL")

	s.write("in/7.csv", "x\n1\n")
	s.write("in/8.csv", "x\n2\n")
	s.stops("in/7.csv in/8.csv", `no column "x"`)
}
