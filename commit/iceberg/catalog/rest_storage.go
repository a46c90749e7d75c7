package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakeload/lakeload/staging"
)

const (
	maxVendedStorages = 256
	// assumedLifetime is given to temporary credentials that came without their expiry. None is issued for less.
	assumedLifetime = 15 * time.Minute
	renewalMargin   = 5 * time.Minute
)

// scopedConfig is credentials for the locations that start with a prefix.
type scopedConfig struct {
	Prefix string            `json:"prefix"`
	Config map[string]string `json:"config"`
}

// vendedStorages keeps each table's storage by UUID, so that its connections outlast one reading of the table.
type vendedStorages struct {
	mu      sync.Mutex
	byTable map[string]staging.Storage
}

func (v *vendedStorages) find(uuid string) staging.Storage {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.byTable[uuid]
}

func (v *vendedStorages) keep(uuid string, storage staging.Storage) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byTable == nil || len(v.byTable) >= maxVendedStorages {
		v.byTable = map[string]staging.Storage{}
	}
	v.byTable[uuid] = storage
}

func (c *restCatalog) Storage(ctx context.Context, name Name, draft Draft) (staging.Storage, error) {
	if storage := c.storages.find(draft.UUID); storage != nil {
		return storage, nil
	}
	answer, err := c.vend(ctx, name, draft)
	if err != nil {
		return nil, err
	}
	return c.storageFrom(ctx, name, draft, answer)
}

// vend asks for a table's storage settings. For a table that is not created yet, that means staging it again.
func (c *restCatalog) vend(ctx context.Context, name Name, draft Draft) (loaded, error) {
	answer, err := c.fetch(ctx, name)
	if !errors.Is(err, ErrNoTable) || draft.Schema == nil {
		return answer, err
	}
	switch answer, err = c.stage(ctx, name, draft); {
	case refused(err, http.StatusConflict):
		return c.fetch(ctx, name)
	case refused(err, http.StatusNotFound):
		return loaded{}, nil // The namespace is gone too, so only the catalog's own settings are left.
	default:
		return answer, err
	}
}

func (c *restCatalog) storageFrom(ctx context.Context, name Name, draft Draft, answer loaded) (staging.Storage, error) {
	if storage := c.storages.find(draft.UUID); storage != nil {
		return storage, nil
	}
	server, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	settings := answer.settings(server, draft.Location)
	options := staging.Options{
		Endpoint: cmp.Or(c.given[settingS3Endpoint], settings[settingS3Endpoint]),
		Region:   cmp.Or(c.given[settingS3Region], settings[settingS3Region], settings["client.region"]),
	}
	if first := credentialsIn(settings); first.AccessKeyID != "" {
		options.Credentials = func(ctx context.Context) (staging.Credentials, error) {
			if first.Expires.IsZero() || time.Until(first.Expires) > renewalMargin {
				return first, nil
			}
			renewed, err := c.vend(ctx, name, draft)
			return credentialsIn(renewed.settings(server, draft.Location)), err
		}
	}
	storage := staging.New(options)
	c.storages.keep(draft.UUID, storage)
	return storage, nil
}

// settings lays the table's over the catalog's, and over both the credentials with the longest prefix of its location.
func (l loaded) settings(server *restServer, location string) map[string]string {
	var best scopedConfig
	for _, scoped := range l.Credentials {
		if strings.HasPrefix(location+"/", scoped.Prefix) && len(scoped.Prefix) >= len(best.Prefix) {
			best = scoped
		}
	}
	settings := maps.Clone(server.settings)
	maps.Copy(settings, l.Config)
	maps.Copy(settings, best.Config)
	return settings
}

func credentialsIn(settings map[string]string) staging.Credentials {
	credentials := staging.Credentials{
		AccessKeyID: settings["s3.access-key-id"], SecretAccessKey: settings["s3.secret-access-key"], SessionToken: settings["s3.session-token"],
	}
	if ms, err := strconv.ParseInt(settings["s3.session-token-expires-at-ms"], 10, 64); err == nil {
		credentials.Expires = time.UnixMilli(ms)
	} else if credentials.SessionToken != "" {
		credentials.Expires = time.Now().Add(assumedLifetime)
	}
	return credentials
}
