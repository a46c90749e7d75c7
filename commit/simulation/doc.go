// Package simulation tests the COPY job and the Iceberg target under seeded schedules of rivals, faults and restores.
//
// The protocol and the target are the real ones, down to manifests and Parquet files. The catalog and the storage are
// in memory, and so is the state store, unless a test asks for SQLite. Every call to one of the three waits for a
// scheduler, which serves one at a time and may lose it, lose its reply or deliver it late. So a seed is one schedule,
// and a failure prints the seed with every step.
//
//	go test ./commit/simulation -run Schedules -schedules 100000
//	go test ./commit/simulation -run Schedules -schedules 1 -seed 4711 -trace
package simulation
