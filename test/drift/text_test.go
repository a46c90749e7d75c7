package drift

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// user loads a story into one table, and does as the errors say.
type user struct {
	textStory
	judge
	site *site
	name string
	// now is the table as it was last read.
	now reading
	// kept are the flags that have settled two readings, which later loads get too.
	kept [][]string
}

func (s textStory) play(site *site) *failure {
	s = s.numbered()
	cut := &user{textStory: s, site: site, name: "cut", judge: judge{site.target, map[string]int{}, s.mode == "overwrite"}}
	var all []string
	for i, b := range s.loads {
		source := s.deliver(site, i)
		if !slices.Contains(all, source) {
			all = append(all, source)
		}
		loaded, failed := cut.load(i, i+1, source)
		if failed == nil && b.redone && i > 0 && site.target == iceberg && loaded.Status == "committed" {
			if failed = cut.rollBack(i, loaded.StreamID); failed == nil {
				_, failed = cut.load(i, i+1, source)
			}
		}
		if failed != nil {
			return failed.in("load %d", i+1)
		}
	}
	if s.mode == "overwrite" {
		return nil
	}
	whole := &user{textStory: s, site: site, name: "whole", judge: judge{target: site.target}, kept: slices.Clone(cut.kept)}
	if _, failed := whole.load(0, len(s.loads), all...); failed != nil {
		return failed.in("all at once")
	}
	if len(whole.kept) > len(cut.kept) && slices.ContainsFunc(whole.kept, func(flag []string) bool { return flag[0] == "--rename" }) {
		return nil // The names are then the user's choice.
	}
	return cut.sameTables(cut.now, whole.now)
}

// numbered returns a copy in which each value knows its load.
func (s textStory) numbered() textStory {
	var number func(v value, load int) value
	number = func(v value, load int) value {
		v.load, v.members = load, slices.Clone(v.members)
		for i, m := range v.members {
			v.members[i].value = number(m.value, load)
		}
		return v
	}
	s.loads = slices.Clone(s.loads)
	for i, b := range s.loads {
		s.loads[i].rows = slices.Clone(b.rows)
		for j, r := range b.rows {
			s.loads[i].rows[j].value = number(r.value, i)
		}
	}
	return s
}

// deliver puts a load's input in place, and returns its address.
func (s textStory) deliver(site *site, i int) string {
	b := s.loads[i]
	if !s.topic {
		name := fmt.Sprintf("%d.%s", i+1, b.format)
		site.writeFile(name, s.content(b))
		return name
	}
	var messages []*kgo.Record
	for _, r := range b.rows {
		if r.tombstone {
			messages = append(messages, &kgo.Record{Key: []byte(r.json())})
		} else {
			messages = append(messages, &kgo.Record{Value: []byte(s.record(r).json())})
		}
	}
	site.produce(messages)
	return "kafka://" + site.broker + "/" + site.name
}

// load loads some of the story's loads as one, and checks the table.
func (u *user) load(from, to int, sources ...string) (o outcome, failed *failure) {
	args := slices.Concat(sources, u.flags(u.target))
	for _, flag := range u.kept {
		// A --rename is refused if the input lacks its name.
		if old, _, _ := strings.Cut(flag[len(flag)-1], "="); flag[0] != "--rename" || u.hasPath(from, to, old) {
			args = append(args, flag...)
		}
	}
	u.now, o, failed = u.site.load(u.name, args, u.now, func(text string) []string { return u.remedy(text, from, to) })
	if failed != nil {
		return o, failed
	}
	return o, u.table(u.now, u.wanted(to), u.rows(to))
}

func (u *user) wanted(loads int) column {
	want := u.columns(0, loads)
	if u.soft {
		want.Fields = append(want.Fields, column{Name: "gone", Type: "boolean"})
	}
	return want
}

