package proxy

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Action is what happens to some bytes that a client sends.
type Action int

// The actions.
const (
	Pass      Action = iota
	Slow             // the bytes wait a little
	CutBefore        // the connection closes, and the server does not get the bytes
	CutAfter         // the server gets the bytes, and the connection closes in place of its answer
	Deny             // as CutBefore, after an error of PostgreSQL's that no client tries again
	Hang             // the connection stays open at both ends, and nothing passes any more
)

// denial is an ErrorResponse: its type, its length, and the severity, SQLSTATE and message.
const denial = "E\x00\x00\x00\x1b" + "SFATAL\x00C28000\x00Mdenied\x00\x00"

// Rule chooses the action for the bytes of one read from a client. Its calls never overlap.
type Rule func(sent []byte) Action

// At acts once, the nth time (from 1) that a client sends a text, such as "commit", in any case.
func At(text string, nth int, action Action) Rule {
	return func(sent []byte) Action {
		if bytes.Contains(bytes.ToLower(sent), bytes.ToLower([]byte(text))) {
			if nth--; nth == 0 {
				return action
			}
		}
		return Pass
	}
}

// HangFrom hangs every connection, old or new, from the time that another rule first acts.
func HangFrom(first Rule) Rule {
	hung := false
	return func(sent []byte) Action {
		if hung = hung || first(sent) != Pass; hung {
			return Hang
		}
		return Pass
	}
}

// TCP is a proxy for a protocol such as PostgreSQL's.
type TCP struct {
	// URL is the server's URL with the proxy's host and port.
	URL string
	// Faults counts the actions other than Pass.
	Faults atomic.Int64

	ruling sync.Mutex
	rule   Rule
}

// NewTCP runs a proxy until the test ends. A nil rule passes everything.
func NewTCP(t testing.TB, serverURL string, rule Rule) *TCP {
	t.Helper()
	address, err := url.Parse(serverURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	host := address.Host
	address.Host = listener.Addr().String()
	p := &TCP{URL: address.String(), rule: rule}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() { p.serve(ctx, client, host) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		cancel()
		running.Wait()
	})
	return p
}

// SetRule replaces the rule.
func (p *TCP) SetRule(rule Rule) {
	p.ruling.Lock()
	defer p.ruling.Unlock()
	p.rule = rule
}

func (p *TCP) choose(sent []byte) (action Action) {
	p.ruling.Lock()
	defer p.ruling.Unlock()
	if p.rule != nil {
		action = p.rule(sent)
	}
	if action != Pass {
		p.Faults.Add(1)
	}
	return action
}

func (p *TCP) serve(ctx context.Context, client net.Conn, host string) {
	server, err := net.Dial("tcp", host)
	if err != nil {
		client.Close()
		return
	}
	cut := func() { client.Close(); server.Close() }
	defer context.AfterFunc(ctx, cut)()
	var muted, hung atomic.Bool
	end := func() {
		if hung.Load() {
			<-ctx.Done()
		}
		cut()
	}
	var replies sync.WaitGroup
	replies.Go(func() {
		pipe(client, server, func([]byte) bool { return !muted.Load() && !hung.Load() })
		end()
	})
	pipe(server, client, func(sent []byte) bool {
		action := p.choose(sent)
		switch action {
		case Slow:
			time.Sleep(pause)
		case CutAfter:
			muted.Store(true)
		case Hang:
			hung.Store(true)
		case Deny:
			_, _ = client.Write([]byte(denial)) // The client may have left.
		}
		return action != CutBefore && action != Deny && action != Hang
	})
	end()
	replies.Wait()
}

// pipe copies until either side fails or allow says no.
func pipe(to, from net.Conn, allow func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !allow(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
