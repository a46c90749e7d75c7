package blocks

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/segmentio/asm/ascii"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"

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
	return err.WithHint("name the file's encoding with --encoding: a Windows export from Western Europe or the Americas usually needs "+
		"--encoding windows-1252, and others windows-1250, windows-1251, shift_jis and so on; if it is damaged UTF-8, %s", damaged)
}

// checkDecoded refuses what a wrong width or byte order leaves: one long name, without even a separator or a line end.
func (r *Reader) checkDecoded(given Encoding) error {
	if given.mark == "" || len(r.unread) == 0 || slices.ContainsFunc(r.unread, func(b byte) bool { return b < utf8.RuneSelf }) {
		return nil
	}
	return fault.New(fault.BadInput, "the file is not in %s", given.name).At(r.Place()).
		WithHint("load it without --encoding, or with the other byte order")
}

// utf8Guard passes bytes on as they are, and fails at the end of a file that is UTF-8 throughout. An encoding of single
// bytes reads any file without a fault, so one that is given for a whole folder would garble such a file unseen.
type utf8Guard struct {
	transform.NopResetter
	file, encoding string
	chars          *charmap.Charmap

	invalid bool
	last    rune
	// sure says that it is no accident, as it is with the "É®" of NESCAFÉ®: read as UTF-8, the file has a character that
	// the encoding has too, or two different ones.
	sure bool
}

func (g *utf8Guard) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if g.invalid || !atEOF && ascii.Valid(src) {
		return transform.Nop.Transform(dst, src, atEOF)
	}
	if written, read, err = encoding.UTF8Validator.Transform(dst, src, atEOF); errors.Is(err, encoding.ErrInvalidUTF8) {
		g.invalid = true
		return transform.Nop.Transform(dst, src, atEOF)
	}
	for _, char := range string(src[:read]) {
		if char >= utf8.RuneSelf && !g.sure {
			_, has := g.chars.EncodeRune(char)
			g.sure, g.last = has || g.last != 0 && g.last != char, char
		}
	}
	if err == nil && atEOF && g.sure {
		err = fault.New(fault.Ambiguous, "the file is UTF-8, and %s would garble its %q", g.encoding, g.last).At(g.file).
			WithHint("load it without --encoding, apart from the files that are in %s", g.encoding)
	}
	return written, read, err
}
