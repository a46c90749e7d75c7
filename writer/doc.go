// Package writer turns rows into the Parquet files of a table.
//
// A [Slot] converts the rows of one attempt at a stream's slot, checks them and sets the bad ones aside. It hands the rest
// to [Files], which splits them by partition, starts a new file at the table's target size, and returns what a manifest
// says of each file. Joins and compaction use Files directly.
//
// It is a part of Lakeload's engine. Jobs that load data use package bulkload.
package writer
