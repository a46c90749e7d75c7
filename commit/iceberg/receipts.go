package iceberg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

const (
	// keepReceiptsProperty says of how many commits a table keeps receipts. It keeps twice as many labelled ones.
	keepReceiptsProperty = "lakeload.keep-receipts"
	defaultKeepReceipts  = 1000
	// pageSpan is how many sequence numbers share a property, so that a commit sends little and a value stays short.
	pageSpan = 25
	// blank stands for an empty field of a receipt.
	blank = "-"
)

// receipt is the line that a stream's commit leaves in the table's properties.
//
// A token goes once the state store has the outcome, and a snapshot expires. The store may then be restored from a
// backup that knows neither, or the catalog from one that lacks the commit. Receipts depend on neither.
type receipt struct {
	sequence, snapshotID int64
	stream               string
	// origin is the stream that staged the files, which is the same for all its retries.
	origin string
	// label is a digest.
	label string
	// details are the rest of the result, which is seldom read.
	details string
}

const detailsFormat = "%d,%d,%d,%d,%d,%d,%d,%1s"

func newReceipt(summary map[string]string, result commit.Result) receipt {
	id, _ := strconv.ParseInt(result.SnapshotID, 10, 64)
	c, rewritten := result.Counts, strconv.FormatBool(result.Rewritten)[:1]
	return receipt{
		sequence: result.Sequence, snapshotID: id, stream: summary[summaryStream], origin: originOf(summary), label: labelDigest(summary[summaryLabel]),
		details: fmt.Sprintf(detailsFormat, result.Since, c.Inserted, c.Updated, c.Deletes, c.Superseded, c.Deleted, result.Files, rewritten),
	}
}

func originOf(summary map[string]string) string {
	return cmp.Or(summary[summaryOrigin], summary[summaryStream])
}

