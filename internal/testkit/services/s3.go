package services

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/lakeload/lakeload/staging"
)

// S3Folder is a folder on an S3 server, with the settings that reach it. To go through a proxy, change Endpoint.
type S3Folder struct {
	// URL is s3://BUCKET/PREFIX, with no slash at its end.
	URL       string
	Bucket    string
	Endpoint  string
	Region    string
	AccessKey string
	SecretKey string
}

var sharedS3 = shared("s3", StartS3)

// S3 returns a new, empty folder on the SeaweedFS server that all tests share.
func S3(t testing.TB) S3Folder {
	t.Helper()
	folder, err := sharedS3()
	check(t, err)
	folder.URL += "/" + uniqueName()
	return folder
}

// S3Bucket returns a bucket on the shared server, for a test whose addresses cannot change. It is made if need be.
func S3Bucket(t testing.TB, name string) S3Folder {
	t.Helper()
	bucket, err := sharedS3()
	check(t, err)
	bucket.URL, bucket.Bucket = "s3://"+name, name
	check(t, bucket.makeBucket())
	return bucket
}

// makeBucket returns when the bucket takes objects. It exists a moment before its volumes do.
func (s S3Folder) makeBucket() error {
	return poll(nil, func() error {
		_ = s.put(s.Bucket, "") // It may exist. If it does not, the next call says so.
		return s.put(s.Bucket+"/ready", "yes")
	})
}

// StartS3 starts a server outside a test, and returns its one bucket. Stop ends it.
func StartS3() (s S3Folder, err error) {
	s = S3Folder{URL: "s3://lake", Bucket: "lake", Region: "us-east-1", AccessKey: "test-key", SecretKey: "s3-s3cret"}
	if err := onFreePorts(s.serve); err != nil {
		return s, err
	}
	return s, s.makeBucket()
}

// serve starts SeaweedFS and sets the endpoint.
func (s *S3Folder) serve() error {
	weed, err := Tool("seaweedfs/bin/weed")
	if err != nil {
		return err
	}
	folder, err := ScratchFolder("s3")
	if err != nil {
		return err
	}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s.AccessKey, s.SecretKey)
	if err := writeFiles(folder, map[string]string{"s3.json": identities}); err != nil {
		return err
	}
	server := program{folder: folder, path: weed, listening: "Start Seaweed S3 API Server", args: []string{
		"-logtostderr", "server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=200", "-volume.minFreeSpace=100MiB",
		"-filer.localSocket=" + folder + "/filer.sock",
		"-s3", "-s3.port.iceberg=0", "-s3.config=s3.json", "-s3.localSocket=" + folder + "/s3.sock",
	}}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port := freePort()
		grpcPort := port + grpcOffset
		if part == "master" {
			// With its default gRPC port the master goes by two addresses, and can redirect a client between them for ever.
			grpcPort = freePort()
		}
		server.args = append(server.args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, grpcPort))
		if part == "s3" {
			s.Endpoint = "http://" + loopback(port)
		}
		// No setting moves this socket.
		if err := removeAtEnd(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpcPort)); err != nil {
			return err
		}
	}
	_, err = server.serve(func() error { return s.put(s.Bucket, "") })
	return err
}

func (s S3Folder) put(path, content string) error {
	request, err := http.NewRequest(http.MethodPut, s.Endpoint+"/"+path, strings.NewReader(content))
	if err != nil {
		return err
	}
	const unsigned = "UNSIGNED-PAYLOAD"
	request.Header.Set("X-Amz-Content-Sha256", unsigned)
	keys := aws.Credentials{AccessKeyID: s.AccessKey, SecretAccessKey: s.SecretKey}
	if err := v4.NewSigner().SignHTTP(request.Context(), keys, request, unsigned, "s3", s.Region, time.Now()); err != nil {
		return err
	}
	_, err = send(request)
	return err
}

// Env returns the variables that lead an AWS SDK to this server and nowhere else, as NAME=VALUE.
func (s S3Folder) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_ENDPOINT_URL_S3=" + s.Endpoint, "AWS_REGION=" + s.Region,
		"AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey, "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv sets Env in this process until the test ends.
func (s S3Folder) Setenv(t testing.TB) {
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Options reaches this server whatever the environment says, so it suits parallel tests.
func (s S3Folder) Options() staging.Options {
	return staging.Options{Region: s.Region, Endpoint: s.Endpoint, Credentials: func(context.Context) (staging.Credentials, error) {
		return staging.Credentials{AccessKeyID: s.AccessKey, SecretAccessKey: s.SecretKey}, nil
	}}
}

// Properties gives the settings by Iceberg's names, as PyIceberg takes them and a REST catalog vends them.
func (s S3Folder) Properties() map[string]string {
	return map[string]string{
		"s3.endpoint": s.Endpoint, "s3.region": s.Region, "s3.access-key-id": s.AccessKey, "s3.secret-access-key": s.SecretKey,
	}
}
