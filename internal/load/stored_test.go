package load

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

// pinned is one case of testdata/stored.json. Released programs have stored these values, so a case never changes.
type pinned struct {
	// Command is "create" for a stream, "load" for a load of Input, and "fingerprint" for a source that is not there.
	Command     string          `json:"command"`
	Source      string          `json:"source,omitempty"`
	Input       string          `json:"input,omitempty"`
	Options     []string        `json:"options"`
	Fingerprint string          `json:"fingerprint"`
	Attachment  json.RawMessage `json:"attachment,omitempty"`
}

func TestFingerprintsAndAttachmentsStayAsTheyWereStored(t *testing.T) {
	text, err := os.ReadFile("testdata/stored.json")
	testkit.Check(t, err)
	var cases []pinned
	testkit.Check(t, json.Unmarshal(text, &cases))
	for _, want := range cases {
		fingerprint, attached := want.run(t)
		if fingerprint != want.Fingerprint {
			t.Errorf("%s %s has the fingerprint %s", want.Command, want.Options, fingerprint)
		}
		if want.Attachment != nil && !sameJSON(attached, want.Attachment) {
			t.Errorf("%s %s has the attachment %s", want.Command, want.Options, attached)
		}
	}
}

func (p pinned) run(t *testing.T) (fingerprint string, attached json.RawMessage) {
	ctx := t.Context()
	t.Chdir(t.TempDir())
	client, err := engine.Open(engine.Config{})
	testkit.Check(t, err)
	defer client.Close()
	job := Options{Given: options.Of(t, append(p.Options, "table=shop.orders", "label=night")...)}
	switch p.Command {
	case "create":
		_, err = CreateStream(ctx, client, job.Given)
	case "load":
		job.Sources, job.Stdin = []string{"-"}, strings.NewReader(p.Input)
		err = Run(ctx, client, job, &Observer{}).Err()
	default:
		job.Sources = []string{p.Source}
		r, err := prepare(ctx, client, &job, &Observer{})
		testkit.Check(t, err)
		defer r.source.Close()
		return r.options.Fingerprint, nil
	}
	testkit.Check(t, err)
	stream, err := client.AttachLabel(ctx, "shop.orders", "night")
	testkit.Check(t, err)
	record, err := stream.Record(ctx)
	testkit.Check(t, err)
	return record.Fingerprint, stream.Attachment()
}
