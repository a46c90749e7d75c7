//go:build unix

package compat

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// bucket is a fixture's folder in s3://fixture. It is reached with the SDK, so that no code under test copies it.
type bucket struct {
	services.S3Folder
	prefix string
	client *s3.Client
}

func openBucket(t *testing.T, fixture string) bucket {
	b := bucket{S3Folder: services.S3Bucket(t, "fixture"), prefix: fixture + "/"}
	b.URL += "/" + fixture
	b.Setenv(t)
	settings, err := config.LoadDefaultConfig(t.Context())
	testkit.Check(t, err)
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle, o.DisableLogOutputChecksumValidationSkipped = true, true })
	return b
}

// upload FOLDER copies a folder's files to the bucket.
func (b bucket) upload(ts *testscript.TestScript, _ bool, args []string) {
	folder := ts.MkAbs(args[0])
	ts.Check(fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content := strings.NewReader(ts.ReadFile(filepath.Join(folder, path)))
			_, err = b.client.PutObject(context.Background(), &s3.PutObjectInput{Bucket: &b.Bucket, Key: aws.String(b.prefix + path), Body: content})
		}
		return err
	}))
}

// download FOLDER moves the objects to a folder, so that whatever opens the fixture next has only what was saved.
func (b bucket) download(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.Bucket, Prefix: &b.prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		ts.Check(err)
		for _, listed := range page.Contents {
			object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.Bucket, Key: listed.Key})
			ts.Check(err)
			content, err := io.ReadAll(object.Body)
			ts.Check(err)
			ts.Check(object.Body.Close())
			path := filepath.Join(ts.MkAbs(args[0]), strings.TrimPrefix(*listed.Key, b.prefix))
			ts.Check(os.MkdirAll(filepath.Dir(path), 0o755))
			ts.Check(os.WriteFile(path, content, 0o644))
			_, err = b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Bucket, Key: listed.Key})
			ts.Check(err)
		}
	}
}
