package staging

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lakeload/lakeload/internal/fault"
)

// s3Reply is what a server said in refusing a request. It is zero if no reply came.
type s3Reply struct {
	status             int
	code, text, region string
}

func replyOf(err error) (reply s3Reply) {
	if response, ok := errors.AsType[interface {
		error
		HTTPResponse() *smithyhttp.Response
	}](err); ok && response.HTTPResponse() != nil && response.HTTPResponse().Response != nil {
		reply.status, reply.region = response.HTTPResponse().StatusCode, response.HTTPResponse().Header.Get("X-Amz-Bucket-Region")
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		reply.code, reply.text = refusal.ErrorCode(), refusal.ErrorCode()
		if message := refusal.ErrorMessage(); message != "" && message != reply.code {
			reply.text += ": " + message
		}
	}
	return reply
}

// refusesTheCall tells a missing right or feature from wrong credentials and from an outage.
func (r s3Reply) refusesTheCall() bool {
	return r.code == "AccessDenied" || r.status == http.StatusNotImplemented || r.status == http.StatusMethodNotAllowed
}

// explain turns the SDK's error into one that names the setting at fault.
func (p s3Place) explain(ctx context.Context, verb string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known.At(p.location)
	}
	return p.classify(verb, err).At(p.location)
}

func (p s3Place) classify(verb string, err error) *fault.Error {
	reply, settings := replyOf(err), p.client.Options()
	switch {
	case reply.code == "NoSuchBucket":
		return fault.New(fault.NotFound, "the bucket %q does not exist", p.bucket).
			WithHint("create it, or check its name and AWS_ENDPOINT_URL")
	case reply.code == "NoSuchKey", reply.code == "NotFound":
		return fault.New(fault.NotFound, "cannot %s: %w", verb, fs.ErrNotExist)
	case reply.status >= 300 && reply.region != "" && reply.region != settings.Region:
		return fault.New(fault.Usage, "the bucket is not in region %s", settings.Region).WithHint("set AWS_REGION=%s", reply.region)
	case reply.status == http.StatusMovedPermanently, reply.code == "AuthorizationHeaderMalformed":
		return fault.New(fault.Usage, "cannot %s: %s", verb, reply.text).WithHint("set AWS_REGION to the bucket's region")
	case reply.status == http.StatusForbidden, reply.status == http.StatusUnauthorized,
		reply.code == "ExpiredToken", reply.code == "InvalidToken":
		return fault.New(fault.Denied, "cannot %s: %s", verb, reply.text).
			WithHint("check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (or AWS_PROFILE), and their rights to the bucket")
	case reply.status == http.StatusPreconditionFailed:
		return fault.New(fault.Unavailable, "the object changed while it was being read").WithHint("try again once it is complete")
	case reply.code != "":
		return fault.New(fault.Unavailable, "cannot %s: %s", verb, reply.text)
	}
	if sending, ok := errors.AsType[*url.Error](err); ok {
		err = sending.Err
	}
	server := cmp.Or(aws.ToString(settings.BaseEndpoint), "S3 in "+settings.Region)
	return fault.New(fault.Unavailable, "cannot %s: no good answer from %s: %w", verb, server, err).
		WithHint("check AWS_ENDPOINT_URL, AWS_REGION and the network")
}
