// Package versioned is the JSON of the records that Lakeload stores: in the state store, in tables and in the ledger.
//
// A record is an object with the key format_version. A later release may add keys that an earlier one can ignore.
// For any other change, also to a nested value, it raises the version of the records that have the change.
package versioned

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/lakeload/lakeload/internal/fault"
)

// Version is the newest format that this release reads.
const Version = 2

const opening = `{"format_version":`

// Raised is a record that may hold what a release of version 1 would misread. Any other record has version 1.
type Raised interface {
	// FormatVersion returns the oldest version that reads this value rightly.
	FormatVersion() int
}

// Marshal encodes a struct as a record.
func Marshal(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	keys, isObject := bytes.CutPrefix(encoded, []byte("{"))
	if !isObject {
		return nil, fault.New(fault.Internal, "a %T is not stored as an object", value)
	}
	version := 1
	if raised, ok := value.(Raised); ok {
		version = raised.FormatVersion()
	}
	record := strconv.AppendInt(append(make([]byte, 0, len(opening)+1+len(encoded)), opening...), int64(version), 10)
	if len(keys) > len("}") {
		record = append(record, ',')
	}
	return append(record, keys...), nil
}

// Unmarshal decodes a record, which errors call what. The version is read first, since it decides what the rest means.
func Unmarshal(record []byte, into any, what string) error {
	var head struct {
		Version int `json:"format_version"`
	}
	var err error
	// A stream may have 100,000 records of files, which this spares a second parse.
	if !bytes.HasPrefix(record, []byte(opening+"1,")) {
		err = json.Unmarshal(record, &head)
	}
	if head.Version > Version {
		return Newer(what)
	}
	if err == nil {
		err = json.Unmarshal(record, into)
	}
	if err != nil && !errors.Is(err, ErrNewer) {
		return fault.New(fault.Internal, "%s is damaged: %w", what, err)
	}
	return err
}

// ErrNewer is the cause of every refusal of a newer format.
var ErrNewer = errors.New("written by a newer release of Lakeload")

// Newer refuses something that is stored in a newer format.
func Newer(what string) *fault.Error {
	return fault.New(fault.Unsupported, "%s was %w", what, ErrNewer).WithHint("upgrade Lakeload")
}
