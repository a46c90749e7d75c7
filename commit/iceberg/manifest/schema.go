package manifest

import (
	"fmt"
	"math"

	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// node is a part of an Avro schema.
type node = map[string]any

const partitionFieldID = 102

func record(name string, fields ...any) node {
	return node{"type": "record", "name": name, "fields": append([]any{}, fields...)}
}

func required(id int, name string, avroType any) node {
	return node{"field-id": id, "name": name, "type": avroType}
}

func optional(id int, name string, avroType any) node {
	return node{"field-id": id, "name": name, "type": []any{"null", avroType}, "default": nil}
}

func list(elementID int, element any) node {
	return node{"type": "array", "items": element, "element-id": elementID}
}

// byColumn is a map from a column's id. The id of its value follows that of its key.
func byColumn(keyID int, value string) node {
	pair := record(fmt.Sprintf("k%d_v%d", keyID, keyID+1), required(keyID, "key", "int"), required(keyID+1, "value", value))
	return node{"type": "array", "logicalType": "map", "items": pair}
}

func listSchema() node {
	return record("manifest_file",
		required(500, "manifest_path", "string"), required(501, "manifest_length", "long"),
		required(502, "partition_spec_id", "int"), required(517, "content", "int"),
		required(515, "sequence_number", "long"), required(516, "min_sequence_number", "long"),
		required(503, "added_snapshot_id", "long"),
		required(504, "added_files_count", "int"), required(505, "existing_files_count", "int"), required(506, "deleted_files_count", "int"),
		required(512, "added_rows_count", "long"), required(513, "existing_rows_count", "long"), required(514, "deleted_rows_count", "long"),
		optional(507, "partitions", list(508, record("r508",
			required(509, "contains_null", "boolean"), optional(518, "contains_nan", "boolean"),
			optional(510, "lower_bound", "bytes"), optional(511, "upper_bound", "bytes")))),
		optional(519, "key_metadata", "bytes"))
}

func entrySchema(spec partition.Spec, types []schema.Type) node {
	values := make([]any, len(spec.Fields))
	for i, field := range spec.Fields {
		name := schema.AvroName(field.Name)
		value := optional(field.ID, name, avroType(types[i], field.ID))
		if name != field.Name {
			value["iceberg-field-name"] = field.Name
		}
		values[i] = value
	}
	return record("manifest_entry",
		required(0, "status", "int"), optional(1, "snapshot_id", "long"),
		optional(3, "sequence_number", "long"), optional(4, "file_sequence_number", "long"),
		required(2, "data_file", record("r2",
			required(134, "content", "int"), required(100, "file_path", "string"), required(101, "file_format", "string"),
			required(partitionFieldID, "partition", record("r102", values...)),
			required(103, "record_count", "long"), required(104, "file_size_in_bytes", "long"),
			optional(108, "column_sizes", byColumn(117, "long")), optional(109, "value_counts", byColumn(119, "long")),
			optional(110, "null_value_counts", byColumn(121, "long")), optional(137, "nan_value_counts", byColumn(138, "long")),
			optional(125, "lower_bounds", byColumn(126, "bytes")), optional(128, "upper_bounds", byColumn(129, "bytes")),
			optional(131, "key_metadata", "bytes"), optional(132, "split_offsets", list(133, "long")),
			optional(135, "equality_ids", list(136, "int")), optional(140, "sort_order_id", "int"),
			optional(143, "referenced_data_file", "string"))))
}

func avroType(t schema.Type, fieldID int) any {
	fixed := func(size int) node {
		return node{"type": "fixed", "name": fmt.Sprintf("fixed_%d", fieldID), "size": size}
	}
	switch t.Kind {
	case schema.Date:
		return node{"type": "int", "logicalType": "date"}
	case schema.Time:
		return node{"type": "long", "logicalType": "time-micros"}
	case schema.Timestamp, schema.Timestamptz:
		return node{"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": t.Kind == schema.Timestamptz}
	case schema.Decimal:
		decimal := fixed(decimalSize(t.Precision))
		decimal["logicalType"], decimal["precision"], decimal["scale"] = "decimal", t.Precision, t.Scale
		return decimal
	case schema.UUID:
		uuid := fixed(16)
		uuid["logicalType"] = "uuid"
		return uuid
	case schema.Fixed:
		return fixed(t.Length)
	case schema.Binary:
		return "bytes"
	default:
		return t.Kind.String()
	}
}

// decimalSize returns the fewest bytes that hold so many digits and a sign.
func decimalSize(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}
