package option

import "testing"

// AddRow adds an option to the table until the test ends.
func AddRow(t *testing.T, o *Option) {
	before := table
	table = append(table[:len(table):len(table)], Group{"Later", []*Option{o}})
	t.Cleanup(func() { table = before })
}
