package engine

import (
	"slices"

	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// Places returns the files and folders that the client is set to write to. A load must not take them as its input.
func (c *Client) Places() []string {
	places := []string{c.config.State, c.config.Catalog, c.config.Warehouse, c.config.Staging}
	return slices.DeleteFunc(places, func(place string) bool {
		// A REST catalog's warehouse may be a mere name.
		isName := !isURL(place) && place == c.config.Warehouse && c.config.restCatalog()
		return place == "" || isName || !scheme.IsLocal(place) && !scheme.IsRemote(place)
	})
}
