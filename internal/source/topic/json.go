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
func (s *Source) jsonFormat(_ context.Context, request source.Request, scan Scan) (Layout, error) {
	conclusion, err := s.guessJSON(request, func(observe func(*Message, []byte) error) error {
		return scan(func(message *Message) error { return observe(message, s.skipSchemaID(message.Value)) })
	})
	if err != nil {
		return Layout{}, err
	}
	return Layout{Inputs: conclusion.Inputs(), NewDecoder: func(to schema.Merged) Decoder {
		decoder := conclusion.NewDecoder(to.Columns)
		decoder.MarkOmitted = s.env.Upsert
		return func(_ context.Context, batch *rows.Batch, message *Message) (rows.Mark, error) {
			content, bad := s.skipSchemaID(message.Value), len(batch.Bad)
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

// skipSchemaID returns the JSON in data, which with a registry may start with the id of a schema.
func (s *Source) skipSchemaID(data []byte) []byte {
	if s.registry != nil && isFramed(data) {
		return data[frameSize:]
	}
	return data
}

// guessJSON guesses the columns of the records that show passes to observe.
func (s *Source) guessJSON(request source.Request, show func(observe func(from *Message, record []byte) error) error) (*text.Conclusion, error) {
	guesser, err := text.NewGuesser(s.options.Text, request)
	if err != nil {
		return nil, err
	}
	guesser.Within(s.env.Limits.Row())
	err = show(func(from *Message, record []byte) error {
		if from.first {
			guesser.EndRun()
		}
		return guesser.Observe(record)
	})
	if err != nil {
		return nil, err
	}
	conclusion, err := guesser.Conclude(request.Whole)
	if err != nil {
		return nil, err
	}
	// The writer refuses input that lacks such a column. Scan all messages before concluding that it is missing.
	mustHave := func(field schema.Field) bool {
		return conclusion.Lacks(field, s.env.Upsert) && !strings.HasPrefix(field.Name, metaPrefix)
	}
	if !request.Whole && (!conclusion.Sure() || slices.ContainsFunc(request.Expected(), mustHave)) {
		return nil, source.ErrGuessWrong
	}
	for _, note := range conclusion.Notes() {
		s.env.Note(note)
	}
	return conclusion, nil
}
