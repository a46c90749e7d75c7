package capture

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// The publication names partitions, and never their parent. A partition that is attached later could otherwise be published without
// a replica identity, and refuse the application's updates. Nor does it list columns, which could then not be dropped.

type publication struct {
	// whole says that it publishes every kind of change, and only of the tables that it names.
	exists, whole bool
	members       map[uint32]bool
}

func (l *Log) readPublication(ctx context.Context) (p publication, err error) {
	var members []uint32
	err = l.conn.QueryRow(ctx, `
		SELECT pubinsert AND pubupdate AND pubdelete AND NOT puballtables, ARRAY(SELECT prrelid FROM pg_publication_rel WHERE prpubid = p.oid)
		FROM pg_publication p WHERE pubname = $1`, l.name).Scan(&p.whole, &members)
	if errors.Is(err, pgx.ErrNoRows) {
		return p, nil
	}
	p.exists, p.members = err == nil, map[uint32]bool{}
	for _, oid := range members {
		p.members[oid] = true
	}
	return p, err
}

// memberships has, by OID, a text that changes whenever a table joins the publication or that is altered. It lacks a table of which
// only some rows or columns are published.
func (l *Log) memberships(ctx context.Context, conn *pgx.Conn) (map[uint32]string, error) {
	return textsByOID(ctx, conn, `
		SELECT prrelid, concat(p.xmin, '/', r.oid) FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
		WHERE pubname = $1 AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL`, l.name)
}

// publishedAs sums up the memberships of a table's leaves. It is empty unless the log has the changes of them all.
func publishedAs(table *Table, memberships map[uint32]string) string {
	var all []string
	for _, leaf := range table.Leaves {
		all = append(all, memberships[leaf.OID])
	}
	if !table.logged() || slices.Contains(all, "") {
		return ""
	}
	return digest(all...)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// Withdraw takes out of the publication, if there is one, all tables but those of these that can be published.
func (l *Log) Withdraw(ctx context.Context, tables []*Table, note func(string)) error {
	memberships, err := l.memberships(ctx, l.conn)
	if err != nil {
		return explain(ctx, err)
	}
	kept := []uint32{}
	for _, table := range tables {
		for _, leaf := range table.Leaves {
			if table.logged() && memberships[leaf.OID] != "" {
				kept = append(kept, leaf.OID)
			}
		}
	}
	found, _ := l.conn.Query(ctx, `
		SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid
		WHERE pubname = $1 AND pg_has_role(pubowner, 'USAGE') AND prrelid <> ALL ($2)`, l.name, kept)
	names, err := pgx.CollectRows(found, pgx.RowTo[string])
	for i := 0; i < len(names) && err == nil; i++ {
		err = l.alterPublication(ctx, "DROP", names[i:i+1], note)
	}
	return explain(ctx, err)
}

// publish makes the publication if need be, and adds the tables that it lacks.
func (l *Log) publish(ctx context.Context, tables []*Table, note func(string)) error {
	p, err := l.readPublication(ctx)
	if err == nil && !p.whole {
		statements := "DROP PUBLICATION IF EXISTS " + l.identifier() + "; CREATE PUBLICATION " + l.identifier()
		if major, _ := strconv.Atoi(l.conn.PgConn().ParameterStatus("server_version")[:2]); major >= 18 {
			// Else a table with a full replica identity would refuse updates once it gained such a column.
			statements += " WITH (publish_generated_columns = stored)"
		}
		p.members = nil
		_, err = l.conn.Exec(ctx, statements)
	}
	for i := 0; i < len(tables) && err == nil; i++ {
		var names []string
		for _, leaf := range tables[i].Leaves {
			if !p.members[leaf.OID] {
				names = append(names, leaf.SQL)
			}
		}
		if len(names) > 0 && tables[i].logged() {
			err = l.alterPublication(ctx, "ADD", names, note)
		}
	}
	return err
}

// alterPublication only notes what the server refuses, since a table that is not published is compared. It gives up on a lock well
// before the server would look for a deadlock, and end a statement of the application for it.
func (l *Log) alterPublication(ctx context.Context, verb string, names []string, note func(string)) error {
	_, err := l.conn.Exec(ctx, "SET LOCAL lock_timeout = '300ms'; ALTER PUBLICATION "+l.identifier()+" "+verb+" TABLE ONLY "+strings.Join(names, ", ONLY "))
	if pgclient.State(err) == "" || ctx.Err() != nil {
		return err
	}
	note(fmt.Sprintf("publication %s could not %s %s, which the next run tries again: %s", l.name, strings.ToLower(verb), strings.Join(names, ", "),
		pgclient.Explain(err, Setting, "").Message))
	return nil
}
