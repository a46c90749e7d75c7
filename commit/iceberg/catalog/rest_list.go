package catalog

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// Tables walks the namespaces at every level.
func (c *restCatalog) Tables(ctx context.Context) (names []string, err error) {
	server, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	top, err := c.list(ctx, server.root+"/namespaces", url.Values{})
	seen := map[string]bool{}
	for queue := top.Namespaces; len(queue) > 0 && err == nil; queue = queue[1:] {
		namespace := queue[0]
		joined := strings.Join(namespace, server.separator)
		if seen[joined] {
			continue
		}
		seen[joined] = true
		var tables, children page
		if tables, err = c.list(ctx, server.tables(namespace), url.Values{}); refused(err, http.StatusNotFound) {
			err = nil // It was dropped meanwhile.
		}
		for _, table := range tables.Identifiers {
			names = append(names, strings.Join(append(slices.Clone(table.Namespace), table.Name), "."))
		}
		if err == nil {
			children, err = c.list(ctx, server.root+"/namespaces", url.Values{"parent": {joined}})
		}
		// A catalog of one level, as Glue is, refuses the question.
		if refused(err, http.StatusBadRequest) || refused(err, http.StatusNotFound) || errors.Is(err, fault.Unsupported) {
			err = nil
		}
		queue = append(queue, children.Namespaces...)
	}
	return names, err
}

type page struct {
	Next        string     `json:"next-page-token"`
	Namespaces  [][]string `json:"namespaces"`
	Identifiers []struct {
		Namespace []string `json:"namespace"`
		Name      string   `json:"name"`
	} `json:"identifiers"`
}

// list joins all the pages of a listing.
func (c *restCatalog) list(ctx context.Context, address string, query url.Values) (all page, err error) {
	for seen := map[string]bool{}; ; {
		var next page
		if err := c.client.call(ctx, http.MethodGet, strings.TrimSuffix(address+"?"+encodeQuery(query), "?"), nil, &next); err != nil {
			return all, err
		}
		all.Namespaces, all.Identifiers = append(all.Namespaces, next.Namespaces...), append(all.Identifiers, next.Identifiers...)
		switch {
		case next.Next == "":
			return all, nil
		case seen[next.Next]:
			return all, fault.New(fault.Refused, "the catalog's listing does not end: it repeats a page")
		}
		seen[next.Next] = true
		query.Set("pageToken", next.Next)
	}
}
