// Package writer turns rows into the Parquet files of a table.
//
// Files takes rows that already fit the table. It splits them by partition, starts a new file at the table's target
// size, and returns what a manifest says of each file. A slot's writer checks and converts rows before they get there.
//
// It is a part of Lakeload's engine. Jobs that load data use package bulkload.
package writer
