package load

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// hashKey is the secret of --hash. It is in no option, so that no stream, file of syncs or list of processes shows it.
type hashKey []byte

func (r columnRules) hashKey() (hashKey, error) {
	key := os.Getenv("LAKELOAD_HASH_KEY")
	if key == "" && len(r.hashed) > 0 {
		return nil, fault.New(fault.Usage, "--hash needs a secret key in LAKELOAD_HASH_KEY").
			WithHint("make one with `openssl rand -hex 32`, and keep it, since every later load needs the same")
	}
	return hashKey(key), nil
}

// fingerprint is stored with tables, so it must never change. Its message is not UTF-8, and so is no value's text.
func (k hashKey) fingerprint() string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte("\xfflakeload"))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

func (k hashKey) hash(values *rows.Column) *rows.Column {
	hashed := rows.NewColumn(values.Type)
	hashed.Data, hashed.Null, hashed.Omitted = make([]byte, 0, 2*sha256.Size*values.Len), values.Null, values.Omitted
	mac, sum := hmac.New(sha256.New, k), make([]byte, 0, sha256.Size)
	for row := range values.Len {
		if !values.IsNull(row) {
			mac.Reset()
			mac.Write(values.Bytes(row))
			hashed.Data = hex.AppendEncode(hashed.Data, mac.Sum(sum))
		}
		hashed.Offsets = append(hashed.Offsets, int32(len(hashed.Data)))
	}
	hashed.Len = values.Len
	return hashed
}

// hashedPaths returns the paths of the fields that --hash names.
func (r columnRules) hashedPaths(columns schema.Schema) (paths []string) {
	for _, name := range r.hashed {
		if field, path, _ := r.naming.Lookup(columns, name); field != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// checkHashed makes sure that a column's values are all hashed under one key, or none are. table is nil if its rows cannot be
// asked, and no column can then start to be hashed.
func (r columnRules) checkHashed(known schema.Schema, table *tableValues) (err error) {
	key, err := r.hashKey()
	paths := r.hashedPaths(known)
	known.Walk(func(path string, field *schema.Field) {
		switch named := slices.Contains(paths, path); {
		case err != nil, !named && field.Origin.Hashed == "", named && field.Origin.Hashed == key.fingerprint():
		case !named && field.Origin.InputName != "" && slices.Contains(r.hashed, field.Origin.InputName):
			err = fault.New(fault.SchemaMismatch, "the table's hashed column %q has been renamed to %q", field.Origin.InputName, path).
				WithHint("add --rename %s", shell.Join(field.Origin.InputName+"="+path))
		case !named:
			err = fault.New(fault.SchemaMismatch, "column %q is hashed, so every load of the table must hash it", path).
				WithHint("add --hash %s, with the table's key in LAKELOAD_HASH_KEY; if the input has another name for it, also --rename %s", shell.Join(path), shell.Join("NAME="+path))
		case field.Origin.Hashed != "":
			err = fault.New(fault.SchemaMismatch, "column %q was hashed under another key than the one in LAKELOAD_HASH_KEY", path).
				WithHint("set the table's key; to change the key, load the whole source into a new table")
		case field.ID != 0:
			err = checkNoClearValues(path, *field, table)
		}
	})
	return err
}

func checkNoClearValues(path string, field schema.Field, table *tableValues) error {
	if table == nil {
		return fault.New(fault.SchemaMismatch, "the stream was created without --hash %s", shell.Join(path)).WithHint("give it when the stream is created")
	}
	filled, err := table.holdsValues(field.ID)
	if !filled {
		return err
	}
	return fault.New(fault.SchemaMismatch, "column %q holds values that are not hashed", path).
		WithHint("load the whole source into a new table, or into this one with --mode overwrite --evolve; its older snapshots then keep the clear text until they expire")
}

// markHashed records the key in the origins of the hashed fields.
func (r columnRules) markHashed(columns schema.Schema) (err error) {
	key, err := r.hashKey()
	paths := r.hashedPaths(columns)
	columns.Walk(func(path string, field *schema.Field) {
		switch {
		case err != nil || !slices.Contains(paths, path):
		case field.Type.Kind != schema.String || field.HoldsJSON():
			err = fault.New(fault.SchemaMismatch, "--hash stores text, but column %q is %s", path, field.Type).
				WithHint("make it a string with %s", schema.RetypeFlags(path, "string"))
		default:
			field.Declare(field.Type)
			field.Origin.Hashed, field.Origin.Spelling = key.fingerprint(), schema.Spelling{}
		}
	})
	return err
}
