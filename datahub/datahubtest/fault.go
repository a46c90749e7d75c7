package datahubtest

import "time"

// Request is what an interceptor learns of a request.
type Request struct {
	Method string
	// Path is, for example, "/projects/shop/topics/orders/shards/0".
	Path string
	// Action is in lower case: "pub" writes records and "sub" reads them. Others are "cursor", "commit" and "heartbeat".
	// It is empty for a call that has none.
	Action string
}

// Fault is what goes wrong with a request. The zero value is nothing.
type Fault struct {
	// Delay holds the request back.
	Delay time.Duration
	// Code refuses the request with one of the service's error codes, such as "LimitExceeded".
	Code string
	// Records limits Code to these positions in a write to a topic, whose other records are stored.
	Records []int
	// LoseResponse applies the request and then cuts the connection.
	LoseResponse bool
	// Damage applies the request and flips a bit of its response, if that is a success.
	Damage bool
}

// Intercept has a function choose the fault for each request from now on, or none if it is nil. It is called
// concurrently, after the signature is checked, and may block.
func (s *Server) Intercept(choose func(Request) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = choose
}