// rollBack undoes a load. The columns that it added stay.
func (u *user) rollBack(i int, stream string) *failure {
	o, failed := u.site.loader("table", "rollback", u.site.name+"."+u.name, "--before", stream)
	if failed != nil {
		return failed
	}
	if o.Error != nil {
		return o.failure("the rollback failed")
	}
	if u.now, failed = u.site.read(u.name); failed != nil {
		return failed
	}
	return judge{u.target, u.stops, true}.table(u.now, u.wanted(i), u.rows(i)).in("after its rollback")
}

// brings reports whether some loads have a member that matches. It also gets the member's path.
func (s textStory) brings(from, to int, matches func(path string, m member) bool) bool {
	var search func(v value, own string) bool
	search = func(v value, own string) bool {
		return slices.ContainsFunc(v.members, func(m member) bool {
			return matches(own+"/"+m.column, m) || search(m.value, own+"/"+m.column)
		})
	}
	return slices.ContainsFunc(s.loads[from:to], func(b batch) bool {
		return slices.ContainsFunc(b.rows, func(r row) bool { return search(r.value, "") })
	})
}

var separators = strings.NewReplacer("/element", "", ".element", "", "/", "", ".", "", "_", "", " ", "", "-", "", "~", "", `"`, "")

// hasPath reports whether some loads have values for a field, whose path is spelled as in a flag.
func (s textStory) hasPath(from, to int, spelled string) bool {
	fields := s.columns(0, to).paths("")
	return s.brings(from, to, func(path string, _ member) bool {
		return slices.Contains(fields, path) && strings.EqualFold(separators.Replace(path), separators.Replace(spelled))
	})
}

var (
	dayOrMonth        = regexp.MustCompile(`^(0\d|1[012])/`)
	fractionOrGrouped = regexp.MustCompile(`^-?\d{1,3},\d{3}$`)
)

var clash = regexp.MustCompile(`and "([^"]+)" would both be column "([^"]+)"`)

// renaming chooses the names where an error leaves them to the user.
func renaming(text string) []string {
	if names := clash.FindStringSubmatch(text); names != nil && strings.Contains(text, "--rename OLD=NEW") {
		return []string{"--rename", names[1] + "=" + names[2] + "_2"}
	}
	return named(text, "--rename")
}

// remedy follows an error if the input gives a reason for the flag that it names.
func (u *user) remedy(text string, from, to int) []string {
	spelled := func(pattern *regexp.Regexp) bool {
		return u.brings(from, to, func(_ string, m member) bool { return pattern.MatchString(m.text) })
	}
	mixesZones := u.brings(0, to, func(path string, m member) bool {
		return m.kind == instant && u.brings(0, to, func(other string, m member) bool { return other == path && (m.kind == date || m.kind == timestamp) })
	})
	looksAlike := u.brings(from, to, func(path string, m member) bool {
		parent := strings.TrimSuffix(path, m.column) + "~"
		return m.column[0] == '~' && u.brings(0, to, func(other string, _ member) bool { return other != path && strings.HasPrefix(other, parent) })
	})
	for _, reading := range []struct {
		twoReadings bool
		flag        []string
	}{
		{spelled(dayOrMonth), []string{"--date-format", "DD/MM/YYYY"}},
		{spelled(fractionOrGrouped), []string{"--decimal-comma"}},
		{mixesZones, []string{"--timezone", zone.String()}},
		{looksAlike, renaming(text)},
	} {
		isKept := slices.ContainsFunc(u.kept, func(flag []string) bool { return slices.Equal(flag, reading.flag) })
		if reading.twoReadings && reading.flag != nil && strings.Contains(text, reading.flag[0]) && !isKept {
			u.kept = append(u.kept, reading.flag)
			return reading.flag
		}
	}
	var changed []string
	// An overwrite may keep a type or choose it anew, so the table's can stem from any of the earlier loads on.
	for since := 0; since < from && (since == 0 || u.mode == "overwrite"); since++ {
		changed = append(changed, changesOfKind(u.columns(since, from), u.columns(since, to), "")...)
	}
	if changed == nil {
		return nil
	}
	for _, path := range changed {
		u.stops[path] = from
	}
	return named(text, "--type")
}
