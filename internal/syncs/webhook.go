package syncs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/sys/retry"
)

const (
	eventFailure      = "failure"
	eventRecovery     = "recovery"
	eventSchemaChange = "schema_change"

	webhookTries   = 3
	webhookTimeout = 10 * time.Second
	webhookPause   = 500 * time.Millisecond
	// Chat services cut long messages, so the text is limited. The alert's Run has everything.
	maxListed, maxReason = 10, 300
)

// alert is what a webhook is sent. Slack and its like show Text and ignore the rest.
type alert struct {
	Text   string    `json:"text"`
	Event  string    `json:"event"`
	Sync   string    `json:"sync"`
	Status RunStatus `json:"status"`
	Run    Run       `json:"run"`
}

// chatText keeps a value in an error from becoming a link or a mention.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func alertText(event string, run Run) string {
	failures, changes := run.Failures(), schemaChanges(run)
	text := "Lakeload: sync " + run.Sync + map[string]string{
		eventFailure:      fmt.Sprintf(" failed for %d of %d tables.", len(failures), len(run.Tables)),
		eventRecovery:     " has recovered.",
		eventSchemaChange: " has changed columns to follow its sources.",
	}[event]
	for _, table := range failures[:min(len(failures), maxListed)] {
		text += fmt.Sprintf("\n• %s: %.*s\n  then run: %s", table.Table, maxReason, table.Error.Error(), table.NextCommand)
	}
	for _, change := range changes[:min(len(changes), maxListed)] {
		text += fmt.Sprintf("\n• %.*s", maxReason, change)
	}
	if len(changes) > maxListed {
		text += fmt.Sprintf("\n• and %d more changes of columns", len(changes)-maxListed)
	}
	return chatText.Replace(text)
}

func schemaChanges(run Run) (lines []string) {
	for _, table := range run.Tables {
		for _, change := range table.SchemaChanges {
			lines = append(lines, table.Table+": "+change.String())
		}
	}
	return lines
}

// callWebhook also calls after a timeout has ended ctx. Its error holds no part of the address.
func callWebhook(ctx context.Context, address, event string, run Run) error {
	body, err := json.Marshal(alert{Text: alertText(event, run), Event: event, Sync: run.Sync, Status: run.Status, Run: run})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), webhookTimeout)
	defer cancel()
	return deliver(ctx, address, body)
}

func deliver(ctx context.Context, address string, body []byte) (err error) {
	var status int
	_ = retry.Policy{First: webhookPause, Max: webhookTimeout, Tries: webhookTries}.Do(ctx, func() error {
		if status, err = post(ctx, address, body); err != nil {
			err = errors.New("the webhook could not be called: " + reasonWithoutAddress(err))
		} else if status/100 != 2 {
			err = fmt.Errorf("the webhook answered %d %s", status, http.StatusText(status))
		}
		return err
	}, func(error) bool { return status == 0 || status == http.StatusTooManyRequests || status/100 == 5 })
	return err
}

func post(ctx context.Context, address string, body []byte) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	// Following a redirect would turn the call into a GET without its body, and look like success.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close() // The status is all that counts.
	return response.StatusCode, nil
}

func reasonWithoutAddress(err error) string {
	_, unknownHost := errors.AsType[*net.DNSError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "it did not answer in " + webhookTimeout.String()
	case unknownHost:
		return "its host was not found"
	case network != nil && network.Op == "dial":
		return "its host took no connection"
	default:
		return "the connection broke, or its certificate is not trusted"
	}
}
