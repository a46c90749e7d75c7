// Package partition computes which Iceberg partition a row belongs to.
package partition

// Spec is a table's partitioning. Without fields the table is unpartitioned.
type Spec struct {
	ID     int     `json:"id"`
	Fields []Field `json:"fields,omitempty"`
}

// Field is a partition field: a transform of one source column.
type Field struct {
	ID       int    `json:"id"`
	SourceID int    `json:"source_id"`
	Name     string `json:"name"`
	// Transform is spelled as in table metadata: identity, year, month, day, hour, bucket[16], truncate[4] or void.
	Transform string `json:"transform"`
}

// Filter fixes some partition values, as `region=eu,day(ts)=2026-12-24` does. A row is inside if it meets every term.
type Filter []Term

// Term says that a transform of a column has one value.
type Term struct {
	SourceID  int    `json:"source_id"`
	Transform string `json:"transform"`
	// Value is in Iceberg's single-value binary form. NULL is nil.
	Value []byte `json:"value"`
	// Text is the term as the user gave it.
	Text string `json:"text"`
}
