package postgres

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/units"
)

const setting = capture.Setting

// Options say what to read.
type Options struct {
	// Either Table or Query is set.
	Table string `option:"source-table"`
	Query string `option:"query"`
	// Cursor names the column that makes the load incremental.
	Cursor string `option:"cursor"`
	// Lookback is a duration for a cursor of times, and a whole number for one of numbers.
	Lookback string `option:"lookback"`
	// AllowRowSecurity accepts the rows that a policy lets the user see.
	AllowRowSecurity bool            `option:"allow-row-security"`
	Infinity         pgcopy.Infinity `option:"infinity"`
}

// Validate reports the mistakes that show without a connection. keys are the load's --key.
func (o Options) Validate(address string, keys []string) error {
	switch {
	case (o.Table == "") == (o.statement() == ""):
		return fault.New(fault.Usage, "a postgres:// source needs either --source-table or --query")
	case strings.ContainsRune(o.Table+o.Query+o.Cursor, 0):
		return fault.New(fault.Usage, "PostgreSQL takes no NUL character in a name or a query")
	case o.Table != "" && pgclient.SplitName(o.Table) == nil:
		return fault.New(fault.Usage, "%q is not a table's name", o.Table).WithHint(`write SCHEMA.NAME, with double quotes around a part that holds a dot`)
	case o.Lookback != "" && o.Cursor == "":
		return fault.New(fault.Usage, "--lookback goes with --cursor")
	case o.Cursor != "" && o.Query != "" && len(keys) == 0:
		return errNoKey("a query")
	}
	if _, err := parseLookback(o.Lookback); err != nil {
		return err
	}
	_, err := Config(address)
	return err
}

func errNoKey(what string) error {
	return fault.New(fault.Usage, "%s has no primary key, so --cursor could not tell a row that was loaded from a new one with the same value", what).
		WithHint("name the columns that identify a row with --key")
}

// statement is the query without the semicolon that people end it with.
func (o Options) statement() string { return strings.TrimRight(strings.TrimSpace(o.Query), "; \t\r\n") }

// Relation names what is read, in checkpoints and labels. Spellings of one table give the same name, so that changing
// the spelling does not load it again. A query, which could hold a secret, is named by a digest.
func (o Options) Relation() string {
	if o.Query != "" {
		return fmt.Sprintf("query-%.6x", sha256.Sum256([]byte(collapseSpace(o.statement()))))
	}
	parts := pgclient.SplitName(o.Table)
	if len(parts) == 1 {
		parts = []string{"public", parts[0]}
	}
	return strings.ToLower(strings.Join(parts, "."))
}

// collapseSpace makes each run of white space one space, except in quotes and comments, where it may count.
// A query whose quotes only a full lexer could follow is left as it is.
func collapseSpace(query string) string {
	if regexp.MustCompile(`\\|\$|/\*`).MatchString(query) {
		return query
	}
	return regexp.MustCompile(`'[^']*'|"[^"]*"|--[^\r\n]*\s?|\s+`).ReplaceAllStringFunc(query, func(token string) string {
		if strings.TrimSpace(token) == "" {
			return " "
		}
		return token
	})
}

// lookback is microseconds if isTime, and otherwise the cursor's own unit.
type lookback struct {
	amount uint64
	isTime bool
}

func parseLookback(text string) (lookback, error) {
	if amount, err := strconv.ParseUint(text, 10, 63); err == nil || text == "" {
		return lookback{amount: amount}, nil
	}
	span, ok := units.ParseDuration(text)
	if !ok {
		return lookback{}, fault.New(fault.Usage, "--lookback takes a duration, like 10m or 2d, or a whole number for a cursor of numbers")
	}
	return lookback{amount: uint64(span.Microseconds()), isTime: true}, nil
}
