package datahubtest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/datahub/internal/wire"
)

func ExampleServer_Intercept() {
	server, err := datahubtest.Start(datahubtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	server.Intercept(func(datahubtest.Request) datahubtest.Fault { return datahubtest.Fault{Code: "NoPermission"} })

	_, err = server.Client().Projects(context.Background())
	fmt.Println(errors.Is(err, datahub.ErrUnauthorized))
	// Output: true
}

func start(t *testing.T, config datahubtest.Config) *datahubtest.Server {
	server, err := datahubtest.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server
}

// send makes a request as another client would, and returns the status and the body.
func send(t *testing.T, server *datahubtest.Server, line string, date time.Time) string {
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(t.Context(), parts[0], server.URL()+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Date": {date.UTC().Format(http.TimeFormat)}, "Content-Type": {"application/json"}}
	if parts[2] == "" {
		request.Header.Set("Content-Encoding", "lz4")
	}
	request.Header.Set("Authorization", wire.Authorization("test", "test", parts[0], parts[1], request.Header))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func TestServerSpeaksTheProtocol(t *testing.T) {
	const topic, zero = "/projects/shop/topics/orders", "30000000000000000000000000000000"
	server := start(t, datahubtest.Config{})
	for _, step := range [][2]string{
		{`POST /projects/shop {"Comment":"x","Unknown":1}`, "201"},
		{`GET /projects?filter=`, `200 {"ProjectNames":["shop"]}`},
		{`GET /projects?filter`, `200 {"ProjectNames":["shop"]}`},
		{`POST ` + topic + ` {"ShardCount":257,"Lifecycle":1,"RecordType":"BLOB"}`, "InvalidParameter"},
		{`POST ` + topic + ` {"ShardCount":1,"Lifecycle":1,"RecordType":"TUPLE","RecordSchema":"{\"fields\":[{\"name\":\"id\",\"type\":\"bigint\"}]}"}`, "201"},
		{`GET ` + topic, `\"type\":\"BIGINT\"`},
		{`GET ` + topic + `/shards`, `"LeftShardId":"4294967295"`},
		{`POST ` + topic + `/shards/0 {"Action":"cursor","Type":"OLDEST"}`, `"Cursor":"` + zero},
		{`POST ` + topic + `/shards/0 {"Action":"cursor","Type":"SEQUENCE","Sequence":1}`, "SeekOutOfRange"},
		{`POST ` + topic + `/shards {"Action":"pub","Records":[{"Data":["1"]}]}`, `{"FailedRecordCount":0,"FailedRecords":[]}`},
		{`POST ` + topic + ` {"Action":"appendfield","FieldName":"s","FieldType":"string"}`, "200"},
		{`POST ` + topic + `/shards {"Action":"pub","Records":[{"Data":["2",null]},{"Data":["3"]}]}`, `[{"Index":1,"ErrorCode":"MalformedRecord"`},
		{`POST ` + topic + `/shards/0 {"Action":"sub","Cursor":"` + zero + `","Limit":1}`, `"RecordCount":1,"StartSeq":0,"Records":[{"Data":["1"],"Sequence":0`},
		{`POST ` + topic + `/shards/0 {"Action":"sub","Cursor":"x","Limit":1}`, "InvalidCursor"},
		{`POST ` + topic + `/shards {"Action":"pub","Records":[` + strings.Repeat(`{"Data":["1",""]},`, 10_000) + `{}]}`, "InvalidParameter"},
		{`PUT ` + topic + ` {"Comment":"` + strings.Repeat("x", 4<<20) + `"}`, "larger than 4 MiB"},
	} {
		if got := send(t, server, step[0], time.Now()); !strings.Contains(got, step[1]) {
			t.Errorf("%.200s: %s, want %s", step[0], got, step[1])
		}
	}
	if got := send(t, server, "GET /projects", time.Now().Add(-time.Hour)); !strings.HasPrefix(got, `403 {"ErrorCode":"Unauthorized"`) {
		t.Errorf("with a wrong date: %s", got)
	}
}
