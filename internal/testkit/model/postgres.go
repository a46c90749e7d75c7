package model

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

func (r *run) connect() *pgx.Conn {
	conn, err := pgx.Connect(r.t.Context(), r.Config.Target)
	r.check(err)
	return conn
}

// createPartitionedTable gives each region a partition, which a load into PostgreSQL cannot do.
func (r *run) createPartitionedTable() {
	conn := r.connect()
	defer conn.Close(r.t.Context())
	namespace, _, _ := strings.Cut(r.Table, ".")
	script := fmt.Sprintf("create schema if not exists %s; create table %s (%s) partition by list (region);",
		namespace, r.Table, strings.NewReplacer("long", "bigint", "string", "text").Replace(columns))
	for i, region := range regions {
		value := "null"
		if region != nil {
			value = fmt.Sprintf("'%s'", region)
		}
		script += fmt.Sprintf("create table %s_%d partition of %[1]s for values in (%[3]s);", r.Table, i, value)
	}
	_, err := conn.Exec(r.t.Context(), script)
	r.check(err)
}

func (r *run) selectAll() []string {
	conn := r.connect()
	defer conn.Close(r.t.Context())
	result, err := conn.Query(r.t.Context(), "select * from "+r.Table)
	r.check(err)
	lines, err := pgx.CollectRows(result, func(found pgx.CollectableRow) (string, error) {
		values, err := pgx.RowToMap(found)
		return row(values).line(), err
	})
	r.check(err)
	return lines
}
