//go:build linux

package crash

import (
	"bytes"
	"context"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// bucket is the test's own view of a warehouse on S3, which passes no proxy and shares no code with gc.
type bucket struct {
	services.S3Folder
	t      *testing.T
	client *s3.Client
}

// useBucket leads clients to S3 by the environment, so the test cannot be a parallel one.
func (s *site) useBucket(folder services.S3Folder) {
	s.bucket = &bucket{folder, s.t, s3.New(s3.Options{
		Region: folder.Region, BaseEndpoint: new(folder.Endpoint), UsePathStyle: true,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: folder.AccessKey, SecretAccessKey: folder.SecretKey}, nil
		}),
	})}
	s.memories = append(s.memories, s.bucket.remember)
	folder.Endpoint = s.linkHTTP(folder.Endpoint, storageRole)
	folder.Setenv(s.t)
}

func (b *bucket) root() string { return "s3://" + b.Bucket + "/" }

func (b *bucket) key(location string) *string { return new(strings.TrimPrefix(location, b.root())) }

func (b *bucket) list() (locations []string) {
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.Bucket, Prefix: b.key(b.URL + "/")}); pages.HasMorePages(); {
		page, err := pages.NextPage(b.t.Context())
		testkit.Check(b.t, err)
		for _, object := range page.Contents {
			locations = append(locations, b.root()+*object.Key)
		}
	}
	return locations
}

func (b *bucket) read(location string) []byte {
	object, err := b.client.GetObject(b.t.Context(), &s3.GetObjectInput{Bucket: &b.Bucket, Key: b.key(location)})
	if err != nil {
		b.t.Fatalf("%s: %v", location, err)
	}
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	testkit.Check(b.t, err)
	return data
}

func (b *bucket) remember() (reset func()) {
	objects := map[string][]byte{}
	for _, location := range b.list() {
		objects[location] = b.read(location)
	}
	return func() { b.restore(objects) }
}

// restore goes by names alone, since an object is written once.
func (b *bucket) restore(objects map[string][]byte) {
	missing := maps.Clone(objects)
	for _, location := range b.list() {
		if _, wanted := objects[location]; !wanted {
			_, err := b.client.DeleteObject(b.t.Context(), &s3.DeleteObjectInput{Bucket: &b.Bucket, Key: b.key(location)})
			testkit.Check(b.t, err)
		}
		delete(missing, location)
	}
	for location, data := range missing {
		_, err := b.client.PutObject(b.t.Context(), &s3.PutObjectInput{Bucket: &b.Bucket, Key: b.key(location), Body: bytes.NewReader(data)})
		testkit.Check(b.t, err)
	}
}
