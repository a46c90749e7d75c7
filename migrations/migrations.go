// Package migrations holds the state store's schema as numbered SQL files, in goose's format.
//
// It is a part of Lakeload's engine. Jobs that load data use package bulkload, which applies them by itself.
package migrations

import "embed"

// Files has the folders "sqlite" and "postgres", whose files are numbered alike from 1. A released file never changes.
//
//go:embed sqlite/*.sql postgres/*.sql
var Files embed.FS
