package writer

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// Reject is a bad row that was skipped.
type Reject struct {
	Location string `json:"location"`
	// Column is the dotted path of the value at fault, or empty if the row as a whole is.
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Text is the row as it was in the input, or as JSON if the input is not text.
	Text string `json:"text"`
	// Shaped says that Text has the row's stored columns as JSON, since the input has values that may not be kept.
	// A row of such an input that could not be parsed has no Text.
	Shaped bool `json:"shaped,omitempty"`
	// Bytes repeats a Text that is not UTF-8, which a JSON string cannot hold.
	Bytes []byte `json:"text_base64,omitempty"`
	// Hint is the way to load the row, if there is one.
	Hint string `json:"-"`
}

// Fault returns the row's place, reason and hint as an error.
func (r Reject) Fault() *fault.Error {
	if r.Column != "" {
		r.Location += fmt.Sprintf(", column %q", r.Column)
	}
	return fault.New(fault.BadRow, "%s", r.Reason).At(r.Location).WithHint("%s", r.Hint)
}

// rejects counts a slot's bad rows and streams the tolerated ones to an object.
type rejects struct {
	lifetime context.Context
	config   SlotConfig
	location string
	count    int64
	first    Reject

	upload  staging.Upload
	cancel  context.CancelFunc
	buffer  *bufio.Writer
	encoder *json.Encoder
}

// add skips a row of a batch that follows so many earlier rows, or refuses it if it is one too many.
func (r *rejects) add(ctx context.Context, batch *rows.Batch, bad rows.BadRow, earlier int64) error {
	reject := Reject{Location: placeOf(batch, bad.Row), Column: bad.Column, Reason: bad.Reason, Hint: bad.Hint}
	if reject.Location == "" {
		reject.Location = fmt.Sprintf("slot %d, row %d", r.config.Slot, earlier+int64(bad.Row)+1)
	}
	if r.count++; r.config.BadRows.Add(1) > r.config.MaxBadRows {
		return r.refuse(reject.Location, bad)
	}
	if r.count == 1 {
		r.first = reject
	}
	if reject.Text = string(r.text(batch, bad.Row)); !utf8.ValidString(reject.Text) {
		reject.Bytes = []byte(reject.Text)
	}
	reject.Shaped = batch.Shaped && reject.Text != ""
	if err := r.open(); err != nil {
		return err
	}
	if r.config.OnBadRow != nil {
		r.config.OnBadRow(reject)
	}
	defer context.AfterFunc(ctx, r.cancel)()
	return r.encoder.Encode(reject)
}

func (r *rejects) refuse(location string, bad rows.BadRow) error {
	reason, hint := bad.Reason, "skip bad rows with --max-bad-rows"
	if r.config.MaxBadRows > 0 {
		reason += fmt.Sprintf(" (one bad row more than the %d allowed)", r.config.MaxBadRows)
		hint = "raise --max-bad-rows"
	}
	err := Reject{Location: location, Column: bad.Column, Reason: reason}.Fault()
	if spec := r.config.Spec; bad.Reason == nullInRequired && bad.Hint == "" && !spec.Create {
		return err.WithHint("mend the row, or %s; if NULL is right, allow it with: %s", hint, schema.OptionalCommand(spec.Table.Name, bad.Column))
	}
	if strings.Contains(bad.Hint, "--") {
		return err.WithHint("%s", bad.Hint) // A flag would load the row as it is, so to skip it would lose a valid one.
	}
	return err.WithHint("%s, or %s", cmp.Or(bad.Hint, "mend the row"), hint)
}

func (r *rejects) text(batch *rows.Batch, row int) []byte {
	if batch.Origin != nil {
		if text := batch.Origin.Text(row); text != nil && batch.Shaped {
			return nil
		} else if text != nil {
			return text
		}
	}
	text := []byte{'{'}
	for i, column := range batch.Columns {
		if column == nil {
			continue
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		name, _ := json.Marshal(r.config.Spec.Schema[i].Name) // a string always marshals
		text = scalar.AppendJSON(append(append(text, name...), ':'), column, row)
	}
	return append(text, '}')
}

// open starts the upload, which outlives the call that found the first bad row.
func (r *rejects) open() (err error) {
	if r.upload != nil {
		return nil
	}
	lasting, cancel := context.WithCancel(r.lifetime)
	r.cancel = cancel
	upload, err := r.config.Storage.Create(lasting, r.location)
	if err != nil {
		return err
	}
	r.upload, r.buffer = upload, bufio.NewWriterSize(upload, 64<<10)
	r.encoder = json.NewEncoder(r.buffer)
	r.encoder.SetEscapeHTML(false)
	return nil
}

func (r *rejects) finish(ctx context.Context) (location string, err error) {
	if r.upload == nil {
		return "", nil
	}
	defer r.cancel()
	defer context.AfterFunc(ctx, r.cancel)()
	if err := r.buffer.Flush(); err != nil {
		return "", err
	}
	return r.location, r.upload.Commit()
}

func (r *rejects) abort() {
	r.config.BadRows.Add(-r.count)
	r.count = 0
	if r.upload != nil {
		r.upload.Abort()
	}
	if r.cancel != nil {
		r.cancel()
	}
}
