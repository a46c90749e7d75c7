package server

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

// bodies returns the rows (1, a) and (2, b) in each format.
func bodies(t *testing.T) map[string]string {
	columns := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "name", Type: arrow.BinaryTypes.String}}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader(`[{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]`))
	testkit.Check(t, err)
	var stream, file, parquet bytes.Buffer
	fileWriter, err := ipc.NewFileWriter(&file, ipc.WithSchema(columns))
	testkit.Check(t, err)
	parquetWriter, err := pqarrow.NewFileWriter(columns, &parquet, nil, pqarrow.DefaultWriterProps())
	testkit.Check(t, err)
	for _, writer := range []interface {
		Write(arrow.RecordBatch) error
		Close() error
	}{ipc.NewWriter(&stream, ipc.WithSchema(columns)), fileWriter, parquetWriter} {
		testkit.Check(t, writer.Write(record))
		testkit.Check(t, writer.Close())
	}
	return map[string]string{
		"application/vnd.apache.arrow.stream": stream.String(), "application/vnd.apache.arrow.file": file.String(),
		"application/vnd.apache.parquet": parquet.String(), "text/csv; charset=utf-8": "id,name\n1,a\n2,b\n",
		"application/x-ndjson": `{"id": 1, "name": "a"}` + "\n" + `{"id": 2, "name": "b"}` + "\n",
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	writer.Close()
	return packed.String()
}

func TestEachFormatLoads(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	for mediaType, body := range bodies(t) {
		stream := r.create(`{"table": "shop.orders", "schema": "id long, name string", "mode": "overwrite"}`)
		r.call("PUT "+stream+"/slots/0", body, "Content-Type", mediaType).want(200)
		r.call("PUT "+stream+"/slots/1", gzipped(body), "Content-Encoding", "gzip").want(200)
		u := r.begin(stream+"/slots/2", chunked)
		for i := range len(body) {
			u.chunk(body[i : i+1])
		}
		u.chunk("")
		u.reply().want(200)
		r.call("POST "+stream+"/commit", "").want(200)
		r.wantRows("shop.orders", "1,a", "1,a", "1,a", "2,b", "2,b", "2,b")
	}
}

// The cut may come after a whole file, which then parses: only the framing shows that the client did not finish.
func TestABodyThatIsCutOffStagesNothing(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	all := bodies(t)
	all["long"] = "id,name\n" + orders(0, 100_000)
	all["long after its end mark"] = all["application/vnd.apache.arrow.stream"] + strings.Repeat("\x00", 1<<20)
	stream := r.create(`{"table": "shop.orders", "schema": "id long, name string", "writers": 1}`)
	for _, body := range all {
		for _, sent := range []string{body, body[:len(body)/2]} {
			sized := r.begin(stream+"/slots/0", fmt.Sprint("Content-Length: ", len(body)+1))
			sized.send(sent)
			testkit.Check(t, sized.CloseWrite())
			sized.reply().want(400, "error.code", "bad_input")
			unended := r.begin(stream+"/slots/0", chunked)
			unended.chunk(sent)
			testkit.Check(t, unended.CloseWrite())
			unended.reply().want(400, "error.code", "bad_input")
		}
	}
	garbled := r.begin(stream+"/slots/0", chunked)
	garbled.chunk("id,name\n1,a\n")
	garbled.send("not a size\r\n")
	garbled.reply().want(400)
	r.call("POST "+stream+"/commit", "").want(409, "error.code", "slot_unfinished")
	r.call("PUT "+stream+"/slots/0", "id,name\n7,g\n").want(200)
	r.call("POST "+stream+"/commit", "").want(200)
	r.wantRows("shop.orders", "7,g")
}

func TestABodyWithoutALengthFinishesNoSlot(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	stream := r.create(`{"table": "shop.orders", "schema": "id long, name string", "writers": 1}`)
	u := r.begin(stream+"/slots/0", "Content-Type: text/csv")
	u.send("id,name\n1,a\n")
	u.reply().want(411)
	r.call("PUT "+stream+"/slots/0", "id,name\n1,a\n").want(200, "status", "staged")
}

func TestOversizedBodiesAreRefused(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{Config: Config{MaxUploadSize: 1000}})
	stream := r.create(`{"table": "shop.orders", "schema": "id long, name string", "writers": 1}`)
	r.begin(stream+"/slots/0", "Content-Length: 1001\r\nExpect: 100-continue").reply().want(413, "error.code", "limit_exceeded")
	u := r.begin(stream+"/slots/0", chunked)
	u.chunk("id,name\n" + orders(0, 100))
	u.reply().want(413)
	r.call("POST "+stream+"/commit", "").want(409)
	r.call("PUT "+stream+"/slots/0", "id,name\n1,"+strings.Repeat("x", 990)).want(200)
}

