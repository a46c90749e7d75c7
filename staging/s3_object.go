package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/stall"
)

// maxReadAhead bounds how much a request asks for beyond the read that makes it.
const maxReadAhead = 64 << 20

// s3Object reads one version of an object in ranges. When a read starts where the last ended, its request asks for
// more, and the reply is left open for the next. So a sequential reader makes few requests, and nothing is buffered.
type s3Object struct {
	ctx   context.Context
	place s3Place
	info  Info

	mutex sync.Mutex
	last  *s3Cursor // nil while a read has taken it
}

// s3Cursor is a run of reads that began at start. An open body holds the bytes from at to end.
type s3Cursor struct {
	start, at, end int64
	body           io.ReadCloser
}

func (c *s3Cursor) close() {
	if c != nil && c.body != nil {
		c.body.Close()
		c.body = nil
	}
}

func (o *s3Object) ReadAt(p []byte, offset int64) (int, error) {
	if err := o.ctx.Err(); err != nil {
		return 0, err
	}
	if offset < 0 {
		return 0, fault.New(fault.Internal, "cannot read at offset %d", offset).At(o.place.location)
	}
	cursor := o.cursorAt(offset)
	defer o.keep(cursor)
	n, err := o.fill(cursor, p[:min(int64(len(p)), max(0, o.info.Size-offset))])
	if err != nil {
		return n, o.place.explain(o.ctx, "read", err)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (o *s3Object) cursorAt(offset int64) *s3Cursor {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if cursor := o.last; cursor != nil && cursor.at == offset {
		o.last = nil
		return cursor
	}
	return &s3Cursor{start: offset, at: offset}
}

func (o *s3Object) keep(cursor *s3Cursor) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.last.close()
	o.last = cursor
}

// errCutOff does not wrap the body's own error, since an io.EOF in the chain would pass for the object's end.
var errCutOff = fmt.Errorf("the reply was cut off (%w)", io.ErrUnexpectedEOF)

// fill asks again for what a reply that was cut off did not bring. Only tries that bring nothing count as failures.
func (o *s3Object) fill(c *s3Cursor, p []byte) (filled int, err error) {
	for filled < len(p) && err == nil {
		failures := 0
		err = s3Retry.Do(o.ctx, func() error {
			if c.body == nil {
				if err := o.request(c, int64(len(p)-filled)); err != nil {
					return err
				}
			}
			n, err := io.ReadFull(c.body, p[filled:min(int64(len(p)), int64(filled)+c.end-c.at)])
			filled, c.at = filled+n, c.at+int64(n)
			if err != nil || c.at == c.end {
				c.close()
			}
			if n > 0 {
				return nil
			}
			if failures++; stall.Is(err) && failures >= silentAttempts {
				return err
			}
			return errCutOff
		}, func(err error) bool { return errors.Is(err, errCutOff) })
	}
	return filled, err
}

func (o *s3Object) request(c *s3Cursor, length int64) error {
	c.end = min(o.info.Size, c.at+length+min(maxReadAhead, 4*(c.at-c.start)))
	span := fmt.Sprintf("%d-%d", c.at, c.end-1)
	input := &s3.GetObjectInput{Bucket: &o.place.bucket, Key: &o.place.key, Range: aws.String("bytes=" + span)}
	if o.info.Version != "" {
		input.IfMatch = aws.String(`"` + o.info.Version + `"`)
	}
	reply, err := o.place.client.GetObject(o.ctx, input)
	if err != nil {
		return err
	}
	if c.at > 0 && !strings.HasPrefix(aws.ToString(reply.ContentRange), "bytes "+span+"/") {
		reply.Body.Close()
		return fault.New(fault.Unsupported, "the server did not send the range of bytes that was asked for")
	}
	c.body = reply.Body
	return nil
}

func (o *s3Object) Size() int64 { return o.info.Size }

func (o *s3Object) Close() error {
	o.keep(nil)
	return nil
}
