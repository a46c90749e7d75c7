// Package diff finds the puts and deletes that make a table's rows equal to a source's, within a bound on memory.
//
// Rows are compared by 128-bit digests of their values, under a seed that is new each time. The table's digests are indexed, and
// the source is read once. If the index does not fit, both sides' digests are sorted on disk, and the source is read again for
// the rows that differ.
package diff

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// Rows reads one side, in the job's columns. It may call emit from several goroutines, and must give the same rows each time.
type Rows func(ctx context.Context, emit func(columns []*rows.Column) error) error

// Job is one comparison.
type Job struct {
	Columns schema.Schema
	// Key has the positions of the columns that identify a row. Equal needs none.
	Key           []int
	Table, Source Rows
	// MayShareKeys asks for ErrSharedKey, which takes another pass over the table's keys.
	MayShareKeys bool
	Limits       *resource.Limits
	// Memory is the bytes that an index or a sort may take.
	Memory int64
}

// The rows that no put or delete could make right.
var (
	ErrNullKey   = errors.New("a row of the table has no key")
	ErrSharedKey = errors.New("two rows of the source have one key")
)

// Equal reports whether both sides have the same rows, each as many times. It needs no memory for them.
func (j Job) Equal(ctx context.Context) (bool, error) {
	type sum struct{ hi, lo, count atomic.Uint64 }
	var table, source sum
	seed := rand.Uint64()
	add := func(to *sum) func(*chunk) error {
		return func(c *chunk) error {
			var total digest
			for _, d := range c.digests {
				total.Hi, total.Lo = total.Hi+d.Hi, total.Lo+d.Lo
			}
			to.hi.Add(total.Hi)
			to.lo.Add(total.Lo)
			to.count.Add(uint64(len(c.digests)))
			return nil
		}
	}
	if err := j.read(ctx, j.Table, seed, add(&table)); err != nil {
		return false, err
	}
	err := j.read(ctx, j.Source, seed, add(&source))
	return table.hi.Load() == source.hi.Load() && table.lo.Load() == source.lo.Load() && table.count.Load() == source.count.Load(), err
}

// chunk is a batch with its rows' digests, and room for the goroutine that has it.
type chunk struct {
	fields, key []field
	digests     []digest
	record      []byte
	page        page
}

func (c *chunk) recordOf(fields []field, row int) []byte {
	c.record = appendRecord(c.record[:0], fields, row)
	return c.record
}

func (j Job) read(ctx context.Context, side Rows, seed uint64, visit func(*chunk) error) error {
	chunks := sync.Pool{New: func() any { return new(chunk) }}
	return side(ctx, func(columns []*rows.Column) error {
		c, _ := chunks.Get().(*chunk)
		defer chunks.Put(c)
		c.fields, c.key, c.digests = fieldsOf(columns), c.key[:0], c.digests[:0]
		for _, position := range j.Key {
			c.key = append(c.key, c.fields[position])
		}
		for row := range columns[0].Len {
			c.digests = append(c.digests, xxh3.Hash128Seed(c.recordOf(c.fields, row), seed))
		}
		return visit(c)
	})
}

// Difference is what a table lacks, and what it has too much. It must be closed.
type Difference struct {
	job  Job
	seed uint64
	// unmatched has the keys of the table's rows that the source lacks, and puts the rows that the table lacks. Both go by the
	// digest of the key.
	unmatched, puts list
}

