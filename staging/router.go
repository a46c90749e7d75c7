package staging

import (
	"context"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// New returns a Storage for every kind of location. It does no I/O: a store's settings are read on first use.
func New(options Options) Storage {
	return &router{local: local{disk.OrOS(options.Disk)}, remote: map[string]Storage{
		"s3": &s3Storage{options: options},
	}}
}

// router hands each call to the storage that the location's scheme names.
type router struct {
	local Storage
	// remote implements each store of package scheme, under its canonical scheme.
	remote map[string]Storage
}

func (r *router) storageFor(location string) (Storage, error) {
	if scheme.IsLocal(location) {
		return r.local, nil
	}
	name, _, _ := strings.Cut(scheme.Canonical(location), "://")
	if storage := r.remote[name]; storage != nil {
		return storage, nil
	}
	return nil, fault.New(fault.Unsupported, "%s:// is not a kind of storage that Lakeload handles", name).
		At(fault.Redact(location)).WithHint("use a local path or %s", scheme.Remote())
}

func (r *router) Create(ctx context.Context, location string) (Upload, error) {
	storage, err := r.storageFor(location)
	if err != nil {
		return nil, err
	}
	return storage.Create(ctx, location)
}

func (r *router) Open(ctx context.Context, location string) (Object, error) {
	storage, err := r.storageFor(location)
	if err != nil {
		return nil, err
	}
	return storage.Open(ctx, location)
}

func (r *router) Stat(ctx context.Context, location string) (Info, error) {
	storage, err := r.storageFor(location)
	if err != nil {
		return Info{}, err
	}
	return storage.Stat(ctx, location)
}

func (r *router) List(ctx context.Context, folder string, visit func(Info) error) error {
	storage, err := r.storageFor(folder)
	if err != nil {
		return err
	}
	return storage.List(ctx, folder, visit)
}

func (r *router) Delete(ctx context.Context, locations ...string) error {
	groups := map[Storage][]string{}
	for _, location := range locations {
		storage, err := r.storageFor(location)
		if err != nil {
			return err
		}
		groups[storage] = append(groups[storage], location)
	}
	for storage, group := range groups {
		if err := storage.Delete(ctx, group...); err != nil {
			return err
		}
	}
	return nil
}

func (r *router) Purge(ctx context.Context, location string) error {
	storage, err := r.storageFor(location)
	if err != nil {
		return err
	}
	return storage.Purge(ctx, location)
}

func (r *router) Tidy(ctx context.Context, folder string, before time.Time) error {
	storage, err := r.storageFor(folder)
	if err != nil {
		return err
	}
	return storage.Tidy(ctx, folder, before)
}

// asFolder ends a location with a slash, so that a name can follow it.
func asFolder(location string) string { return strings.TrimSuffix(location, "/") + "/" }
