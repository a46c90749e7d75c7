package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/writer"
)

// table is one reading of a table, or the table as a commit will leave it. It is safe for concurrent use.
type table struct {
	*catalog.Table
	name catalog.Name
	// columns have no origins.
	columns schema.Schema
	limits  *resource.Limits

	everyColumn func() (schema.Schema, error)
	layouts     sync.Map
}

func (l *lake) newTable(name catalog.Name, loaded *catalog.Table) (*table, error) {
	columns, err := loaded.CurrentSchema().Columns()
	if err = cmp.Or(checkFormat(loaded.Properties), err); err != nil {
		return nil, fault.From(err).At("table " + name.String())
	}
	return &table{Table: loaded, name: name, columns: columns, limits: l.limits, everyColumn: sync.OnceValues(loaded.EveryColumn)}, nil
}

func (l *lake) load(ctx context.Context, tableName string) (*table, error) {
	name, err := parseName(tableName)
	if err != nil {
		return nil, err
	}
	loaded, err := l.catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	return l.newTable(name, loaded)
}

// find is load that gives nil for a missing table.
func (l *lake) find(ctx context.Context, name string) (*table, error) {
	t, err := l.load(ctx, name)
	if errors.Is(err, catalog.ErrNoTable) {
		return nil, nil
	}
	return t, err
}

func (t *table) place() string { return "table " + t.name.String() }

var secretName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)secret|passw|token|credential|private|signature|(access|api|account|sse|encryption)[-._]?key`)
})

func isSecret(property string) bool {
	// The mode of a column named "password" is no secret. It is what keeps the column's values out of manifests.
	return secretName().MatchString(property) && !strings.HasPrefix(property, encode.MetricsPrefix)
}

func (t *table) describe() *commit.Table {
	spec := t.DefaultSpec().Spec
	described := &commit.Table{
		Name: t.name.String(), UUID: t.UUID, Location: t.Location, DataLocation: t.DataFolder(),
		Schema: t.withOrigins(), LastFieldID: t.LastColumnID, Partition: spec, Partitioned: spec.Partitioned(), Properties: t.settings(),
		Seen: t.seen(),
	}
	maps.DeleteFunc(described.Properties, func(name, _ string) bool { return isSecret(name) })
	if head := t.Head(); head != nil {
		described.Head = new(describeSnapshot(head))
	}
	return described
}

// settings returns the properties in force, without those in which Lakeload keeps its records.
func (t *table) settings() map[string]string {
	// A table that another engine made may have readers that cannot decode deltas, and must stay readable to them.
	settings := map[string]string{encode.DeltaProperty: "false"}
	for name, value := range t.Properties {
		if !isRecord(name) {
			settings[name] = value
		}
	}
	return settings
}

func (t *table) layout(specID int) (*manifest.Layout, error) {
	if known, found := t.layouts.Load(specID); found {
		return known.(*manifest.Layout), nil
	}
	columns := t.columns
	if spec := t.Spec(specID); spec != nil && len(spec.Fields) > 0 {
		var err error
		if columns, err = t.everyColumn(); err != nil {
			return nil, err
		}
	}
	layout, err := manifest.NewLayout(t.Table.Table, specID, columns)
	if err != nil {
		return nil, fault.From(err).At(t.place())
	}
	t.layouts.Store(specID, layout)
	return layout, nil
}

// readOptions are for reading one file after another.
func (t *table) readOptions(columns schema.Schema) read.Options {
	return read.Options{
		Schema: columns, NameMapping: t.Properties[metadata.NameMappingProperty], Limits: t.limits, NoPositions: true, Deletes: &read.DeleteCache{},
	}
}

// shareOut returns how many of some files to read at once, and sets the options for that.
func (t *table) shareOut(options *read.Options, files int) (atOnce int) {
	if options.Serial = files >= t.limits.Workers; !options.Serial {
		return 1
	}
	options.Gate = read.Gate{AtOnce: t.limits.Workers, Mutex: new(sync.Mutex)}
	return t.limits.Workers
}

func (t *table) newFiles(prefix string, columns schema.Schema, spec partition.Spec) *writer.Files {
	return writer.NewFiles(writer.FilesConfig{
		Storage: t.Storage, Prefix: prefix, Schema: columns, Partition: spec, Properties: t.settings(), Limits: t.limits,
	})
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }
