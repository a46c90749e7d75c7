package staging

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/lakeload/lakeload/internal/fault"
)

// maxDeleteBatch is S3's limit on the keys of one request.
const maxDeleteBatch = 1000

type s3Storage struct {
	options Options

	connecting sync.Mutex
	client     *s3.Client
}

// s3Place is an object or a folder, with the client that reaches it.
type s3Place struct {
	client                *s3.Client
	location, bucket, key string
}

func (s *s3Storage) locate(ctx context.Context, location string) (s3Place, error) {
	_, path, _ := strings.Cut(location, "://")
	bucket, key, _ := strings.Cut(path, "/")
	if bucket == "" || strings.ContainsAny(bucket, ":@") {
		return s3Place{}, fault.New(fault.Usage, "an S3 location must start with a bucket's name").
			WithHint("write it like s3://BUCKET/PATH; the server goes in AWS_ENDPOINT_URL, and credentials in AWS's other variables")
	}
	s.connecting.Lock()
	defer s.connecting.Unlock()
	if s.client == nil {
		client, err := newS3Client(ctx, s.options)
		if err != nil {
			return s3Place{}, fault.From(err).At(location)
		}
		s.client = client
	}
	return s3Place{s.client, location, bucket, key}, nil
}

func (s *s3Storage) Create(ctx context.Context, location string) (Upload, error) {
	place, err := s.locate(ctx, location)
	if err != nil {
		return nil, err
	}
	if place.key == "" {
		return nil, fault.New(fault.Usage, "this is a bucket, not an object").At(location).WithHint("add a name after it")
	}
	return newS3Upload(ctx, place), ctx.Err()
}

func (s *s3Storage) Open(ctx context.Context, location string) (Object, error) {
	place, err := s.locate(ctx, location)
	if err != nil {
		return nil, err
	}
	info, err := place.stat(ctx)
	if err != nil {
		return nil, err
	}
	return &s3Object{ctx: ctx, place: place, info: info}, nil
}

func (s *s3Storage) Stat(ctx context.Context, location string) (Info, error) {
	place, err := s.locate(ctx, location)
	if err != nil {
		return Info{}, err
	}
	return place.stat(ctx)
}

func (p s3Place) stat(ctx context.Context) (Info, error) {
	if p.key == "" || strings.HasSuffix(p.key, "/") {
		return Info{}, p.explain(ctx, "open", &types.NotFound{})
	}
	head, err := p.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &p.bucket, Key: &p.key})
	if replyOf(err).status == http.StatusNotFound {
		// The reply to HEAD has no body to say what is missing.
		if _, bucketErr := p.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &p.bucket}); replyOf(bucketErr).status == http.StatusNotFound {
			err = &smithy.GenericAPIError{Code: "NoSuchBucket"}
		}
	}
	if err != nil {
		return Info{}, p.explain(ctx, "open", err)
	}
	return s3Info(p.location, head.ContentLength, head.LastModified, head.ETag), nil
}

func s3Info(location string, size *int64, modified *time.Time, etag *string) Info {
	return Info{Location: location, Size: aws.ToInt64(size), Modified: aws.ToTime(modified), Version: strings.Trim(aws.ToString(etag), `"`)}
}

func (s *s3Storage) List(ctx context.Context, folder string, visit func(Info) error) error {
	p, err := s.locate(ctx, asFolder(folder))
	if err != nil {
		return err
	}
	for pages := s3.NewListObjectsV2Paginator(p.client, &s3.ListObjectsV2Input{Bucket: &p.bucket, Prefix: &p.key}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return p.explain(ctx, "list", err)
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if strings.HasSuffix(key, "/") && aws.ToInt64(object.Size) == 0 {
				continue // Consoles mark a folder so.
			}
			if err := visit(s3Info(p.location+strings.TrimPrefix(key, p.key), object.Size, object.LastModified, object.ETag)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *s3Storage) Delete(ctx context.Context, locations ...string) error {
	buckets := map[string][]s3Place{}
	for _, location := range locations {
		place, err := s.locate(ctx, location)
		if err != nil {
			return err
		}
		buckets[place.bucket] = append(buckets[place.bucket], place)
	}
	for _, places := range buckets {
		for batch := range slices.Chunk(places, maxDeleteBatch) {
			if err := deleteBatch(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteBatch falls back on single requests, which every server has and which tell the object at fault.
func deleteBatch(ctx context.Context, batch []s3Place) error {
	if len(batch) > 1 {
		request := &types.Delete{Quiet: aws.Bool(true)}
		for _, p := range batch {
			request.Objects = append(request.Objects, types.ObjectIdentifier{Key: &p.key})
		}
		result, err := batch[0].client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &batch[0].bucket, Delete: request})
		if err == nil && len(result.Errors) == 0 {
			return nil
		}
	}
	for _, p := range batch {
		_, err := p.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &p.bucket, Key: &p.key})
		if err != nil && replyOf(err).code != "NoSuchKey" {
			return p.explain(ctx, "delete", err)
		}
	}
	return nil
}

func (s *s3Storage) Purge(ctx context.Context, location string) error {
	p, err := s.locate(ctx, location)
	if err != nil {
		return err
	}
	if err := deleteBatch(ctx, []s3Place{p}); err != nil {
		return err
	}
	return p.abortUploads(ctx, func(upload types.MultipartUpload) (bool, error) { return aws.ToString(upload.Key) == p.key, nil })
}

func (s *s3Storage) Tidy(ctx context.Context, folder string, before time.Time) error {
	p, err := s.locate(ctx, asFolder(folder))
	if err != nil {
		return err
	}
	return p.abortUploads(ctx, func(upload types.MultipartUpload) (bool, error) { return p.startedBefore(ctx, upload, before) })
}

// abortUploads aborts the chosen ones of the unfinished uploads whose keys start with the place's. If the server will not list or
// abort them, that is no error: nobody can see them, a lifecycle rule can remove them, and trying again would never help.
func (p s3Place) abortUploads(ctx context.Context, choose func(types.MultipartUpload) (bool, error)) error {
	for pages := s3.NewListMultipartUploadsPaginator(p.client, &s3.ListMultipartUploadsInput{Bucket: &p.bucket, Prefix: &p.key}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if replyOf(err).refusesTheCall() {
			return nil
		}
		if err != nil {
			return p.explain(ctx, "list unfinished uploads", err)
		}
		for _, upload := range page.Uploads {
			chosen, err := choose(upload)
			if chosen {
				err = p.abort(ctx, upload.Key, upload.UploadId)
			}
			if reply := replyOf(err); err != nil && reply.code != "NoSuchUpload" && !reply.refusesTheCall() {
				return p.explain(ctx, "abort an unfinished upload", err)
			}
		}
	}
	return nil
}

func (p s3Place) startedBefore(ctx context.Context, upload types.MultipartUpload, before time.Time) (bool, error) {
	started := upload.Initiated
	if started == nil {
		// Some servers date only the parts. An upload that has none holds no data.
		listed, err := p.client.ListParts(ctx, &s3.ListPartsInput{Bucket: &p.bucket, Key: upload.Key, UploadId: upload.UploadId})
		if err != nil {
			return false, err
		}
		if started = aws.Time(time.Now()); len(listed.Parts) > 0 && listed.Parts[0].LastModified != nil {
			started = listed.Parts[0].LastModified
		}
	}
	return started.Before(before), nil
}

func (p s3Place) abort(ctx context.Context, key, uploadID *string) error {
	_, err := p.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &p.bucket, Key: key, UploadId: uploadID})
	return err
}
