package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func (r *rig) wantHeld(stream string, slot int) {
	r.t.Helper()
	message := r.call("POST "+stream+"/commit", "").want(409, "error.code", "slot_unfinished").get("error.message")
	if !strings.Contains(message, fmt.Sprintf("slot %d was", slot)) {
		r.t.Fatalf("the refusal does not name slot %d: %s", slot, message)
	}
}

func TestAnUploadHoldsItsSlotFromItsFirstByte(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{Config: Config{MaxUploadSize: 1 << 20}})
	arriving := func(sent string) func(string) {
		return func(stream string) {
			u := r.begin(stream+"/slots/1", "Content-Length: 1000000")
			u.send(sent)
			testkit.Eventually(t, "the slot", func() bool { return r.call("GET "+stream, "").get("slots.length") == "2" })
			r.wantHeld(stream, 1)
			testkit.Check(t, u.CloseWrite())
			u.reply().want(400)
		}
	}
	refused := func(status int, query, body string, headers ...string) func(string) {
		return func(stream string) { r.call("PUT "+stream+"/slots/1"+query, body, headers...).want(status) }
	}
	for _, fail := range []func(stream string){
		arriving(""), arriving("id,name\n" + orders(0, 1000)), arriving("PAR1\x00\x00"),
		refused(422, "", "id,other\n1,a\n"), refused(400, "", "%PDF-1.7"), refused(400, "?no_such_option=1", "id\n1\n"),
		refused(415, "", "id\n1\n", "Content-Encoding", "br"), refused(413, "", strings.Repeat("x", 1<<20+1)),
	} {
		stream := r.create(`{"table": "shop.orders", "schema": "id long, name string", "mode": "overwrite"}`)
		r.call("PUT "+stream+"/slots/0", "id,name\n1,a\n").want(200)
		fail(stream)
		r.wantHeld(stream, 1)
		r.call("PUT "+stream+"/slots/1", "id,name\n2,b\n").want(200)
		r.call("POST "+stream+"/commit", "").want(200)
		r.wantRows("shop.orders", "1,a", "2,b")
	}
}

func TestAnUploadThatEndsLateDoesNotReplaceALaterOne(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	stream := r.create(ordersStream)
	early := r.begin(stream+"/slots/0?replace=true", chunked)
	early.chunk("id,name\n1,old\n")
	testkit.Eventually(t, "the upload", func() bool { return len(r.uploads.places) == 1 })
	r.call("PUT "+stream+"/slots/0", "id,name\n1,new\n").want(200)
	early.chunk("")
	early.reply().want(409, "error.code", "fenced")
	r.call("POST "+stream+"/commit", "").want(200)
	r.wantRows("shop.orders", "1,new")
}

func TestALabelWithAnotherFingerprintIsAConflict(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	options := func(fingerprint string) string {
		return `{"table": "shop.orders", "schema": "id long", "label": "day", "fingerprint": "` + fingerprint + `"}`
	}
	stream := r.create(options("a"))
	if again := r.create(options("a")); again != stream {
		t.Errorf("the same fingerprint gave %s, and then %s", stream, again)
	}
	r.call("POST /v1/streams", options("b")).want(409, "error.code", "label_conflict")
	r.call("POST /v1/streams", options("")).want(400, "error.option", "fingerprint")
	r.call("POST /v1/streams", `{"table": "shop.orders", "schema": "id long", "label": "day"}`).want(409, "error.code", "label_conflict")
	r.call("POST "+stream+"/cancel", "").want(200)
	r.create(options("b"))
}