// Compare reads both sides. A row that the table has twice counts as one to delete, for the commit to refuse.
func (j Job) Compare(ctx context.Context) (*Difference, error) {
	d := &Difference{job: j, seed: rand.Uint64()}
	d.unmatched.spool.TempDir, d.puts.spool.TempDir = j.Limits.TempDir, j.Limits.TempDir
	if err := d.find(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Difference) find(ctx context.Context) error {
	stored := &list{spool: spill.Spool{TempDir: d.job.Limits.TempDir}}
	defer stored.spool.Close()
	err := d.job.read(ctx, d.job.Table, d.seed, func(c *chunk) error {
		for _, column := range c.key {
			if column.HasNulls() {
				return ErrNullKey
			}
		}
		for row, sum := range c.digests {
			if err := stored.add(&c.page, sum, c.recordOf(c.key, row)); err != nil {
				return err
			}
		}
		return stored.flush(&c.page)
	})
	if err != nil {
		return err
	}
	known, err := stored.index(d.job.Memory)
	if err != nil {
		return err
	}
	if known == nil {
		err = d.findOnDisk(ctx, stored)
	} else {
		err = d.findInMemory(ctx, stored, known)
	}
	if err != nil || !d.job.MayShareKeys || d.puts.count.Load() == 0 {
		return err
	}
	return d.checkKeys(stored)
}

// checkKeys looks for a put that has the key of another, or of a row that stays.
func (d *Difference) checkKeys(stored *list) error {
	putKeys, err := d.puts.index(d.job.Memory)
	if putKeys == nil || err != nil {
		return cmp.Or(err, ErrSharedKey) // It cannot be ruled out.
	}
	var number, shared int64
	count := func(by int64) func(digest, []byte) error {
		return func(_ digest, key []byte) error {
			if putKeys.slotOf(xxh3.Hash128Seed(key, d.seed)).number != 0 {
				shared += by
			}
			return nil
		}
	}
	err = errors.Join(stored.each(count(+1)), d.unmatched.each(count(-1)), d.puts.each(func(key digest, _ []byte) error {
		if number++; int64(putKeys.slotOf(key).number) != number {
			shared++
		}
		return nil
	}))
	if err == nil && shared > 0 {
		return ErrSharedKey
	}
	return err
}

func (d *Difference) findInMemory(ctx context.Context, stored *list, known index) error {
	found := make([]atomic.Uint64, stored.count.Load()/64+1)
	err := d.collectPuts(ctx, known, func(number uint32) bool {
		if number != 0 {
			found[number/64].Or(1 << (number % 64))
		}
		return number == 0
	})
	if err != nil {
		return err
	}
	var p page
	number := 0
	err = stored.each(func(_ digest, key []byte) error {
		if number++; found[number/64].Load()&(1<<(number%64)) != 0 {
			return nil
		}
		return d.addUnmatched(&p, key)
	})
	return errors.Join(err, d.unmatched.flush(&p))
}

func (d *Difference) addUnmatched(p *page, key []byte) error {
	return d.unmatched.add(p, xxh3.Hash128Seed(key, d.seed), key)
}

// collectPuts reads the source. isPut is given a row's number in the index, or 0. Without an index every row is a put.
func (d *Difference) collectPuts(ctx context.Context, x index, isPut func(number uint32) bool) error {
	return d.job.read(ctx, d.job.Source, d.seed, func(c *chunk) error {
		for row, sum := range c.digests {
			if x != nil && row%warmed == 0 {
				x.warm(c.digests[row:min(row+warmed, len(c.digests))])
			}
			if x != nil && !isPut(x.slotOf(sum).number) {
				continue
			}
			key := xxh3.Hash128Seed(c.recordOf(c.key, row), d.seed)
			if err := d.puts.add(&c.page, key, c.recordOf(c.fields, row)); err != nil {
				return err
			}
		}
		return d.puts.flush(&c.page)
	})
}

// findOnDisk sorts the digests. A payload is a digest's lower half, followed for a row of the table by its key.
func (d *Difference) findOnDisk(ctx context.Context, stored *list) error {
	const half = 8
	sorter := spill.NewSorter(d.job.Limits, d.job.Memory)
	sorter.Ties = half
	defer sorter.Close()
	put := func(to *spill.Page, buffer *[]byte, sum digest, key []byte) error {
		*buffer = append(binary.LittleEndian.AppendUint64((*buffer)[:0], sum.Lo), key...)
		return sorter.Put(to, min(sum.Hi, math.MaxUint64-1), *buffer)
	}
	var sorted spill.Page
	var buffer []byte
	err := stored.each(func(sum digest, key []byte) error { return put(&sorted, &buffer, sum, key) })
	if err = errors.Join(err, sorter.Add(&sorted)); err != nil {
		return err
	}
	err = d.job.read(ctx, d.job.Source, d.seed, func(c *chunk) error {
		var sorted spill.Page
		for _, sum := range c.digests {
			if err := put(&sorted, &c.record, sum, nil); err != nil {
				return err
			}
		}
		return sorter.Add(&sorted)
	})
	if err == nil {
		err = sorter.Sort()
	}
	if err != nil {
		return err
	}
	lacking := &list{spool: spill.Spool{TempDir: d.job.Limits.TempDir}}
	defer lacking.spool.Close()
	if err := d.pair(ctx, sorter.Scan(0, math.MaxUint64), lacking); err != nil || lacking.count.Load() == 0 {
		return err
	}
	sorter.Close()
	wanted, err := lacking.index(d.job.Memory)
	if err != nil {
		return err
	}
	return d.collectPuts(ctx, wanted, func(number uint32) bool { return number != 0 })
}

// pair goes through the sorted digests, and lists those that only the source has.
func (d *Difference) pair(ctx context.Context, records *spill.Cursor, lacking *list) error {
	var keys, digests page
	var key []byte
	digestAt := func() digest { return digest{Hi: records.Key(), Lo: binary.LittleEndian.Uint64(records.Payload())} }
	for n := 0; records.Valid(); n++ {
		sum, inTable, inSource := digestAt(), 0, 0
		for ; records.Valid() && digestAt() == sum; records.Next() {
			if own := records.Payload()[8:]; len(own) == 0 {
				inSource++
			} else {
				inTable, key = inTable+1, append(key[:0], own...)
			}
		}
		var err error
		switch {
		case n%(1<<16) == 0 && ctx.Err() != nil:
			err = context.Cause(ctx)
		case inTable == 0:
			err = lacking.add(&digests, sum, nil)
		case inTable > inSource:
			err = d.addUnmatched(&keys, key)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(records.Err(), d.unmatched.flush(&keys), lacking.flush(&digests))
}

// IsEmpty reports whether the table equals the source.
func (d *Difference) IsEmpty() bool { return d.unmatched.count.Load()+d.puts.count.Load() == 0 }

// Each hands over the deletes, which have only their keys, and then the puts. If there are too many puts to index, a key whose
// row has changed comes as both.
func (d *Difference) Each(emit func(*rows.Batch) error) error {
	putKeys, err := d.puts.index(d.job.Memory)
	if err != nil {
		return err
	}
	deletes, key := &rows.Batch{Columns: make([]*rows.Column, len(d.job.Columns))}, []*rows.Column{}
	for _, position := range d.job.Key {
		deletes.Columns[position] = rows.NewColumn(d.job.Columns[position].Type)
		key = append(key, deletes.Columns[position])
	}
	err = emitRecords(&d.unmatched, putKeys, deletes, key, rows.Delete, emit)
	if err != nil {
		return err
	}
	puts := rows.NewBatch(d.job.Columns)
	return emitRecords(&d.puts, nil, puts, puts.Columns, rows.Put, emit)
}

// emitRecords reads a list into some of a batch's columns, but for the entries that are in an index.
func emitRecords(l *list, except index, batch *rows.Batch, columns []*rows.Column, mark rows.Mark, emit func(*rows.Batch) error) error {
	const batchRows, batchBytes = 8192, 4 << 20
	size := 0
	flush := func() error {
		if size = 0; batch.Len == 0 {
			return nil
		}
		defer batch.Reset()
		return emit(batch)
	}
	err := l.each(func(sum digest, record []byte) error {
		if except != nil && except.slotOf(sum).number != 0 {
			return nil
		}
		readRecord(record, columns)
		batch.Len, batch.Marks, size = batch.Len+1, append(batch.Marks, mark), size+len(record)
		if batch.Len < batchRows && size < batchBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// Close frees the difference's files. It takes nil too.
func (d *Difference) Close() {
	if d != nil {
		d.unmatched.spool.Close()
		d.puts.spool.Close()
	}
}
