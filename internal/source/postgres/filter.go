package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
)

// filter has digests of the views and policies that select a source's rows. A change to them can reveal rows below the
// checkpoint, which no load would read. A digest is empty if the source has no view, or no policy.
type filter struct {
	// Views covers the views' text, which a mere rename changes too. Rules covers the row versions of their rewrite rules, which
	// change even if a view is replaced by an equal one. So a view was redefined only if both differ.
	Views string `json:"views,omitempty"`
	Rules string `json:"rules,omitempty"`
	// Policies covers the row-level security policies that apply, and the user.
	Policies string `json:"policies,omitempty"`
}

// findFilter looks at the relations that this transaction has read.
func findFilter(ctx context.Context, conn *pgx.Conn, withPolicies bool) (filter, error) {
	var views, rules, policies []string
	// Behind a view, a policy may apply to the view's owner although it does not apply to this user.
	err := conn.QueryRow(ctx, `
		WITH used AS (SELECT oid, relname, relkind, relrowsecurity FROM pg_class WHERE relnamespace <> 'pg_catalog'::regnamespace
			AND oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()))
		SELECT array(SELECT pg_get_viewdef(oid) FROM used WHERE relkind IN ('v', 'm') ORDER BY relname, 1),
			array(SELECT r.xmin::text FROM pg_rewrite r JOIN used ON ev_class = used.oid WHERE ev_type = '1' ORDER BY 1),
			array(SELECT DISTINCT concat_ws(' ', current_user, row_security_active(used.oid), polpermissive, polroles, pg_get_expr(polqual, polrelid))
				FROM used LEFT JOIN pg_policy ON polrelid = used.oid AND polcmd IN ('r', '*')
				WHERE $1 AND relrowsecurity AND (row_security_active(used.oid) OR EXISTS (SELECT FROM used WHERE relkind = 'v')) ORDER BY 1)`,
		withPolicies).Scan(&views, &rules, &policies)
	for i, text := range views {
		// A plain list of columns chooses no rows, so a view may gain one.
		if columns, rest, found := strings.Cut(text, "\n   FROM "); found && strings.HasPrefix(columns, " SELECT ") && !strings.HasPrefix(columns, " SELECT DISTINCT") {
			views[i] = rest
		}
	}
	return filter{Views: digest(views), Rules: digest(rules), Policies: digest(policies)}, err
}

func digest(parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func (f filter) checkAgainst(old filter, c *cursor) error {
	switch {
	case old.Views != "" && f.Views != old.Views && f.Rules != old.Rules:
		return errRestarted(c, "a view that the source reads was redefined")
	case old.Policies != "" && f.Policies != old.Policies:
		return errRestarted(c, "the last load read under row-level security, and the user or the policies have changed")
	}
	return nil
}

// whereTerms sums --where up, with the names that the source's columns have in some load.
func (s *Source) whereTerms(then func(index int) identity) (terms []string) {
	if s.to.Where == nil {
		return nil
	}
	for _, term := range s.to.Where.Terms(func(name string) string {
		if index, _ := loosely(s.columns).Find(s.sourceName(name)); index >= 0 {
			return then(index).Name
		}
		return name
	}) {
		terms = append(terms, digest([]string{term}))
	}
	return terms
}

// whereWidened reports whether --where may take rows that the checkpoint has passed over. One that has only gained terms cannot.
func (s *Source) whereWidened() bool {
	w, terms := lastHeader(s.from), s.whereTerms(s.migration.earlier)
	return w != nil && !s.env.Overwrite && slices.ContainsFunc(w.Where, func(term string) bool { return !slices.Contains(terms, term) })
}

// planWhere has an upsert go back for such rows. An append cannot, unless a user has set the checkpoint, which is then trusted.
func (s *Source) planWhere(c *cursor) error {
	s.next.Where = s.whereTerms(func(index int) identity { return s.identities[index] })
	switch {
	case !s.whereWidened() || c.last == nil:
	case s.env.Upsert:
		c.whole = true
		s.env.Note("reading the whole source once more, since --where has changed")
	case positionOf(s.from).Cursor != "":
		return fault.New(fault.BadInput, "--where has changed, so rows that it now takes may lie below the checkpoint's %s %s", c.name, *c.last).
			WithHint("%s; or, to leave the older rows as they are, run: %s", startAgain, s.confirmCheckpoint())
	}
	return nil
}
