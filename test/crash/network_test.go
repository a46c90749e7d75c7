//go:build linux

package crash

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"

	"github.com/lakeload/lakeload/internal/testkit/proxy"
)

// A process that is dead is denied, and not just cut off, or it would spend seconds on trying again.

// role is what a server is to its clients, and its name in a point.
type role string

const (
	targetRole  role = "PostgreSQL"
	storeRole   role = "the state store"
	catalogRole role = "the catalog"
	storageRole role = "S3"
)

// weighWrite weighs the points around a request that takes effect by itself. A quick run visits both of a catalog's,
// between which lies the commit.
func (r role) weighWrite() (before, after weight) {
	if r == catalogRole {
		return durable, durable
	}
	return idle, durable
}

var (
	writingSQL = regexp.MustCompile(`(?i)\b(insert|update|delete|merge|copy|create|alter|lock)\b`)
	commitSQL  = regexp.MustCompile(`(?i)commit\x00$`)
)

// statements makes a call of each statement that a process runs on PostgreSQL. For a target, which also gets the rows
// of a COPY, it makes one of whatever is sent at once.
func (p *process) statements(to role) proxy.Rule {
	wrote := false
	return func(sent []byte) proxy.Action {
		// The simple protocol's Query, or the extended one's Execute of all rows. Without these, a statement is only described.
		runs := sent[0] == 'Q' || bytes.Contains(sent, []byte("E\x00\x00\x00\x09"))
		name, before, after := fmt.Sprintf("%s gets %.60q", to, textOf(sent)), idle, idle
		switch writes := runs && writingSQL.Match(sent); {
		case wrote && commitSQL.Match(sent):
			after, wrote = durable, false
		case writes && to == catalogRole:
			before, after = to.weighWrite()
		case writes:
			after, wrote = changed, true
		}
		switch {
		case p.isDead():
			return proxy.Deny
		case !runs && to != targetRole:
		case !p.pass("before", name, before):
			return proxy.CutBefore
		case !p.pass("after", name, after):
			return proxy.CutAfter
		}
		return proxy.Pass
	}
}

// textOf takes the head off a Query, or off the Parse of a statement that has no name.
func textOf(sent []byte) []byte {
	const head = 5
	if len(sent) > head && (sent[0] == 'Q' || sent[0] == 'P') {
		return bytes.TrimLeft(sent[head:], "\x00")
	}
	return sent
}

// linkHTTP returns the address for clients.
func (s *site) linkHTTP(address string, as role) string {
	network := proxy.NewHTTP(s.t, address, nil)
	s.links = append(s.links, func(p *process) func() {
		network.SetPlan(p.requests(as))
		return network.Settle
	})
	return network.URL
}

// requests makes a call of each HTTP request.
func (p *process) requests(to role) proxy.Plan {
	return func(request *http.Request) proxy.Fault {
		name, before, after := fmt.Sprintf("%s gets %s %s", to, request.Method, request.RequestURI), idle, idle
		if request.Method != http.MethodGet && request.Method != http.MethodHead {
			before, after = to.weighWrite()
		}
		switch {
		case p.isDead():
			return proxy.Forbid
		case !p.pass("before", name, before):
			return proxy.DropRequest
		case !p.pass("after", name, after):
			return proxy.DropReply
		}
		return proxy.None
	}
}
