//go:build unix

package soak

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// worker loads one partition of the shared table, and knows what that should hold.
type worker struct {
	*site
	number int
	random *rand.Rand
	// model has the number of the load that last wrote each id.
	model         map[int]int
	loads, lastID int
}

func newWorker(s *site, number int) *worker {
	return &worker{
		site: s, number: number, random: rand.New(rand.NewPCG(*seed, uint64(number))), model: map[int]int{}, lastID: number * 1_000_000_000,
	}
}

func (w *worker) lines() (lines []string) {
	for id, load := range w.model {
		lines = append(lines, fmt.Sprintf("%d, %d, %d", id, w.number, load))
	}
	return lines
}

// killer returns the randomness for one command's kills, so that how they go changes none of the later loads.
func (w *worker) killer() *rand.Rand { return rand.New(rand.NewPCG(w.random.Uint64(), 0)) }

func (w *worker) loadEachKind() error {
	kinds := []func() error{w.append, w.upsert, w.overwrite, w.incremental, w.stream}
	for _, i := range w.random.Perm(len(kinds)) {
		if err := kinds[i](); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) tidy() error {
	_, err := w.finish(w.killer(), "gc")
	if err == nil && w.target.maintenance() != "" {
		_, err = w.finish(w.killer(), w.target.maintenance())
	}
	return err
}

// begin starts a load, and returns its name.
func (w *worker) begin() string {
	w.loads++
	return fmt.Sprintf("w%d-%d", w.number, w.loads)
}

// put records a row in the model, and returns it as CSV.
func (w *worker) put(id int) string {
	w.model[id] = w.loads
	return fmt.Sprintf("%d,%d,%d", id, w.number, w.loads)
}

// newRows are mostly few, so that commits take most of a process's life, and sometimes enough for a kill to meet a writer.
func (w *worker) newRows() (rows []string) {
	for range 1 + w.random.IntN([]int{10, 10, 300, 20_000}[w.random.IntN(4)]) {
		w.lastID++
		rows = append(rows, w.put(w.lastID))
	}
	return rows
}

func (w *worker) write(name, header string, rows []string) error {
	path := filepath.Join(w.folder, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(header+"\n"+strings.Join(rows, "\n")+"\n"), 0o644))
}

// commit finishes a command that commits. Its counts show a wrong row even if an OVERWRITE removes that before the next check.
func (w *worker) commit(random *rand.Rand, command string, want counts) error {
	r, err := w.finish(random, command)
	// Without a label, the rerun of an incremental load that applied finds nothing to do.
	if err == nil && r.Rows != want && (r.Status != "no_changes" || !strings.Contains(command, "--incremental")) {
		return fmt.Errorf("want %+v from %s", want, r.text)
	}
	return err
}

func (w *worker) load(name, header string, rows []string, flags string, want counts) error {
	if err := w.write("input/"+name+".csv", header, rows); err != nil {
		return err
	}
	command := fmt.Sprintf("load %s input/%s.csv --table %s --label %[2]s", flags, name, table)
	return errors.Join(w.commit(w.killer(), command, want), os.Remove(filepath.Join(w.folder, "input", name+".csv")))
}

func (w *worker) append() error {
	name, rows := w.begin(), w.newRows()
	return w.load(name, header, rows, "--mode=append", counts{Inserted: len(rows)})
}

func (w *worker) overwrite() error {
	name, before := w.begin(), len(w.model)
	clear(w.model)
	rows := w.newRows()
	return w.load(name, header, rows, fmt.Sprint("--mode=overwrite --partition part=", w.number), counts{Inserted: len(rows), Deleted: before})
}

func (w *worker) upsert() error {
	name := w.begin()
	var rows []string
	var want counts
	for _, id := range slices.Sorted(maps.Keys(w.model)) {
		switch w.random.IntN(8) {
		case 0:
			rows, want.Updated = append(rows, w.put(id)+",no"), want.Updated+1
		case 1:
			rows, want.Deleted = append(rows, w.put(id)+",yes"), want.Deleted+1
			delete(w.model, id)
		}
	}
	for _, row := range w.newRows() {
		rows, want.Inserted = append(rows, row+",no"), want.Inserted+1
	}
	return w.load(name, header+",gone", rows, "--mode=upsert --key id --delete-when gone=yes "+w.target.upsertFlags(w.random), want)
}

// incremental has no label, so only its checkpoint keeps a rerun from loading a file again.
func (w *worker) incremental() error {
	name, rows, folder := w.begin(), w.newRows(), fmt.Sprint("drop-", w.number)
	if err := w.write(folder+"/"+name+".csv", header, rows); err != nil {
		return err
	}
	return w.commit(w.killer(), fmt.Sprintf("load --incremental %s --table %s --checkpoint %[1]s", folder, table), counts{Inserted: len(rows)})
}

// stream has a process for each slot, and then two that race to commit.
func (w *worker) stream() error {
	const slots = 2
	name := w.begin()
	created, err := w.finish(w.killer(), fmt.Sprintf("stream create --table %s --label %s --writers %d", table, name, slots))
	if err != nil {
		return err
	}
	var want counts
	var processes sync.WaitGroup
	errs := make([]error, slots)
	for slot := range slots {
		file, rows, killer := fmt.Sprintf("input/w%d-slot-%d.csv", w.number, slot), w.newRows(), w.killer()
		want.Inserted += len(rows)
		processes.Go(func() {
			if errs[slot] = w.write(file, header, rows); errs[slot] == nil {
				_, errs[slot] = w.finish(killer, fmt.Sprintf("stream write %s --slot %d %s", created.StreamID, slot, file))
			}
		})
	}
	if processes.Wait(); errors.Join(errs...) != nil {
		return errors.Join(errs...)
	}
	for i := range errs {
		killer := w.killer()
		processes.Go(func() { errs[i] = w.commit(killer, "stream commit "+created.StreamID, want) })
	}
	processes.Wait()
	return errors.Join(errs...)
}
