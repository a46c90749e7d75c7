package blocks

import (
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

// sampleFiles bounds a sample of small files.
const sampleFiles = 256

// Job is how to read one file. A zero Job skips it.
type Job[T any] struct {
	Cut Cut
	// Parse runs on any worker.
	Parse func(*Block) (T, error)
}

// Walk is one pass over some files.
type Walk[T any] struct {
	// Begin reads what comes before a file's records. It is called for one file after the other.
	Begin func(*Reader) (Job[T], error)
	// Consume gets each block's result in the order of the input.
	Consume func(*Block, T) error
}

// Discover walks a sample, unless the request is for the whole input, and then has conclude draw the conclusions.
// If those are in doubt it goes over the whole input after all. begin makes a fresh walk each time.
func Discover[T any](ctx context.Context, config Config, files []format.File, whole bool,
	begin func() Walk[T], conclude func(whole bool) (sure bool, err error),
) error {
	if !whole {
		// The sample must not depend on the memory or the workers, which a resumed load may have changed.
		sampling := config
		sampling.BlockSize = min(headSize, config.SampleSize)
		all, err := begin().run(ctx, &sampling, files[:min(len(files), sampleFiles)], config.SampleSize)
		if err != nil {
			return err
		}
		all = all && len(files) <= sampleFiles
		if sure, err := conclude(all); all || sure && err == nil || err != nil && !errors.Is(err, fault.Ambiguous) {
			return err
		}
	}
	if _, err := begin().run(ctx, &config, files, -1); err != nil {
		return err
	}
	_, err := conclude(true)
	return err
}

type parsed[T any] struct {
	block  *Block
	result T
}

// run stops after about limit bytes, unless that is negative, and reports whether it came to the end.
func (w Walk[T]) run(ctx context.Context, config *Config, files []format.File, limit int) (all bool, err error) {
	window := 2*config.Workers + 2
	pool := &bufferPool{size: max(config.BlockSize, headSize+1), free: make(chan []byte, window+filesAhead+2), large: make(chan []byte, 1)}
	// Blocks that a long record has blown up wait for memory.
	memory := semaphore.NewWeighted(config.readAhead)
	weight := func(b *Block) int64 { return min(2*int64(max(cap(b.buffer)-pool.size, 0)), config.readAhead) }

	produce := func(ctx context.Context, submit func(func() (parsed[T], error)) error) error {
		opener := newOpener(ctx, config, pool, files)
		defer opener.close()
		for file := range files {
			reader, job, err := w.beginNext(opener)
			for more := job.Cut != nil; more && err == nil; {
				var block *Block
				if limit == 0 {
					return nil
				}
				if block, err = reader.next(job.Cut); err != nil {
					break
				}
				if block.file, more = file, !block.Last; limit > 0 {
					limit = max(limit-len(block.Data), 0)
				}
				if err = memory.Acquire(ctx, weight(block)); err == nil {
					err = submit(func() (parsed[T], error) {
						if err := reader.check(block); err != nil {
							return parsed[T]{}, err
						}
						result, err := job.Parse(block)
						return parsed[T]{block, result}, err
					})
				}
				// The next block may be as large, so it is not read while this one takes all the memory.
				if err == nil && weight(block) == config.readAhead {
					if err = memory.Acquire(ctx, 1); err == nil {
						memory.Release(1)
					}
				}
			}
			if err != nil {
				return err
			}
		}
		all = true
		return nil
	}
	err = parallel.Ordered(ctx, config.Workers, window, produce, func(p parsed[T]) error {
		defer memory.Release(weight(p.block))
		defer pool.put(p.block.buffer)
		return w.Consume(p.block, p.result)
	})
	return all, err
}

func (w Walk[T]) beginNext(opener *opener) (*Reader, Job[T], error) {
	reader, err := opener.next()
	if err != nil {
		return nil, Job[T]{}, err
	}
	reader.Several = opener.several
	job, err := w.Begin(reader)
	return reader, job, err
}

// opener opens files in order. While they are small it fetches several ahead.
type opener struct {
	open func(format.File) (*Reader, error)
	// The fetchers serve all files, since a new goroutine for each would have to grow its stack again.
	fetches  chan func()
	fetchers int
	cancel   context.CancelFunc
	files    []format.File // not yet handed out
	ahead    []chan opened // for the first of files
	current  *Reader
	several  bool
}

type opened struct {
	reader *Reader
	err    error
}

func newOpener(ctx context.Context, config *Config, pool *bufferPool, files []format.File) *opener {
	ctx, cancel := context.WithCancel(ctx)
	return &opener{
		files: files, several: len(files) > 1, cancel: cancel, fetches: make(chan func(), filesAhead),
		open: func(file format.File) (*Reader, error) { return open(ctx, config, pool, file) },
	}
}

// next closes the file before.
func (o *opener) next() (*Reader, error) {
	if o.current != nil {
		o.current.close()
	}
	if len(o.ahead) == 0 {
		o.fetch()
	}
	first := <-o.ahead[0]
	o.current, o.files, o.ahead = first.reader, o.files[1:], o.ahead[1:]
	if first.err != nil {
		return nil, first.err
	}
	if !first.reader.eof {
		// Others would sit open for as long as this one takes, holding connections and decompressors.
		o.drop()
	}
	for first.reader.eof && len(o.ahead) < min(filesAhead, len(o.files)) {
		o.fetch()
	}
	return first.reader, nil
}

func (o *opener) fetch() {
	file, result := o.files[len(o.ahead)], make(chan opened, 1)
	o.ahead = append(o.ahead, result)
	o.fetches <- func() {
		reader, err := o.open(file)
		result <- opened{reader, err}
	}
	if o.fetchers < len(o.ahead) {
		o.fetchers++
		go func() {
			for fetch := range o.fetches {
				fetch()
			}
		}()
	}
}

func (o *opener) drop() {
	for _, result := range o.ahead {
		if fetched := <-result; fetched.err == nil {
			fetched.reader.close()
		}
	}
	o.ahead = nil
}

func (o *opener) close() {
	o.cancel()
	o.drop()
	close(o.fetches)
	if o.current != nil {
		o.current.close()
	}
}
