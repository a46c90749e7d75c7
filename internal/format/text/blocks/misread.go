package blocks

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
)

// This file stops a file that is not in the encoding it is read in. It never chooses another one.

// checkStart checks the head of a file that is read as UTF-8, before its layout is judged by it.
func (r *Reader) checkStart() error {
	if !r.mustBeUTF8 {
		return nil
	}
	head := r.unread[:min(len(r.unread), headSize)]
	// UTF-16 can be valid UTF-8, but has a zero in its first line or beside the end of that.
	if first := head[:min(LineEnd(head, 0)+2, len(head))]; !r.marked && bytes.IndexByte(first, 0) >= 0 {
		return fault.New(fault.BadInput, "the text has zero bytes").At(r.Place()).
			WithHint("%s; if they belong to the values, pass --encoding utf-8", format.AdviseUTF16(head))
	}
	if r.checked = r.eof && len(head) == len(r.unread); !r.checked {
		head = head[:bytes.LastIndexAny(head, "\r\n")+1]
	}
	return r.check(&Block{Name: r.Name, Data: head, line: r.line})
}

// check refuses a block's first line that is not UTF-8, if it must be. It runs on any worker.
func (r *Reader) check(b *Block) error {
	if !r.mustBeUTF8 || b.Valid() {
		return nil
	}
	_, at, _ := encoding.UTF8Validator.Transform(make([]byte, len(b.Data)), b.Data, true)
	const before = 20
	start := max(bytes.LastIndexAny(b.Data[:at], "\r\n")+1, at-before)
	for !utf8.RuneStart(b.Data[start]) && start < at {
		start++
	}
	err := fault.New(fault.BadInput, "the text is not UTF-8: %s", scalar.Quote(b.Data[start:LineEnd(b.Data, at)])).At(b.Place(at))
	const damaged = "--encoding utf-8 makes such lines bad rows, which --max-bad-rows skips"
	if r.marked {
		return err.WithHint("the file's byte-order mark says that it is, and overrules another encoding; %s", damaged)
	}
	return err.WithHint("name the file's encoding with --encoding, and load files in other encodings apart: a Windows export from Western Europe or the Americas usually needs "+
		"--encoding windows-1252, and others windows-1250, windows-1251, shift_jis and so on; if it is damaged UTF-8, %s", damaged)
}

var errMixed = errors.New("the file starts in the encoding UTF-16 or UTF-32, but ends in one with single bytes")

// wideReader fails at the end of UTF-16 or UTF-32 to which a line of ASCII was added, which would decode as Chinese.
type wideReader struct {
	io.Reader
	last []byte
}

func (w *wideReader) Read(p []byte) (int, error) {
	const keep = 5
	n, err := w.Reader.Read(p)
	w.last = append(w.last, p[max(n-keep, 0):n]...)
	w.last = w.last[max(len(w.last)-keep, 0):]
	line, ends := bytes.CutSuffix(w.last, []byte("\n"))
	isWide := func(b byte) bool { return b < ' ' && b != '\t' && b != '\r' || b >= utf8.RuneSelf }
	if err == io.EOF && ends && len(w.last) == keep && !slices.ContainsFunc(line, isWide) {
		err = errMixed
	}
	return n, err
}

// checkDecoded refuses what a wrong width or byte order leaves: one long name, without even a separator or a line end.
func (r *Reader) checkDecoded(given Encoding) error {
	if given.mark == "" || len(r.unread) == 0 || slices.ContainsFunc(r.unread, func(b byte) bool { return b < utf8.RuneSelf }) {
		return nil
	}
	return fault.New(fault.BadInput, "the file is not in %s", given.name).At(r.Place()).
		WithHint("load it without --encoding, or with the other byte order")
}
