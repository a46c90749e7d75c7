// Package option describes each option of a load once, and holds the values that a user gave.
//
// The CLI, syncs, the HTTP API and the Go API each turn their input into a [Set]. Code that acts on an option takes it
// from there into a struct field tagged `option:"NAME"`. Messages name an option by its flag, and each front end
// rewrites them with its [Spelling].
package option

import (
	"slices"
	"strings"
)

// Option is one row of the table.
type Option struct {
	// Name is the flag without its dashes, and the key in YAML.
	Name   string
	Type   Type
	Stage  Stage
	Suits  Kind
	Traits Trait
	// Help names the value by a word in backquotes.
	Help string
}

// Stage is the step that takes an option. A command takes the options of all its steps.
type Stage uint16

// The stages.
const (
	Setting   Stage = 1 << iota // says where things are kept
	Stream                      // shapes a stream
	Shared                      // shapes a stream that other processes fill
	Plan                        // chooses the input of a whole load
	Read                        // turns input into rows
	Write                       // opens a slot
	Commit                      // goes with the COPY job
	Retry                       // goes with the COPY job of a retry
	Run                         // belongs to one run of a load, so a sync has no key for it
	Scan                        // reads a table
	Maintain                    // maintains a table
	Mirror                      // describes a mirror
	MirrorRun                   // belongs to one run of a mirror

	// Load is all that describes a whole load.
	Load = Stream | Plan | Read | Commit
)

// Kind is a set of kinds of source and of target. An option that lists no source suits all, and likewise for targets.
type Kind uint8

// The kinds.
const (
	Files Kind = 1 << iota
	Topics
	Databases
	Iceberg
	PostgreSQL

	Any     Kind = 0
	sources      = Files | Topics | Databases
	targets      = Iceberg | PostgreSQL
)

func (k Kind) String() string {
	var names []string
	for i, name := range []string{"files", "topics", "database sources", "Iceberg tables", "PostgreSQL tables"} {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " and ")
}

// Trait is a set of further facts about an option.
type Trait uint8

// The traits.
const (
	// HTTP lets a request set it. It must name no path or address, and raise no limit of the server.
	HTTP Trait = 1 << iota
	// Path makes a relative value in a YAML file relative to the file's folder.
	Path
	// MayBeEmpty says that the empty text means something.
	MayBeEmpty
	// ZeroCounts says that false or 0 differs from leaving it out, so a Go field for it is a pointer.
	ZeroCounts
	// Incidental says that it does not decide a load's rows, so a label's fingerprint leaves it out.
	Incidental
	// Shapes says that it changes or checks rows once they are read, so that a stream with it takes no rows that come another way.
	Shapes
	// AddsUp says that a second value may not undo the first. A list is then added to that of its defaults, and another value is refused.
	AddsUp
)

// Is reports whether the option has a trait.
func (o *Option) Is(trait Trait) bool { return o.Traits&trait != 0 }

// Group is some options under one heading of the help.
type Group struct {
	Title   string
	Options []*Option
}

// Groups returns the options of some stages, by heading.
func Groups(stages Stage) (groups []Group) {
	for _, group := range table {
		options := slices.DeleteFunc(slices.Clone(group.Options), func(o *Option) bool { return o.Stage&stages == 0 })
		if len(options) > 0 {
			groups = append(groups, Group{group.Title, options})
		}
	}
	return groups
}

// Of returns the options of some stages, in the table's order.
func Of(stages Stage) (options []*Option) {
	for _, group := range Groups(stages) {
		options = append(options, group.Options...)
	}
	return options
}

// Find returns the option of that name, or nil.
func Find(name string) *Option { return FindIn(^Stage(0), name) }

// FindIn is Find among the options of some stages. A mirror takes a list where a load takes one --source-table.
func FindIn(stages Stage, name string) *Option {
	for _, group := range table {
		if at := slices.IndexFunc(group.Options, func(o *Option) bool { return o.Name == name && o.Stage&stages != 0 }); at >= 0 {
			return group.Options[at]
		}
	}
	return nil
}

// Named is Find for a name that the program itself spells.
func Named(name string) *Option {
	found := Find(name)
	if found == nil {
		panic("there is no option " + name)
	}
	return found
}
