package pgclient

import (
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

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
