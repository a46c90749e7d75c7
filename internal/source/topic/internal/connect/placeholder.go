package connect

import (
	"bytes"
	"regexp"
	"sync"
)

// The forms of Debezium's default placeholder, which stands for a large value that an update did not change and that
// the database therefore did not send.
const (
	placeholder = "__debezium_unavailable_value"
	// inBytes is the placeholder in base64, inNumbers its bytes as an array of integers, and inUUID the UUID made from its MD5.
	inBytes   = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
	inNumbers = "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]"
	inUUID    = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

// IsUnavailable reports whether a column's JSON value is the placeholder, in the form for any type of column.
func IsUnavailable(value []byte) bool {
	if len(value) < len(placeholder) || len(value) > 4*len(inNumbers) {
		return false
	}
	if value[0] != '"' {
		value = bytes.Join(bytes.Fields(value), nil)
	}
	switch string(value) {
	case `"` + placeholder + `"`, `["` + placeholder + `"]`, `"` + inBytes + `"`, `["` + inBytes + `"]`, inNumbers, `["` + inUUID + `"]`,
		`{"` + placeholder + `":"` + placeholder + `"}`, `"{\"` + placeholder + `\":\"` + placeholder + `\"}"`:
		return true
	default:
		return false
	}
}

var blank = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(false|""|\[\s*\]|\{\s*\}|"?(0[-0.:]*|1970-01-01(T0[0.:]*)?)Z?"?)$`)
})

// IsBlank reports whether a plain JSON value is the zero of its type. Debezium puts one in an event's "before" for a
// column that cannot be NULL and that the database did not send.
func IsBlank(value []byte) bool { return blank().Match(value) }
