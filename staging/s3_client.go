package staging

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/stall"
)

const (
	// maxAttempts rides out about four seconds of failures. AWS_MAX_ATTEMPTS overrides it for requests.
	maxAttempts = 8
	dialTimeout = 5 * time.Second
	// A silent server gets fewer attempts, which last longestSilence in all.
	silentAttempts, longestSilence = 2, time.Minute
	// refreshMargin is how long before they expire credentials are replaced.
	refreshMargin = time.Minute
)

var s3Retry = retry.Policy{First: 50 * time.Millisecond, Max: 3200 * time.Millisecond, Jitter: 0.5, Tries: maxAttempts}

func newS3Client(ctx context.Context, options Options) (*s3.Client, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(options.Region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(tuneTransport).WithTimeout(longestSilence)))
	if err != nil {
		return nil, fault.New(fault.Usage, "cannot read the AWS settings: %w", err).WithHint("check AWS_PROFILE and the AWS config file")
	}
	if options.Credentials != nil {
		settings.Credentials = cachedCredentials(options.Credentials)
	} else {
		settings.Credentials = explainedCredentials{settings.Credentials}
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		// The limit on a whole request is for those that fetch credentials. An object may take any time.
		if timed, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = timed.WithTimeout(0)
		}
		o.Retryer, o.HTTPClient = newRetryer(), stallClient{o.HTTPClient}
		if options.Endpoint != "" {
			o.BaseEndpoint = &options.Endpoint
		}
		if o.BaseEndpoint != nil {
			// Other servers seldom have a region, a host name for each bucket, or AWS's newer checksums.
			o.Region, o.UsePathStyle = cmp.Or(o.Region, "us-east-1"), true
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	return client, checkSettings(client.Options())
}

func checkSettings(o s3.Options) error {
	if o.Region == "" {
		return fault.New(fault.Usage, "S3 needs a region").WithHint("set AWS_REGION, or AWS_ENDPOINT_URL for a server other than AWS")
	}
	if o.BaseEndpoint == nil {
		return nil
	}
	endpoint, err := url.Parse(*o.BaseEndpoint)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.User != nil || endpoint.RawQuery != "" ||
		fault.Mistyped(*o.BaseEndpoint) {
		return fault.New(fault.Usage, "the S3 endpoint is not a plain http or https URL").
			WithHint("set AWS_ENDPOINT_URL like https://HOST:PORT, with no credentials in it")
	}
	return nil
}

func cachedCredentials(fetch func(context.Context) (Credentials, error)) aws.CredentialsProvider {
	provider := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		c, err := fetch(ctx)
		return aws.Credentials{
			AccessKeyID: c.AccessKeyID, SecretAccessKey: c.SecretAccessKey, SessionToken: c.SessionToken,
			CanExpire: !c.Expires.IsZero(), Expires: c.Expires,
		}, err
	})
	return aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = refreshMargin })
}

// explainedCredentials names the settings when the SDK's chain finds nothing.
type explainedCredentials struct{ chain aws.CredentialsProvider }

func (e explainedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := e.chain.Retrieve(ctx)
	if err != nil {
		// Only the text is kept: the chain has made its own attempts, and a cause would earn it more.
		err = fault.New(fault.Denied, "found no credentials for S3 (%s)", err.Error()).
			WithHint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	}
	return credentials, err
}

func newRetryer() aws.Retryer {
	return awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = maxAttempts, ratelimit.None
		o.Backoff = awsretry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			if _, silent := errors.AsType[*stall.Error](err); silent && attempt >= silentAttempts || stall.Is(err) && attempt >= maxAttempts/2 {
				return 0, err
			}
			return s3Retry.Pause(attempt), nil
		})
		o.Retryables = append(o.Retryables, awsretry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return aws.TrueTernary
			}
			return aws.UnknownTernary
		}))
	})
}

func tuneTransport(transport *http.Transport) {
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout, transport.WriteBufferSize = 64, 15*time.Second, 64<<10
	transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
}

// stallClient shares the longest silence out between a request's tries.
type stallClient struct{ aws.HTTPClient }

func (c stallClient) Do(request *http.Request) (*http.Response, error) {
	return stall.Do(c.HTTPClient.Do, request, stall.Limit(request.Context(), longestSilence)/silentAttempts)
}
