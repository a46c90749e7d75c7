package postgres

import (
	"context"
	"fmt"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// maxLockTries is more than a migration of a few steps can spoil.
const maxLockTries = 5

// takeReading is take for what LOCK TABLE refuses, such as a table of which the user may read only some columns. A query locks it
// too, but only after it has taken the snapshot. So this starts again if the catalog has changed in between, which shows in the
// server's own look-ups, since they do not go by the snapshot.
func (s *snapshot) takeReading(ctx context.Context, name string) error {
	for range maxLockTries {
		if _, err := s.leader.Exec(ctx, s.begin()+"SELECT FROM "+name+" LIMIT 0"); err != nil {
			return err
		}
		var same bool
		err := s.leader.QueryRow(ctx, `
			WITH RECURSIVE family (oid) AS (SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = oid)
			SELECT bool_and(c.oid IS NOT NULL AND relfilenode = coalesce(pg_relation_filenode(oid), 0))
				AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
					AND attname::text IS DISTINCT FROM (pg_identify_object_as_address('pg_class'::regclass, attrelid, attnum)).object_names[3])
			FROM family LEFT JOIN pg_class c USING (oid)`, name).Scan(&same)
		if err != nil || same {
			return err
		}
		if _, err := s.leader.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
	}
	return errAltered()
}

// nameTaken is in the server's error when stillNames fails.
const nameTaken = "lakeload: another table has this name now"

// stillNames is a condition that fails its statement if a name no longer means a table. Each statement looks the name up anew, and no
// lock keeps a schema from being renamed. The server works the condition out once, as it plans.
func stillNames(name string, oid uint32) string {
	return fmt.Sprintf("(CASE WHEN %s::regclass::oid = '%d' THEN 'true' ELSE '%s' END)::boolean", pgclient.Literal(name), oid, nameTaken)
}

func errAltered() *fault.Error {
	return fault.New(fault.Unavailable, "it was replaced or altered while the load began").WithHint("run the load again")
}
