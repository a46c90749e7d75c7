package schema

import "maps"

// Origin is what a table remembers about where a field came from. The zero value is that of a declared field, and so of
// every field that the table has no record of.
type Origin struct {
	// Guessed says that the type was chosen by looking at values, so that later values may make it grow.
	Guessed bool `json:"guessed,omitempty"`
	// Untyped says that the field had no value to guess from, and is a string only for want of one. Any writer may have
	// filled it since, so only the table's rows prove it empty.
	Untyped bool `json:"untyped,omitempty"`
	// Fieldless says that the field has held only empty objects, and is a string since a struct needs a field.
	Fieldless bool `json:"fieldless,omitempty"`
	// Inherited says that the type is declared, but by a typed input or to make room, so that no user has asked it to convert values.
	Inherited bool `json:"inherited,omitempty"`
	// InputName is the input's name that the field stands for.
	InputName string `json:"input_name,omitempty"`
	// Unclaimed says that the field was declared without an InputName, and gets that of the first input to fill it.
	Unclaimed bool `json:"unclaimed,omitempty"`
	// Sources has the topics and database tables that have supplied the field, by address, each with its own lasting
	// identity for the field, or "".
	Sources map[string]string `json:"sources,omitempty"`
	// UpdatedWith is the --update-columns of the upsert that added the column. Upserts that evolve update it unasked.
	UpdatedWith string `json:"updated_with,omitempty"`
	// Hashed is the fingerprint of the key under which the field's values are hashed, if they are.
	Hashed string `json:"hashed,omitempty"`
	// Spelling is how text has written the field's values, which settles those of a later file that have two readings.
	Spelling Spelling `json:"spelling,omitzero"`
}

// Equal reports whether two origins say the same.
func (o Origin) Equal(other Origin) bool {
	return o.Guessed == other.Guessed && o.Untyped == other.Untyped && o.Fieldless == other.Fieldless && o.Inherited == other.Inherited &&
		o.InputName == other.InputName && o.Unclaimed == other.Unclaimed && o.UpdatedWith == other.UpdatedWith && o.Spelling == other.Spelling &&
		o.Hashed == other.Hashed && maps.Equal(o.Sources, other.Sources)
}

// IsZero reports whether there is nothing to remember.
func (o Origin) IsZero() bool { return o.Equal(Origin{}) }

// Rebase applies what a stream changed, from before to o, to the table's current origin, which rivals may have changed too.
func (o Origin) Rebase(before, current Origin) Origin {
	if o.Guessed != before.Guessed {
		current.Guessed = o.Guessed
	}
	if o.Untyped != before.Untyped {
		current.Untyped = o.Untyped
	}
	if o.Fieldless != before.Fieldless {
		current.Fieldless = o.Fieldless
	}
	if o.Inherited != before.Inherited {
		current.Inherited = o.Inherited
	}
	if o.InputName != before.InputName {
		current.InputName = o.InputName
	}
	if o.UpdatedWith != before.UpdatedWith {
		current.UpdatedWith = o.UpdatedWith
	}
	if o.Hashed != before.Hashed {
		current.Hashed = o.Hashed
	}
	if o.Unclaimed != before.Unclaimed {
		current.Unclaimed = o.Unclaimed
	}
	if o.Spelling != before.Spelling {
		if o.Spelling.Way == "" && before.Spelling.Way != "" {
			current.Spelling = current.Spelling.withoutWay()
		}
		current.Spelling = current.Spelling.Join(o.Spelling)
	}
	for address, identity := range o.Sources {
		if earlier, found := before.Sources[address]; !found || earlier != identity {
			current = current.From(address, identity)
		}
	}
	for address := range before.Sources {
		if _, kept := o.Sources[address]; !kept {
			current.Sources = maps.Clone(current.Sources)
			delete(current.Sources, address)
		}
	}
	return current
}

// From returns the origin with one more source. The map is copied, since clones of a schema share it.
func (o Origin) From(address, identity string) Origin {
	sources := map[string]string{}
	maps.Copy(sources, o.Sources)
	sources[address], o.Sources = identity, sources
	return o
}