func TestRowsAreParsedWhileTheyArrive(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	stream := r.create(ordersStream)
	early, late := r.begin(stream+"/slots/0", chunked), r.begin(stream+"/slots/1", chunked)
	early.chunk("id,name\n" + orders(0, 80_000) + "x,bad\n" + orders(0, 100_000))
	early.reply().want(422, "error.location", `request body, line 80002, column "id"`)
	// Like Python's, this client reads only when it has sent everything, which is more than the buffers hold.
	late.chunk("id,name\nx,bad\n" + strings.Repeat(orders(0, 10_000), 60))
	late.chunk("")
	late.reply().want(422)
}

func TestAWrongGuessReadsTheBodyAgain(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	// Nothing near the start shows that the comma is the decimal mark.
	body := "id;amount\n" + strings.Repeat("1;2000000000000\n", 200_000) + "2;1,25\n"
	r.load(`{"table": "shop.orders", "schema": "id long, amount decimal(20,2)"}`, body).want(200, "rows.inserted", "200001")
	if got := r.scan("shop.orders")[200_000]; got != "2,1.25" {
		t.Errorf("the last row is %s", got)
	}
}

func TestStalledClientsAreDroppedAndSlowOnesAreNot(t *testing.T) {
	t.Parallel()
	const stall = 2 * time.Second
	r := start(t, setUp{Config: Config{StallTimeout: stall}})
	stream := r.create(ordersStream)
	silent, err := net.Dial("tcp", r.listener.Addr().String())
	testkit.Check(t, err)
	defer silent.Close()
	slow, stalled, trickling := r.begin(stream+"/slots/0", chunked), r.begin(stream+"/slots/1", chunked), r.begin(stream+"/slots/2", chunked)
	for _, u := range []upload{slow, stalled, trickling} {
		u.chunk("id,name\n")
	}
	for i := range 30 {
		slow.chunk(orders(i*100, i*100+100))
		if i < 24 {
			_, _ = io.WriteString(trickling, "1\r\n1\r\n")
		}
		time.Sleep(stall / 20)
	}
	slow.chunk("")
	slow.reply().want(200, "slot.rows", "3000")
	stalled.reply().want(408)
	trickling.reply().want(408)
	testkit.Check(t, silent.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(silent)
	testkit.Check(t, err)
}

func TestSlowUploadsHoldUpNoOtherAndTheExcessGets429(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{engine: engine.Config{Memory: resource.MinMemory}})
	stream, places := r.create(ordersStream), cap(r.uploads.places)
	var held []upload
	holdUntil := func(count int) {
		for len(held) < count {
			held = append(held, r.begin(fmt.Sprint(stream, "/slots/", len(held)), chunked))
			held[len(held)-1].chunk("id,name\n")
		}
		testkit.Eventually(t, "the uploads", func() bool { return len(r.uploads.places) == count })
	}
	holdUntil(places - 1)
	r.call("PUT "+stream+"/slots/100", "id,name\n1,a\n").want(200)
	holdUntil(places)
	if r.call("PUT "+stream+"/slots/101", "id,name\n1,a\n").want(429).header.Get("Retry-After") == "" {
		t.Error("429 came without Retry-After")
	}
	for _, u := range held {
		u.chunk("2,b\n")
		u.chunk("")
	}
	for _, u := range held {
		u.reply().want(200)
	}
	r.wantHeld(stream, 101)
	r.call("PUT "+stream+"/slots/101", "id,name\n1,a\n").want(200)
	r.call("POST "+stream+"/commit", "").want(200, "rows.inserted", fmt.Sprint(places+2))
}

func TestShutdownLetsUploadsEndWithinTheGrace(t *testing.T) {
	t.Parallel()
	for grace, status := range map[time.Duration]int{time.Minute: 200, time.Millisecond: 503} {
		r := start(t, setUp{Config: Config{Grace: grace}})
		u := r.begin(r.create(ordersStream)+"/slots/0", chunked)
		u.chunk("id,name\n1,a\n")
		testkit.Eventually(t, "the upload", func() bool { return len(r.uploads.places) == 1 })
		go r.stop()
		testkit.Eventually(t, "the shutdown", r.stopping.Load)
		if status == 200 {
			u.chunk("")
		}
		u.reply().want(status)
		r.stop()
	}
}
