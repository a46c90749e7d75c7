package service

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestAHundredUploadsStayWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const uploads, rows, limit = 100, 40_000, 128 << 20
	var body strings.Builder
	body.WriteString("id,name\n")
	for id := range rows {
		fmt.Fprintf(&body, "%d,the name of an order that has the number %d\n", id, id*7919)
	}
	s := serve(t, t.TempDir(), "serve", "--memory", strconv.Itoa(limit))
	stream := "/v1/streams/" + s.call("POST", "/v1/streams", `{"table": "shop.orders", "schema": "id long, name string"}`).StreamID
	var group errgroup.Group
	for slot := range uploads {
		group.Go(func() error {
			for {
				switch status, text, err := s.try("PUT", fmt.Sprint(stream, "/slots/", slot), strings.NewReader(body.String())); status {
				case 200:
					return nil
				case 429:
					time.Sleep(time.Second)
				default:
					return fmt.Errorf("slot %d: %d %s %w", slot, status, text, err)
				}
			}
		})
	}
	testkit.Check(t, group.Wait())
	if got := s.call("POST", stream+"/commit", "").Rows.Inserted; got != uploads*rows {
		t.Errorf("%d rows were inserted", got)
	}
	status := testkit.ReadFile(t, fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	testkit.Check(t, err)
	if t.Logf("%d MiB at most, for %d MiB of uploads", peak>>10, uploads*body.Len()>>20); peak<<10 > limit {
		t.Errorf("that is above the limit of %d MiB", limit>>20)
	}
}
