package blocks

import (
	"context"

	"github.com/lakeload/lakeload/internal/format"
)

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
}

type opened struct {
	reader *Reader
	err    error
}

func newOpener(ctx context.Context, config *Config, pool *bufferPool, files []format.File) *opener {
	ctx, cancel := context.WithCancel(ctx)
	return &opener{
		files: files, cancel: cancel, fetches: make(chan func(), filesAhead),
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
