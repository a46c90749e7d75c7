package capture

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Snapshot says which transactions had ended at some moment, by their 64-bit ids. Its JSON is a stored format.
type Snapshot struct {
	// All before Min had, none from Max on, and between them those that are not Open, which is in order.
	Min  uint64   `json:"xmin"`
	Max  uint64   `json:"xmax"`
	Open []uint64 `json:"open,omitempty"`
}

// CurrentSnapshot returns that of the connection's transaction.
func CurrentSnapshot(ctx context.Context, conn *pgx.Conn) (s Snapshot, err error) {
	err = conn.QueryRow(ctx, `SELECT txid_snapshot_xmin(s), txid_snapshot_xmax(s), ARRAY(SELECT txid_snapshot_xip(s) ORDER BY 1)
		FROM txid_current_snapshot() s`).Scan(&s.Min, &s.Max, &s.Open)
	return s, err
}

func (s Snapshot) sees(id uint64) bool {
	_, open := slices.BinarySearch(s.Open, id)
	return id < s.Max && !open
}

// covers reports whether it sees all that another does.
func (s Snapshot) covers(other Snapshot) bool {
	return s.Max >= other.Max && !slices.ContainsFunc(s.Open, other.sees)
}

// widen gives a 32-bit id its epoch. The server keeps those in its log within 2^31 of the present.
func (s Snapshot) widen(id uint32) uint64 { return s.Max + uint64(int32(id-uint32(s.Max))) }
