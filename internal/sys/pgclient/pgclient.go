// Package pgclient is what every use of PostgreSQL shares: how to connect, and what an error means.
package pgclient

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeload/lakeload/internal/fault"
)

const connectTimeout = 10 * time.Second

// IsAddress reports whether an address is a PostgreSQL URL.
func IsAddress(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// Config parses an address that came from a setting, such as "--state". Its connections keep nothing on the server
// between transactions, so they work behind a transaction pooler. One that goes silent fails; see link.
func Config(address, setting string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(address)
	// The driver's message is left out, since it can quote parts of a password that was not escaped.
	if err != nil || !IsAddress(address) || fault.Mistyped(address) {
		return nil, fault.New(fault.Usage, "%s is not a valid PostgreSQL address", setting).
			WithHint("write it like postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded")
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "lakeload"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	watchLinks(&config.Config)
	return config, nil
}

// Identity names a database in the same way for every user, and without secrets.
func Identity(config *pgx.ConnConfig) string {
	return "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
}

// SplitName reads TABLE or SCHEMA.TABLE, and returns the parts without their quotes, or else nil. Case is kept, and a part
// that holds a dot goes in double quotes.
func SplitName(name string) (parts []string) {
	const part = `("(?:[^"]|"")+"|[^."][^.]*)`
	match := regexp.MustCompile(`^(?:` + part + `\.)?` + part + `$`).FindStringSubmatch(name)
	for _, part := range match[min(len(match), 1):] {
		if strings.HasPrefix(part, `"`) {
			part = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		}
		if part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// Literal quotes text for a statement that cannot have parameters, whatever standard_conforming_strings is.
// A NUL is escaped, for the server to refuse.
func Literal(text string) string { return "E'" + literalEscapes.Replace(text) + "'" }

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\000`)

// IsReadOnly is a query for whether the server refuses writes, as a standby does.
const IsReadOnly = `SELECT current_setting('default_transaction_read_only')::boolean OR pg_is_in_recovery()`

const hintReadOnly = "name the primary server in %s, or turn default_transaction_read_only off for its user and database"

// ErrReadOnly is the error for such a server, which no retry gets past.
func ErrReadOnly(setting string) error {
	return fault.New(fault.Refused, "the database in %s is read-only", setting).WithHint(hintReadOnly, setting)
}

// State returns the SQLSTATE of a server's error, or "" for any other.
func State(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// IsMissingTable reports whether a statement named a table that does not exist.
func IsMissingTable(err error) bool { return State(err) == "42P01" }

// Transient reports whether the same request may succeed later: the connection broke, the server is restarting or
// full, or the transaction lost to another.
func Transient(err error) bool {
	switch state := State(err); state {
	case "":
	case "40001", "40P01", "55P03", "53300", "57P01", "57P02", "57P03", "57P05", "25P03", "25P04", "25006":
		return true
	default:
		return strings.HasPrefix(state, "08")
	}
	_, network := errors.AsType[net.Error](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return network || connecting || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) ||
		errors.Is(err, context.DeadlineExceeded)
}

// Explain turns a driver's error into one for users. The fallback is the code for a statement that the server refused.
func Explain(err error, setting string, fallback fault.Code) *fault.Error {
	state := State(err)
	switch {
	case strings.HasPrefix(state, "28"):
		return describe(err, fault.Denied).WithHint("check the user and password in %s", setting)
	case state == "42501":
		return describe(err, fault.Denied).WithHint("grant the privilege to the user in %s", setting)
	case state == "3D000":
		return describe(err, fault.NotFound).WithHint("create the database, or correct %s", setting)
	case state == "25006":
		return describe(err, fault.Unavailable).WithHint(hintReadOnly, setting)
	case isFull(err):
		return describe(err, fault.Unavailable).WithHint("run fewer loads at once, or raise the connection limit of the server in %s", setting)
	case Transient(err) && state == "":
		return describe(err, fault.Unavailable).WithHint("check that the server in %s is up and can be reached", setting)
	case Transient(err):
		return describe(err, fault.Unavailable)
	default:
		return describe(err, fallback)
	}
}

func describe(err error, code fault.Code) *fault.Error {
	described := fault.New(code, "%w", err)
	described.Message = "PostgreSQL: " + strings.Join(strings.Fields(err.Error()), " ")
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		described.Message = fmt.Sprintf("PostgreSQL: %s (SQLSTATE %s)", server.Message, server.Code)
		if server.Detail != "" {
			described.Message += ": " + strings.TrimSuffix(server.Detail, ".")
		}
	}
	return described
}
