package csv

// Options are what the user has settled about the layout. What is zero is to be detected.
type Options struct {
	Delimiter byte
	// Quote and Escape point to 0 for none.
	Quote, Escape *byte
	Comment       string
	// NullMark says that \N is among the texts that mean NULL.
	NullMark bool

	SkipRows       *int
	NoHeader       bool
	HeaderRows     int
	RepeatedHeader string
	SkipFooter     *int
	KeepEmptyRows  bool

	// Typed says that the text was made from cells that have types, and that only those of text are quoted.
	Typed bool
	// Unread, if set, says what is wrong with a cell that stands there as UnreadCell. It is asked only if the field is read.
	Unread func(sheet string, field int) error
	// Private says that no message may show a row's text, and that no value may become a column's name.
	Private bool
}

// dialect returns the one that the options give with a delimiter.
func (o *Options) dialect(delimiter byte) dialect {
	d := dialect{delimiter: delimiter, quote: '"', comment: o.Comment, typed: o.Typed, given: o}
	if o.Quote != nil {
		d.quote = *o.Quote
	}
	// A quote that is escaped by a quote is doubled, which needs no escape.
	if o.Escape != nil && *o.Escape != d.quote {
		d.escape = *o.Escape
	}
	return d
}
