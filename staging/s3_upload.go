package staging

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	partsInFlight = 4
	abortTimeout  = 5 * time.Second
	// tokenKey is the metadata by which an upload knows its own object.
	tokenKey = "lakeload-upload"
)

// partSize doubles after each thousand parts, so that S3's 10,000 hold its largest object and none passes 5 GiB.
func partSize(partsBefore int) int64 { return 8 << 20 << min(partsBefore/1000, 9) }

// s3Upload sends an object of one part as a single PUT. The parts of a larger one are sent while the next is written.
type s3Upload struct {
	s3Place
	ctx    context.Context
	cancel context.CancelCauseFunc // its cause is the first failure, which sticks
	part   *partBuffer             // nil once the upload has ended

	id      *string // of the multipart upload, while there is one
	token   string
	parts   []*types.CompletedPart
	sending errgroup.Group
}

func newS3Upload(ctx context.Context, place s3Place) *s3Upload {
	u := &s3Upload{s3Place: place, part: &partBuffer{}}
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	u.sending.SetLimit(partsInFlight)
	return u
}

func (u *s3Upload) usable() error {
	if u.part == nil {
		return errEnded(u.location)
	}
	return context.Cause(u.ctx)
}

// fail records an error if it is the first, and stops the requests under way.
func (u *s3Upload) fail(err error) {
	if err != nil {
		u.cancel(u.explain(u.ctx, "write", err))
	}
}

func (u *s3Upload) Write(p []byte) (written int, err error) {
	for err = u.usable(); err == nil && written < len(p); err = u.usable() {
		room := partSize(len(u.parts)) - u.part.size
		if room == 0 {
			u.fail(u.sendPart())
			continue
		}
		n := int(min(room, int64(len(p)-written)))
		if err := u.part.append(p[written : written+n]); err != nil {
			u.cancel(err)
			continue
		}
		written += n
	}
	return written, err
}

func (u *s3Upload) sendPart() error {
	if u.id == nil {
		u.token = rand.Text()
		created, err := u.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{
			Bucket: &u.bucket, Key: &u.key, Metadata: map[string]string{tokenKey: u.token},
		})
		if err != nil {
			return err
		}
		u.id = created.UploadId
	}
	body, part := u.part, &types.CompletedPart{PartNumber: aws.Int32(int32(len(u.parts) + 1))}
	u.part, u.parts = &partBuffer{}, append(u.parts, part)
	u.sending.Go(func() error {
		defer body.release()
		sent, err := u.client.UploadPart(u.ctx, &s3.UploadPartInput{
			Bucket: &u.bucket, Key: &u.key, UploadId: u.id, PartNumber: part.PartNumber, Body: body.reader(),
		})
		if u.fail(err); err == nil {
			part.ETag = sent.ETag
		}
		return err
	})
	return nil
}

func (u *s3Upload) Commit() error {
	defer u.Abort()
	if err := u.usable(); err != nil {
		return err
	}
	var err error
	if u.id == nil {
		_, err = u.client.PutObject(u.ctx, &s3.PutObjectInput{Bucket: &u.bucket, Key: &u.key, Body: u.part.reader()})
	} else {
		err = u.complete()
	}
	if u.fail(err); err != nil {
		return context.Cause(u.ctx)
	}
	u.id = nil
	return nil
}

func (u *s3Upload) complete() error {
	if err := u.sendPart(); err != nil {
		return err
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	whole := &types.CompletedMultipartUpload{}
	for _, part := range u.parts {
		whole.Parts = append(whole.Parts, *part)
	}
	_, err := u.client.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &u.bucket, Key: &u.key, UploadId: u.id, MultipartUpload: whole,
	})
	if err != nil && u.isInPlace() {
		return nil
	}
	return err
}

// isInPlace finds out whether an attempt whose reply was lost completed the upload, which makes the next one fail.
func (u *s3Upload) isInPlace() bool {
	head, err := u.client.HeadObject(u.ctx, &s3.HeadObjectInput{Bucket: &u.bucket, Key: &u.key})
	return err == nil && head.Metadata[tokenKey] == u.token
}

func (u *s3Upload) Abort() {
	if u.part == nil {
		return
	}
	u.cancel(nil)
	_ = u.sending.Wait()
	u.part.release()
	u.part = nil
	if u.id != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
		defer cancel()
		_ = u.abort(ctx, &u.key, u.id) // Tidy takes what this leaves.
	}
}