func labelDigest(label string) string {
	if label == "" {
		return blank
	}
	sum := sha256.Sum256([]byte(label))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

func (r *receipt) result(t *table) (*commit.Result, error) {
	result := &commit.Result{TableUUID: t.UUID, SnapshotID: formatID(r.snapshotID), Sequence: r.sequence}
	c, rewritten := &result.Counts, ""
	if _, err := fmt.Sscanf(r.details, detailsFormat, &result.Since, &c.Inserted, &c.Updated, &c.Deletes, &c.Superseded, &c.Deleted, &result.Files, &rewritten); err != nil {
		return nil, t.damagedReceipts(r.page())
	}
	result.Rewritten = rewritten == "t"
	return result, nil
}

func (r *receipt) page() string { return receiptsPrefix + formatID(r.sequence/pageSpan*pageSpan) }

func (r *receipt) line() string {
	origin := r.origin
	if origin == r.stream {
		origin = blank
	}
	return strings.Join([]string{formatID(r.sequence), formatID(r.snapshotID), r.stream, origin, r.label, r.details}, " ") + ";"
}

func (t *table) damagedReceipts(property string) error {
	return fault.New(fault.Unsupported, "the property %s is damaged", property).At(t.place()).
		WithHint("restore the table's lakeload.* properties from an earlier metadata file")
}

// receipts returns, oldest first, the receipts on the pages that hold some text.
func (t *table) receipts(text string) (found []receipt, _ error) {
	for property, page := range t.Properties {
		if !strings.HasPrefix(property, receiptsPrefix) || !strings.Contains(page, text) {
			continue
		}
		for line := range strings.SplitSeq(strings.TrimSuffix(page, ";"), ";") {
			fields := strings.Split(line, " ")
			if len(fields) < 6 {
				return nil, t.damagedReceipts(property)
			}
			sequence, badSequence := strconv.ParseInt(fields[0], 10, 64)
			id, badID := strconv.ParseInt(fields[1], 10, 64)
			if errors.Join(badSequence, badID) != nil {
				return nil, t.damagedReceipts(property)
			}
			if fields[3] == blank {
				fields[3] = fields[2]
			}
			found = append(found, receipt{sequence, id, fields[2], fields[3], fields[4], fields[5]})
		}
	}
	slices.SortFunc(found, bySequence)
	return found, nil
}

func bySequence(a, b receipt) int { return cmp.Compare(a.sequence, b.sequence) }

// horizon says for which commits a missing receipt proves nothing.
type horizon struct {
	// Began is the sequence number of the first commit that wrote a receipt.
	Began int64 `json:"began"`
	// Sequence and Origin are the greatest among the receipts that were dropped. Ids sort by age.
	Sequence int64  `json:"sequence,omitempty"`
	Origin   string `json:"origin,omitempty"`
	// Open are origins up to Origin of which no receipt was dropped: streams that stayed open while others came and went.
	Open []string `json:"open,omitempty"`
}

func (t *table) horizon() (h horizon, err error) {
	if text, found := t.Properties[horizonProperty]; found {
		if err = versioned.Unmarshal([]byte(text), &h, "the property "+horizonProperty); err != nil {
			err = fault.From(err).At(t.place())
		}
	}
	return h, err
}

// hides reports whether a receipt of this origin may have been dropped.
func (h *horizon) hides(origin string) bool {
	return origin <= h.Origin && !slices.Contains(h.Open, origin)
}

// receiptLog is all of a table's receipts, on their way into a commit.
type receiptLog struct {
	table    *table
	horizon  horizon
	receipts []receipt
	// changed are the pages to write again.
	changed map[string]bool
}

// receiptLog also makes receipts for the snapshots of an earlier release, which wrote none.
func (t *table) receiptLog() (r *receiptLog, err error) {
	r = &receiptLog{table: t, changed: map[string]bool{}}
	if r.horizon, err = t.horizon(); err != nil {
		return nil, err
	}
	if r.receipts, err = t.receipts(""); err != nil {
		return nil, err
	}
	last := r.last()
	for _, snapshot := range t.Snapshots {
		var result commit.Result
		if text, ours := snapshot.Summary[summaryResult]; ours && snapshot.Sequence > last && versioned.Unmarshal([]byte(text), &result, "a result") == nil {
			r.add(newReceipt(snapshot.Summary, result))
		}
	}
	slices.SortFunc(r.receipts, bySequence)
	return r, nil
}

func (r *receiptLog) last() int64 {
	if len(r.receipts) == 0 {
		return r.horizon.Sequence
	}
	return r.receipts[len(r.receipts)-1].sequence
}

func (r *receiptLog) add(added receipt) {
	r.receipts, r.changed[added.page()] = append(r.receipts, added), true
}

// trim drops old receipts, some at a time since it must ask the store which streams are open.
//
// A wrong answer from the store does no harm. A stream is noted as open only if the old horizon did not hide it
// and none of its receipts is being dropped.
func (r *receiptLog) trim(ctx context.Context, job *commit.Job) {
	keep := int(max(r.table.Number(keepReceiptsProperty, defaultKeepReceipts), 1))
	next, labelled := r.horizon, 0
	var kept []receipt
	dropped := map[string]string{}
	for age, i := 0, len(r.receipts)-1; i >= 0; age, i = age+1, i-1 {
		one := r.receipts[i]
		if one.label != blank {
			labelled++
		}
		if age < keep || one.label != blank && labelled <= 2*keep {
			kept = append(kept, one)
		} else {
			dropped[one.origin] = one.page()
			next.Sequence, next.Origin = max(next.Sequence, one.sequence), max(next.Origin, one.origin)
		}
	}
	if len(dropped) <= keep/20 || job.Open == nil {
		return
	}
	open, err := job.Open(ctx)
	if err != nil {
		return // They stay for the next commit, which does no harm.
	}
	next.Open = slices.DeleteFunc(open, func(origin string) bool {
		return origin > next.Origin || r.horizon.hides(origin) || dropped[origin] != ""
	})
	for _, page := range dropped {
		r.changed[page] = true
	}
	slices.Reverse(kept)
	r.horizon, r.receipts = next, kept
}

// changes adds to the properties that a commit sets, and returns those that it removes.
func (r *receiptLog) changes(set map[string]string) (unset []string) {
	pages := map[string]string{}
	for _, one := range r.receipts {
		if page := one.page(); r.changed[page] {
			pages[page] += one.line()
		}
	}
	maps.Copy(set, pages)
	for _, page := range slices.Sorted(maps.Keys(r.changed)) {
		if _, stored := r.table.Properties[page]; stored && pages[page] == "" {
			unset = append(unset, page)
		}
	}
	return unset
}

// addReceipt gives a stream's commit its receipt, and completes its result. The summary must name the stream already.
func (d *draft) addReceipt(ctx context.Context, job *commit.Job, result *commit.Result) error {
	if origin := job.Spec.Origin(); origin != job.StreamID {
		d.snapshot.Summary[summaryOrigin] = origin
	}
	r, err := d.table.receiptLog()
	if err != nil {
		return err
	}
	revived, err := d.table.noteMoves(r.receipts, d.set)
	if err != nil {
		return err
	}
	r.horizon.Began = cmp.Or(r.horizon.Began, result.Sequence)
	result.Since = max(r.last()+1, r.horizon.Began)
	r.add(newReceipt(d.snapshot.Summary, *result))
	r.trim(ctx, job)
	d.unset = slices.Concat(d.unset, revived, r.changes(d.set))
	text, err := versioned.Marshal(r.horizon)
	if string(text) != d.table.Properties[horizonProperty] {
		d.set[horizonProperty] = string(text)
	}
	return err
}
