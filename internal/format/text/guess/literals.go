package guess

import "github.com/lakeload/lakeload/internal/data/scalar"

// ForLiterals returns the reading for JSON, where a number's point is never in doubt and so needs no second look.
func (r *Reading) ForLiterals() Reading {
	literal := *r
	literal.forms, literal.needed = r.forms|scalar.HasPoint, 0
	return literal
}
