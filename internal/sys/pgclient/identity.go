package pgclient

import (
	"net"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// Identity names a database in the same way for every user, and without secrets.
func Identity(config *pgx.ConnConfig) string {
	return "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
}
