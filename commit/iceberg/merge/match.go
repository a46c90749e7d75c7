package merge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// match searches the files that no earlier round has, and returns all of this round's.
func (w *work) match(ctx context.Context, live []datafile.Live) (tableFiles, error) {
	var files, fresh tableFiles
	known := make(map[string]*tableFile, len(live))
	for i := range live {
		id := live[i].Identity()
		for known[id] != nil {
			id += "\x00" // a file that the table lists twice holds its rows twice
		}
		file := w.known[id]
		if file == nil {
			file = &tableFile{numberedFile: numberedFile{first: w.tableRows}}
			w.tableRows += uint64(live[i].Rows) + 1
			fresh = append(fresh, file)
		}
		file.Live, known[id] = &live[i], file
		files = append(files, file)
	}
	// After a failure the fresh files stay unknown and get new numbers, which voids the facts found so far.
	if err := w.search(ctx, fresh, w.facts); err != nil {
		return nil, err
	}
	w.known = known
	slices.SortFunc(files, func(a, b *tableFile) int { return cmp.Compare(a.first, b.first) })
	return files, w.facts.Sort()
}

// search is one pass over some table files.
type search struct {
	*work
	narrowed roles
	files    tableFiles
	// matches takes the facts that are found.
	matches *spill.Sorter
	// replaced and replacedSet hold the values of the job's Replace.
	replaced    map[string]bool
	replacedSet *keySet
	// tableKeys takes the table's keys by hash, if the winners are not all in memory.
	tableKeys *spill.Sorter
}

func (w *work) search(ctx context.Context, files tableFiles, matches *spill.Sorter) error {
	if len(files) == 0 {
		return nil
	}
	s := &search{work: w, narrowed: w.narrow(w.flag, w.replace), files: files, matches: matches}
	s.pruneByReplace()
	if err := s.pruneByKeys(ctx); err != nil {
		return err
	}
	var searched []numberedFile
	var rowCount int64
	for _, file := range files {
		if file.mayMatch || file.mayReplace {
			searched, rowCount = append(searched, file.numberedFile), rowCount+file.Rows
		}
	}
	w.progress(rowCount, "searching %d of the table's %d files", len(searched), len(files))
	if w.candidates != nil {
		s.tableKeys = w.newSorter()
		defer s.tableKeys.Close()
	}
	if err := parallel.Each(ctx, w.Limits.Workers, cut(searched, w.Limits.Workers), s.searchPiece); err != nil {
		return err
	}
	if s.tableKeys == nil || len(searched) == 0 {
		return nil
	}
	return s.join(ctx)
}

func (s *search) pruneByReplace() {
	if s.replace == none {
		return
	}
	values := s.Job.Spec.Replace.Values
	s.replaced = make(map[string]bool, len(values))
	keys := make([][]byte, len(values))
	for i, value := range values {
		s.replaced[value], keys[i] = true, appendTerminated(nil, []byte(value))
	}
	s.replacedSet = newKeySet(keyForm{fields: schema.Schema{s.columns[s.replace]}}, len(keys), func(i uint64) []byte { return keys[i] })
	for _, file := range s.files {
		file.mayReplace = s.replacedSet.mayBeInFile(&file.File)
	}
}

func (s *search) pruneByKeys(ctx context.Context) error {
	if s.stagedRows == 0 {
		return nil
	}
	undecided := slices.DeleteFunc(slices.Clone(s.files), func(file *tableFile) bool {
		file.mayMatch = file.only != nil
		return file.mayMatch
	})
	prune := func() (more bool, err error) {
		undecided = slices.DeleteFunc(undecided, func(file *tableFile) bool {
			file.mayMatch = s.winners.mayBeIn(func(keys *keySet) bool { return keys.mayBeInFile(&file.File) })
			return file.mayMatch
		})
		return len(undecided) > 0, nil
	}
	switch {
	case s.candidates == nil:
		_, err := prune()
		return err
	case undecided.quickerToReadThan(s.stagedRows):
		for _, file := range undecided {
			file.mayMatch = true
		}
		return nil
	default:
		defer s.winners.release()
		return s.eachPart(ctx, prune)
	}
}

// quickerToReadThan reports whether reading the files' keys costs less than a pass over so many staged ones.
func (files tableFiles) quickerToReadThan(stagedRows uint64) bool {
	const rowsPerOpen = 1000
	var cost uint64
	for _, file := range files {
		if cost += uint64(file.Rows) + rowsPerOpen; file.Format != "" {
			return false
		}
	}
	return cost <= stagedRows
}

func (s *search) searchPiece(ctx context.Context, p piece) error {
	file := s.files.holding(p.first)
	skip := func(group read.Group) bool {
		if p.lacks(group) || file.spares(group) {
			return true
		}
		inGroup := func(keys *keySet) bool { return keys.mayBeInGroup(group, s.narrowed.keys...) }
		mayMatch := file.mayMatch && (s.tableKeys != nil || s.winners.mayBeIn(inGroup))
		mayReplace := file.mayReplace && s.replacedSet.mayBeInGroup(group, s.narrowed.replace)
		return !mayMatch && !mayReplace
	}
	probe := &probe{search: s, file: file}
	return read.Live(ctx, s.Storage, *p.Live, s.readOptions(s.narrowed.columns, p.atOnce, skip), probe.batch)
}

// join looks the table's keys up among the candidates. Both are in the order of their hashes, so many keys take one
// pass, and a few take a few blocks.
func (s *search) join(ctx context.Context) error {
	if err := s.tableKeys.Sort(); err != nil {
		return err
	}
	keys := s.tableKeys.Scan(0, math.MaxUint64)
	if !keys.Valid() {
		return keys.Err()
	}
	candidates := s.candidates.Scan(keys.Key()<<1, math.MaxUint64)
	current := contest{suffix: s.omittedSize()}
	var page spill.Page
	for n := 0; keys.Valid() && candidates.Valid(); n++ {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		hash := keys.Key()
		candidates.SkipTo(hash << 1)
		for current.run(candidates, hash); keys.Valid() && keys.Key() == hash; keys.Next() {
			record := keys.Payload()
			key, tableOrder := splitKeyAndOrder(record[1+8:])
			for _, l := range current.leaders {
				if own, order := splitKeyAndOrder(l.best[keyAt:]); bytes.Equal(own, key) {
					found := match{tableRow: binary.LittleEndian.Uint64(record[1:]), order: tableOrder, traits: traits(record[0])}
					s.addMatch(&page, found, l.best.number(), order, l.voids())
				}
			}
			if err := s.matches.AddIfFull(&page); err != nil {
				return err
			}
		}
	}
	return cmp.Or(keys.Err(), candidates.Err(), s.matches.Add(&page))
}
