package catalog

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/fault"
)

// Place stages the table, which only a commit then creates. A server that refuses this in a missing namespace
// gets the namespace first.
func (c *restCatalog) Place(ctx context.Context, name Name, draft Draft) (Draft, error) {
	answer, err := c.stage(ctx, name, draft)
	if refused(err, http.StatusNotFound) {
		if err = c.createNamespace(ctx, name.Namespace); err == nil {
			answer, err = c.stage(ctx, name, draft)
		}
	}
	if refused(err, http.StatusConflict) {
		return c.placeBeside(ctx, name, draft)
	} else if err != nil {
		return draft, err
	}
	var staged struct {
		UUID       string            `json:"table-uuid"`
		Location   string            `json:"location"`
		Properties map[string]string `json:"properties"`
	}
	if json.Unmarshal(answer.Metadata, &staged) != nil || staged.UUID == "" || staged.Location == "" {
		return draft, fault.New(fault.Unsupported, "the catalog gave the new table no UUID or no location").At(name.place())
	}
	draft.UUID, draft.Location, draft.Properties = staged.UUID, staged.Location, maps.Clone(draft.Properties)
	maps.Copy(draft.Properties, staged.Properties)
	delete(draft.Properties, "format-version")
	_, err = c.storageFrom(ctx, name, draft, answer)
	return draft, err
}

// placeBeside places a table whose name a rival has just taken. The caller finds the conflict when it commits.
func (c *restCatalog) placeBeside(ctx context.Context, name Name, draft Draft) (Draft, error) {
	rival, err := c.Load(ctx, name)
	if err != nil {
		return draft, err
	}
	draft.UUID, draft.Location = uuid.NewString(), rival.Location
	return draft, nil
}

func (c *restCatalog) stage(ctx context.Context, name Name, draft Draft) (answer loaded, err error) {
	server, err := c.connect(ctx)
	if err != nil {
		return answer, err
	}
	properties := map[string]string{"format-version": "2"}
	maps.Copy(properties, draft.Properties)
	request := map[string]any{"name": name.Table, "schema": draft.Schema, "stage-create": true, "properties": properties}
	if draft.Spec != nil {
		request["partition-spec"] = draft.Spec
	}
	if draft.Location != "" {
		request["location"] = draft.Location
	}
	err = c.client.call(ctx, http.MethodPost, server.tables(name.Namespace), request, &answer)
	return answer, err
}

// createNamespace makes those levels of a namespace that are missing.
func (c *restCatalog) createNamespace(ctx context.Context, namespace []string) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	err = c.client.call(ctx, http.MethodGet, strings.TrimSuffix(server.tables(namespace), "/tables"), nil, nil)
	if refused(err, http.StatusForbidden) {
		return nil // Creating a table may be allowed where reading its namespace is not.
	}
	if !refused(err, http.StatusNotFound) {
		return err
	}
	if len(namespace) > 1 {
		if err := c.createNamespace(ctx, namespace[:len(namespace)-1]); err != nil {
			return err
		}
	}
	err = c.client.call(ctx, http.MethodPost, server.root+"/namespaces", map[string]any{"namespace": namespace, "properties": map[string]string{}}, nil)
	if refused(err, http.StatusConflict) {
		return nil
	}
	return err
}

func (c *restCatalog) Register(ctx context.Context, name Name, file string) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	address := strings.TrimSuffix(server.tables(name.Namespace), "/tables") + "/register"
	err = c.client.call(ctx, http.MethodPost, address, map[string]string{"name": name.Table, "metadata-location": file}, nil)
	if refused(err, http.StatusConflict) {
		return nil // The name was new, so an earlier try got through.
	}
	return err
}

func (c *restCatalog) Unregister(ctx context.Context, name Name) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	err = c.client.call(ctx, http.MethodDelete, server.table(name)+"?purgeRequested=false", nil, nil)
	if refused(err, http.StatusNotFound) {
		return nil
	}
	return err
}
