package files

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// ofTable is the key of every column that the table or --schema has.
const ofTable = ""

// kinship divides files into families, within which shared columns lead from each file to each other.
type kinship struct {
	naming schema.Naming
	known  *schema.Matcher
	// columns has the new ones by a key that all their spellings share.
	columns map[string]schema.Field
	// parents leads from each key to the one that stands for its family, of which there are count.
	parents map[string]string
	count   int
	// files has one key of each file, and latest all of the last one's.
	files  map[*file]string
	latest []string
}

// newKinship counts the table as a family once a file has one of its columns, or if earlier files have filled it.
func newKinship(request source.Request, filled bool) *kinship {
	k := &kinship{
		naming: request.Naming, known: request.Naming.Matcher(request.Expected()),
		columns: map[string]schema.Field{}, parents: map[string]string{}, files: map[*file]string{},
	}
	if filled && len(request.Known) > 0 {
		k.found(ofTable)
	}
	return k
}

// meet returns a column's key.
func (k *kinship) meet(column schema.Field) string {
	if at, err := k.known.Find(column.Name); at >= 0 || err != nil {
		k.found(ofTable)
		return ofTable
	}
	name := k.naming.NewName(column.Name)
	key := "." + schema.Essence(name)
	if _, met := k.columns[key]; !met {
		k.columns[key] = schema.Schema{{Name: name, Type: column.Type}}.Settle()[0]
	}
	return key
}

func (k *kinship) found(key string) {
	if _, has := k.parents[key]; !has {
		k.parents[key] = key
		k.count++
	}
}

func (k *kinship) root(key string) string {
	for k.parents[key] != key {
		k.parents[key] = k.parents[k.parents[key]]
		key = k.parents[key]
	}
	return key
}

func (k *kinship) add(f *file, columns schema.Schema) {
	k.latest = k.latest[:0]
	for _, column := range columns {
		key := k.meet(column)
		k.found(key)
		if k.latest = append(k.latest, key); len(k.latest) == 1 {
			k.files[f] = key
		}
		// The table's key is the least, so it stays a root.
		if a, b := k.root(key), k.root(k.files[f]); a != b {
			k.parents[max(a, b)] = min(a, b)
			k.count--
		}
	}
}

// family is some related files, and what speaks for their being the data.
type family struct {
	files    []*file
	hasTable bool
	// column is one of theirs, if they have none of the table's.
	column schema.Field
	// named counts the files whose names tell a format.
	named, columns int
	size           int64
}

// outranks reports whether a family is clearly the data, and not the other.
func (f *family) outranks(other *family) bool {
	return f.hasTable || !other.hasTable && cmp.Or(f.named-other.named, len(f.files)-len(other.files)) > 0
}

// families returns the likeliest first. Their files are in the order of a list.
func (k *kinship) families(list []*file) (all []*family) {
	byRoot := map[string]*family{}
	if _, counts := k.parents[ofTable]; counts {
		all = append(all, &family{hasTable: true})
		byRoot[ofTable] = all[0]
	}
	for _, f := range list {
		key, entered := k.files[f]
		if !entered {
			continue
		}
		own := byRoot[k.root(key)]
		if own == nil {
			own = &family{column: k.columns[key]}
			byRoot[k.root(key)], all = own, append(all, own)
		}
		if own.files, own.size = append(own.files, f), own.size+f.size; namesFormat(f.name) {
			own.named++
		}
	}
	for key := range k.parents {
		byRoot[k.root(key)].columns++
	}
	slices.SortStableFunc(all, func(a, b *family) int {
		switch {
		case a.outranks(b):
			return -1
		case b.outranks(a):
			return 1
		}
		return cmp.Or(b.columns-a.columns, cmp.Compare(b.size, a.size))
	})
	return all
}

// namesFormat reports whether a name is like orders.csv or orders.jsonl.gz.
func namesFormat(name string) bool {
	return slices.ContainsFunc(strings.Split(filepath.Base(name), ".")[1:], func(ending string) bool {
		named, _ := formatNamed(ending)
		return named != nil
	})
}
