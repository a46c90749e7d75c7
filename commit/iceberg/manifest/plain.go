package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/avro"

	"github.com/lakeload/lakeload/internal/data/partition"
)

// plainSchemas saves parsing the same schema for each of a table's manifests.
var plainSchemas struct {
	sync.Mutex
	byText map[string]*avro.Schema
}

const maxPlainSchemas = 256

// plainSchema returns a schema for the same bytes, without logical types, in which the field with id N is named fN.
func plainSchema(text string) (*avro.Schema, error) {
	plainSchemas.Lock()
	defer plainSchemas.Unlock()
	if plain := plainSchemas.byText[text]; plain != nil {
		return plain, nil
	}
	plain, err := parsePlain(text)
	if err != nil {
		return nil, err
	}
	if plainSchemas.byText == nil || len(plainSchemas.byText) >= maxPlainSchemas {
		plainSchemas.byText = map[string]*avro.Schema{}
	}
	plainSchemas.byText[text] = plain
	return plain, nil
}

func parsePlain(text string) (*avro.Schema, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, err
	}
	simplify(tree)
	written, err := parseTree(tree)
	if err != nil || !dropUnknownFields(tree) {
		return written, err
	}
	known, err := parseTree(tree)
	if err != nil {
		return nil, err
	}
	return avro.Resolve(written, known)
}

func parseTree(tree any) (*avro.Schema, error) {
	text, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return avro.Parse(string(text))
}

// knownFields has the plain name of every field that is written here.
var knownFields = sync.OnceValue(func() map[string]bool {
	known := map[string]bool{}
	for _, root := range []node{listSchema(), entrySchema(partition.Spec{}, nil)} {
		eachRecord(root, func(record node) {
			for _, field := range record["fields"].([]any) {
				known[plainName(field.(node)["field-id"].(int))] = true
			}
		})
	}
	return known
})

// dropUnknownFields reports whether a simplified schema had fields of another format version, which are then skipped.
func dropUnknownFields(tree any) (dropped bool) {
	eachRecord(tree, func(record node) {
		fields, _ := record["fields"].([]any)
		known := slices.DeleteFunc(slices.Clone(fields), func(field any) bool {
			name, _ := field.(node)["name"].(string)
			return !knownFields()[name]
		})
		record["fields"], dropped = known, dropped || len(known) < len(fields)
	})
	return dropped
}

// eachRecord visits the records of a valid schema, parents first, except that of the partition values.
func eachRecord(tree any, visit func(node)) {
	switch tree := tree.(type) {
	case []any:
		for _, child := range tree {
			eachRecord(child, visit)
		}
	case node:
		if tree["name"] == plainName(partitionFieldID) {
			return
		}
		if tree["type"] == "record" {
			visit(tree)
		}
		for _, name := range []string{"type", "fields", "items"} {
			eachRecord(tree[name], visit)
		}
	}
}

func simplify(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, child := range tree {
			simplify(child)
		}
	case node:
		if id, numbered := tree["field-id"].(float64); numbered {
			tree["name"] = plainName(int(id))
		}
		for name, child := range tree {
			switch name {
			case "type", "fields", "items", "values":
				simplify(child)
			case "name", "namespace", "size", "symbols":
			default:
				delete(tree, name)
			}
		}
	}
}

func plainName(id int) string { return fmt.Sprintf("f%d", id) }
