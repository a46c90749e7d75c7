package files

import (
	"io"
	"sync"

	"github.com/lakeload/lakeload/staging"
)

const (
	firstRange  = 1 << 20
	laterRange  = 4 << 20
	rangesAhead = 3
)

// readAhead reads an object in order with several requests under way. It begins with one small request,
// since a sample may be all that is wanted.
type readAhead struct {
	object  staging.Object
	next    int64
	ranges  []chan fetched
	current fetched
	running sync.WaitGroup
}

type fetched struct {
	data []byte
	err  error
}

func (r *readAhead) Read(p []byte) (int, error) {
	if len(r.current.data) == 0 && r.current.err == nil {
		r.request()
		if len(r.ranges) == 0 {
			return 0, io.EOF
		}
		r.current, r.ranges = <-r.ranges[0], r.ranges[1:]
	}
	if r.current.err != nil {
		return 0, r.current.err
	}
	n := copy(p, r.current.data)
	r.current.data = r.current.data[n:]
	return n, nil
}

func (r *readAhead) request() {
	size, ahead := int64(laterRange), rangesAhead
	if r.next == 0 {
		size, ahead = firstRange, 1
	}
	for len(r.ranges) < ahead && r.next < r.object.Size() {
		offset, data, result := r.next, make([]byte, min(size, r.object.Size()-r.next)), make(chan fetched, 1)
		r.next, r.ranges = r.next+int64(len(data)), append(r.ranges, result)
		r.running.Go(func() {
			_, err := r.object.ReadAt(data, offset)
			result <- fetched{data, err}
		})
	}
}
