package topic

import (
	"context"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source"
)

// jsonFormat reads messages that are one JSON object each.
type jsonFormat struct {
	options text.Options
	env     source.Env
	// framed says that a message may start with a schema id, which is skipped.
	framed bool
}

func (s *Source) jsonFormat() jsonFormat {
	return jsonFormat{options: s.options.Text, env: s.env, framed: s.registry != nil}
}

func (f jsonFormat) content(message *Message) []byte {
	if f.framed && isFramed(message.Value) {
		return message.Value[frameSize:]
	}
	return message.Value
}

func (f jsonFormat) Discover(_ context.Context, request source.Request, scan Scan) (Layout, error) {
	conclusion, err := f.conclude(request, func(observe func([]byte) error) error {
		return scan(func(message *Message) error { return observe(f.content(message)) })
	})
	if err != nil {
		return Layout{}, err
	}
	return Layout{Inputs: conclusion.Inputs(), NewDecoder: func(to schema.Merged) Decoder {
		decoder := conclusion.NewDecoder(to.Columns)
		return func(_ context.Context, batch *rows.Batch, message *Message) (rows.Mark, error) {
			content, bad := f.content(message), len(batch.Bad)
			if isFramed(content) {
				batch.Reject("", "the message is not JSON, and starts as those of a schema registry do", "name the registry with --registry URL")
				return rows.Put, nil
			}
			err := decoder.Append(batch, content)
			if len(batch.Bad) > bad && batch.Bad[bad].Column == "" {
				// The decoder's hints about a whole record are meant for files.
				batch.Bad[bad].Hint = ""
			}
			return rows.Put, err
		}
	}}, nil
}

// conclude guesses the columns of the records that show passes to observe.
func (f jsonFormat) conclude(request source.Request, show func(observe func([]byte) error) error) (*text.Conclusion, error) {
	guesser, err := text.NewGuesser(f.options, request)
	if err != nil {
		return nil, err
	}
	guesser.Within(f.env.Limits.Row())
	if err := show(guesser.Observe); err != nil {
		return nil, err
	}
	conclusion, err := guesser.Conclude(request.Whole)
	if err != nil {
		return nil, err
	}
	// The writer refuses input that lacks such a column. Scan all messages before concluding that it is missing.
	mustHave := func(field schema.Field) bool {
		return (field.Required || f.env.Upsert) && !conclusion.Has(field.Name) && !strings.HasPrefix(field.Name, metaPrefix)
	}
	if !request.Whole && (!conclusion.Sure() || slices.ContainsFunc(request.Expected(), mustHave)) {
		return nil, source.ErrGuessWrong
	}
	for _, note := range conclusion.Notes() {
		f.env.Note(note)
	}
	return conclusion, nil
}
