package server

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestErrorsNameTheFieldOfTheRequest(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	r.call("POST /v1/streams", `{"table": "a.b"}`).want(404, "error.option", "schema", "error.hint", "give schema to create it")
	r.call("POST /v1/streams", `{"table": "a.b", "mode": "upsert"}`).want(400, "error.option", "key")
	r.call("POST /v1/streams", `{"table": "a.b", "order_by": "at"}`).want(400, "error.message", "order_by needs key, with mode=upsert or overwrite")
	r.call("POST /v1/streams", `{"table": "a.b", "update_columns": []}`).want(400, "error.option", "update_columns")

	r.load(ordersStream, "id,name\n1,a\n").want(200)
	stream := r.create(`{"table": "shop.orders", "mode": "overwrite", "allow_empty": true}`)
	r.call("POST "+stream+"/commit?allow_empty=", "").want(400, "error.option", "allow_empty")
	failed := r.call("POST "+stream+"/commit", `{"allow_empty": false}`).want(409, "error.code", "commit_refused")
	for _, text := range []string{failed.text, r.call("GET "+stream, "").get("error.hint")} {
		if strings.Contains(text, "--") || !strings.Contains(text, "allow_empty") {
			t.Errorf("got %s", text)
		}
	}
	r.call("POST "+stream+"/retry?allow_empty", "").want(200, "rows.deleted", "1")
}

func TestOneLabelIsOneStreamFromEveryFrontEnd(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), start(t, setUp{})
	const columns = "id long not null, tags list<string>"
	id := filepath.Base(r.create(`{"table": "a.b", "label": "l", "mode": "upsert", "key": ["id"], "fingerprint": "v1", "schema": "` + columns + `"}`))
	fromCLI := testkit.Must(load.CreateStream(ctx, r.client, options.Of(t, "table=a.b", "label=l", "mode=upsert", "key=id", "fingerprint=v1", "schema="+columns)))
	client := testkit.Must(bulkload.Open(ctx, bulkload.Config{Lake: filepath.Join(r.folder, "lake")}))
	defer client.Close()
	asked := bulkload.StreamOptions{
		Table: "a.b", Label: "l", Operation: bulkload.Upsert, RecordKeys: []string{"id"}, Fingerprint: "v1", Schema: testkit.Must(bulkload.ParseSchema(columns)),
	}
	testkit.Equal(t, "the streams", []string{fromCLI.ID(), testkit.Must(client.CreateStream(ctx, asked)).ID()}, []string{id, id})
	asked.Fingerprint = "v2"
	if _, err := client.CreateStream(ctx, asked); !errors.Is(err, bulkload.ErrLabelConflict) {
		t.Errorf("other input gives %v", err)
	}
}
