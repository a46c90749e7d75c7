package csv

// Options are what the user has settled about the layout. What is zero is to be detected.
type Options struct {
	Delimiter byte
	Comment   string

	SkipRows       *int
	NoHeader       bool
	HeaderRows     int
	RepeatedHeader string
	SkipFooter     *int
	KeepEmptyRows  bool

	// Typed says that the text was made from cells that have types, and that only those of text are quoted.
	Typed bool
}

// dialect returns the one that the options give with a delimiter.
func (o *Options) dialect(delimiter byte) dialect {
	return dialect{delimiter: delimiter, typed: o.Typed}
}
