package server

import (
	"net/http"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
)

type tableList struct {
	Tables []string `json:"tables"`
}

type tableDetail struct {
	Table   string        `json:"table"`
	UUID    string        `json:"uuid"`
	Columns []load.Column `json:"columns"`
	// Snapshots has the newest first.
	Snapshots []commit.Snapshot `json:"snapshots"`
}

// listed makes a nil slice an empty array in JSON.
func listed[T any](items []T) []T { return append([]T{}, items...) }

func (s *Server) listTables(x *exchange, _ option.Set) error {
	names, err := s.client.Tables(x.Context())
	if err == nil {
		x.sendJSON(http.StatusOK, tableList{listed(names)})
	}
	return err
}

func (s *Server) getTable(x *exchange, given option.Set) error {
	name := x.PathValue("table")
	limit, err := limitOf(given)
	if err != nil {
		return err
	}
	if err := s.checkTable(name); err != nil {
		return err
	}
	table, err := s.client.Table(x.Context(), name)
	if err != nil {
		return err
	}
	history, err := s.client.History(x.Context(), name)
	if err != nil {
		return err
	}
	snapshots := listed(history[max(0, len(history)-limit):])
	slices.Reverse(snapshots)
	x.sendJSON(http.StatusOK, tableDetail{Table: table.Name, UUID: table.UUID, Columns: load.Columns(table.Schema, table.Schema), Snapshots: snapshots})
	return nil
}
