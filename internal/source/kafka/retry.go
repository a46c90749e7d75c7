package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

var errIncomplete = errors.New("the broker's answer is incomplete")

// retry runs an attempt until it works, its error is final, or patience has run out. An attempt that is under way then
// gets as long again, so that a slow answer is not cut short.
func (t *Topic) retry(ctx context.Context, patience time.Duration, attempt func(ctx context.Context, again bool) error) error {
	limited, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	var again, final bool
	err := retry.Policy{First: 50 * time.Millisecond, Max: time.Second, Limit: patience}.Do(ctx, func() error {
		err := attempt(limited, again)
		if again = true; err != nil {
			err, final = t.explain(err)
		}
		return err
	}, func(error) bool { return !final })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// explain turns a client's error into one for users, and says whether trying again is useless.
func (t *Topic) explain(err error) (explained error, final bool) {
	if isA[*fault.Error](err) || isA[topic.Gap](err) || isA[throttled](err) {
		return err, true
	}
	at := func(code fault.Code, format string, args ...any) *fault.Error {
		return fault.New(code, format, args...).At(t.address.String())
	}
	refusal, isRefusal := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return at(fault.Denied, "the broker refused the credentials").WithHint(hintCredentials), true
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return at(fault.Denied, "the broker does not take sasl=%s", t.address.sasl).WithHint("check the address's settings"), true
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return at(fault.Denied, "the user may not read the topic").WithHint("grant it Read and Describe there"), true
	case isA[*tls.CertificateVerificationError](err):
		return at(fault.Denied, "%w", err).WithHint("for a private authority, name its certificate in KAFKA_CA_FILE"), true
	case isA[tls.RecordHeaderError](err):
		return at(fault.Unavailable, "the broker does not speak TLS").WithHint("leave tls=true out, or use its TLS port"), true
	case isA[emptyFetch](err):
		return at(fault.Unavailable, "%w", err).WithHint("run the load again; a compacted topic needs the right to DescribeConfigs"), false
	case isRefusal:
		return at(fault.Unavailable, "%w", err), !refusal.Retriable
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return at(fault.Unavailable, "the broker closed the connection").WithHint("%s", t.whyClosed()), false
	case errors.Is(err, context.DeadlineExceeded):
		return at(fault.Unavailable, "no broker answered in time").WithHint(hintReach), false
	default:
		return at(fault.Unavailable, "%w", err).WithHint(hintReach), false
	}
}

const hintReach = "check the address and its settings, and that the brokers can be reached at the addresses that they advertise"

// whyClosed is needed because many brokers hang up on a client that they do not accept, and give no reason.
func (t *Topic) whyClosed() string {
	if t.address.sasl != "" {
		return hintCredentials + ", the mechanism, and whether it needs tls=true"
	}
	return "check whether it needs ?tls=true or ?sasl=MECHANISM"
}

func isA[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}
