// Package text reads CSV and JSON as people have them, at the speed of the disk, and never misreads a value silently.
//
// The work is done below: blocks decodes files, cuts them at record ends and runs the workers; csv and json parse blocks
// into columns; guess gathers evidence about types and converts values; spelling knows regional numbers and dates.
package text

import (
	"bytes"
	"context"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/csv"
	"github.com/lakeload/lakeload/internal/format/json"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/source"
)

// NewCSV returns the format for delimited text. If the options are not valid, its methods say so.
func NewCSV(options Options, env source.Env) format.Format {
	return newFormat(options, env, csvFormat, nil)
}

// NewJSON returns the format for objects in a row, such as JSON Lines, and for arrays of objects, also inside documents.
// If the options are not valid, its methods say so.
func NewJSON(options Options, env source.Env) format.Format {
	return newFormat(options, env, jsonFormat, nil)
}

type constructor func(Options, settings, source.Env, blocks.Config) format.Format

// newFormat lets resize, if it is not nil, change the sizes of blocks and samples.
func newFormat(options Options, env source.Env, construct constructor, resize func(*blocks.Config)) format.Format {
	s, err := options.parse()
	if err != nil {
		return refusal{err}
	}
	s.rules.Scalar.Row = env.Limits.Row()
	config := blocks.NewConfig(env, s.encoding, s.maxRecordSize)
	if resize != nil {
		resize(&config)
	}
	return construct(options, s, env, config)
}

func csvFormat(_ Options, s settings, env source.Env, config blocks.Config) format.Format {
	s.csv.Private = env.Private
	return csv.New(s.csv, s.rules, config)
}

func jsonFormat(o Options, s settings, env source.Env, config blocks.Config) format.Format {
	records, err := json.ParsePath(o.Records)
	if err != nil {
		return refusal{err}
	}
	options := json.Options{Records: records, Comment: o.Comment, KeepEmptyRows: o.KeepEmptyRows, Upsert: env.Upsert}
	if o.SkipRows != nil {
		options.SkipRows = *o.SkipRows
	}
	return json.New(options, s.rules, config)
}

// refusal is the format for options that are not valid.
type refusal struct{ err error }

func (r refusal) Discover(context.Context, []format.File, source.Request) ([]schema.Input, error) {
	return nil, r.err
}

func (r refusal) Read(context.Context, []format.File, schema.Schema, func(int, *rows.Batch) error) error {
	return r.err
}

// IsBlank reports whether the start of a file is all white space.
func IsBlank(head []byte) bool { return jsonscan.Space(head, 0) == len(head) }

// LooksLikeJSON reports whether a file that starts with head holds JSON objects.
// A CSV header such as "[id],[name]" does not.
func LooksLikeJSON(head []byte) bool {
	text := head[:min(len(head), 4<<10)]
	at := jsonscan.Space(text, 0)
	if jsonscan.Peek(text, at) == 0x1e { // RFC 7464
		at++
	}
	// A comment or a code fence makes a bad row of JSON, whose message says more than one about CSV would.
	for bytes.HasPrefix(text[at:], []byte("//")) || bytes.HasPrefix(text[at:], []byte("```")) {
		at = jsonscan.Space(text, blocks.LineEnd(text, at))
	}
	if json.LinesBefore(text) > 0 {
		return true
	}
	next := jsonscan.Space(text, min(at+1, len(text)))
	switch second := jsonscan.Peek(text, next); jsonscan.Peek(text, at) {
	case '{':
		return second == '"' || second == '}' || second == '\'' || second == 0 || next > at+1
	case '[':
		end := jsonscan.Value(text, next, 0)
		after := jsonscan.Peek(text, jsonscan.Space(text, max(end, 0)))
		return second == '{' || second == '[' || second == ']' || second == 0 || end > 0 && (after == ',' || after == ']' && second == '"')
	default:
		return false
	}
}

// The types for JSON that comes one record at a time, as from a topic. A Guesser observes records and comes to
// a Conclusion, which has the columns and makes a Decoder for each worker.
type (
	Guesser    = json.Guesser
	Conclusion = json.Conclusion
	Decoder    = json.Decoder
)

// NewGuesser returns a guesser for JSON records. Of the options it uses DateFormat, Timezone and Nulls.
func NewGuesser(options Options, request source.Request) (*Guesser, error) {
	s, err := options.parse()
	if err != nil {
		return nil, err
	}
	return json.NewGuesser(s.rules, request), nil
}
