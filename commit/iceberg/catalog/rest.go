package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
)

// restCatalog speaks the Iceberg REST catalog protocol.
type restCatalog struct {
	base   string
	given  map[string]string
	client *restClient

	mu     sync.Mutex
	server *restServer

	storages vendedStorages
}

// restServer is what the server's configuration settled.
type restServer struct {
	root      string
	separator string
	settings  map[string]string
}

func openREST(config Config) (Catalog, error) {
	base, settings, err := parseRESTAddress(config.Address)
	if err != nil {
		return nil, err
	}
	if warehouse := cmp.Or(settings[settingWarehouse], config.Warehouse); warehouse != "" {
		settings[settingWarehouse] = warehouse
	}
	return &restCatalog{base: base, given: settings, client: newRESTClient(base, settings)}, nil
}

func (c *restCatalog) Identity() string { return c.base + c.query(settingPrefix, settingWarehouse) }

func (c *restCatalog) query(names ...string) string {
	query := url.Values{}
	for _, name := range names {
		if value := c.given[name]; value != "" {
			query.Set(name, value)
		}
	}
	return strings.TrimSuffix("?"+encodeQuery(query), "?")
}

// encodeQuery spells a space as SigV4 does.
func encodeQuery(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

func (c *restCatalog) Close() error {
	c.client.http.CloseIdleConnections()
	return nil
}

func (c *restCatalog) connect(ctx context.Context) (*restServer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != nil {
		return c.server, nil
	}
	var config struct{ Defaults, Overrides map[string]string }
	if err := c.client.call(ctx, http.MethodGet, c.base+"/v1/config"+c.query(settingWarehouse), nil, &config); err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, layer := range []map[string]string{config.Defaults, c.given, config.Overrides} {
		maps.Copy(settings, layer)
	}
	separator, err := url.PathUnescape(cmp.Or(settings["namespace-separator"], "%1F"))
	if err != nil {
		return nil, fault.New(fault.Unsupported, "the catalog's namespace-separator is not valid: %w", err)
	}
	// The prefix comes escaped already, and may have several segments.
	root := strings.TrimRight(c.base+"/v1/"+strings.Trim(settings[settingPrefix], "/"), "/")
	c.server = &restServer{root: root, separator: separator, settings: settings}
	return c.server, nil
}

// segment escapes a plus sign too, which Java's servers would read as a space.
func segment(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func (s *restServer) tables(namespace []string) string {
	return s.root + "/namespaces/" + segment(strings.Join(namespace, s.separator)) + "/tables"
}

func (s *restServer) table(name Name) string {
	return s.tables(name.Namespace) + "/" + segment(name.Table)
}

// loaded is the answer to loading or staging a table.
type loaded struct {
	File        string            `json:"metadata-location"`
	Metadata    json.RawMessage   `json:"metadata"`
	Config      map[string]string `json:"config"`
	Credentials []scopedConfig    `json:"storage-credentials"`
}

func (c *restCatalog) fetch(ctx context.Context, name Name) (answer loaded, err error) {
	server, err := c.connect(ctx)
	if err != nil {
		return answer, err
	}
	err = c.client.call(ctx, http.MethodGet, server.table(name), nil, &answer)
	if refused(err, http.StatusNotFound) {
		return answer, noTable(name)
	}
	return answer, err
}

func (c *restCatalog) Load(ctx context.Context, name Name) (*Table, error) {
	answer, err := c.fetch(ctx, name)
	if err != nil {
		return nil, err
	}
	parsed, err := metadata.Parse(answer.Metadata)
	if err != nil {
		return nil, fault.From(err).At(name.place())
	}
	storage, err := c.storageFrom(ctx, name, Draft{UUID: parsed.UUID, Location: parsed.Location}, answer)
	return &Table{Table: parsed, File: answer.File, Storage: storage}, err
}

func (c *restCatalog) Commit(ctx context.Context, commit Commit) error {
	server, err := c.connect(ctx)
	if err == nil && commit.Base == nil {
		err = c.createNamespace(ctx, commit.Name.Namespace)
	}
	if err != nil {
		return err
	}
	var answer loaded
	err = c.client.callOnce(ctx, http.MethodPost, server.table(commit.Name), map[string]any{
		"identifier":   commit.Name.identifier(),
		"requirements": commit.Requirements, "updates": commit.Updates,
	}, &answer)
	switch {
	case errors.Is(err, errForeignAnswer), err == nil && answer.File == "" && answer.Metadata == nil:
		// A gateway's sign-in page has status 200 too. Only the table can tell what became of the commit.
		return fault.New(fault.Unavailable, "the answer to the commit is not that of an Iceberg REST catalog").WithHint("check what stands between here and --catalog")
	case refused(err, http.StatusConflict), refused(err, http.StatusNotFound) && commit.Base != nil,
		refused(err, http.StatusBadRequest) && c.changedSince(ctx, commit):
		return conflict(commit.Name)
	}
	return c.againIfRenewed(err)
}

// changedSince tells a conflict from a bad request. No requirement covers the last sequence number or the snapshots that
// an update names, and servers answer 400 if a rival took the one or expired the others.
func (c *restCatalog) changedSince(ctx context.Context, commit Commit) bool {
	current, err := c.Load(ctx, commit.Name)
	if err != nil {
		return errors.Is(err, fault.Unavailable)
	}
	return commit.Base == nil || current.LastSequence != commit.Base.LastSequence || current.LastUpdatedMS != commit.Base.LastUpdatedMS
}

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
