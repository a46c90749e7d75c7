package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/server/params"
	"github.com/lakeload/lakeload/internal/syncs"
)

type object = map[string]any

// openAPI describes the routes. Their options and replies come from the options and types that they use.
func (s *Server) openAPI(x *exchange, _ option.Set) error {
	known, paths := schemas{}, map[string]object{}
	for _, r := range s.routes() {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = r.describe(known)
	}
	x.sendJSON(http.StatusOK, object{
		"openapi": "3.1.0",
		"info": object{
			"title": "Lakeload", "version": s.config.Version,
			"description": "Create a stream, upload its slots from anywhere, and commit: all of its rows become visible, exactly once.",
		},
		"security":   []object{{"token": []string{}}},
		"paths":      paths,
		"components": object{"schemas": known, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	})
	return nil
}

func content(mediaType string, schema object) object {
	return object{mediaType: object{"schema": schema}}
}

func (r route) describe(known schemas) object {
	responses := object{"default": object{
		"description": "The request failed. 429 and 503 are worth repeating.", "content": content("application/json", known.of(reflect.TypeOf(failure{}))),
	}}
	for _, status := range r.statuses {
		response := object{"description": http.StatusText(status)}
		if mediaType, isMediaType := r.reply.(string); isMediaType {
			response["content"] = object{mediaType: object{}}
		} else {
			response["content"] = content("application/json", known.of(reflect.TypeOf(r.reply)))
		}
		responses[strconv.Itoa(status)] = response
	}
	operation := object{"operationId": r.id, "summary": r.summary, "responses": responses}
	if r.path == healthPath || r.path == readyPath {
		operation["security"] = []object{}
	}
	parameters, properties := pathParameters(r.path), object{}
	for _, o := range r.options {
		if r.method == http.MethodPost {
			properties[params.Name(o)] = optionSchema(o)
		} else {
			parameters = append(parameters, object{"name": params.Name(o), "in": "query", "schema": optionSchema(o)})
		}
	}
	operation["parameters"] = parameters
	if len(properties) > 0 {
		operation["requestBody"] = object{"content": content("application/json", object{"type": "object", "properties": properties, "additionalProperties": false})}
	}
	if r.method == http.MethodPut {
		bodies := object{"application/octet-stream": object{}}
		for mediaType := range formats {
			bodies[mediaType] = object{}
		}
		operation["requestBody"] = object{"description": "One file, plain or compressed with gzip or zstd.", "content": bodies}
	}
	return operation
}

func pathParameters(pattern string) []object {
	parameters := []object{}
	for segment := range strings.SplitSeq(pattern, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			schema := object{"type": "string"}
			if name == "slot" {
				schema = object{"type": "integer", "minimum": 0}
			}
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": schema})
		}
	}
	return parameters
}

func optionSchema(o *option.Option) object {
	schema := object{"type": "string", "description": strings.ReplaceAll(o.Help, "`", "")}
	switch {
	case o.Type.IsSwitch():
		schema["type"] = "boolean"
	case o.Type.OrShare:
		delete(schema, "type")
		schema["anyOf"] = []object{{"type": "integer"}, {"type": "string"}}
	case o.Type.Name == option.Number.Name:
		schema["type"] = "integer"
	case o.Type.IsList():
		schema["type"], schema["items"] = "array", object{"type": "string"}
	}
	return schema
}

// schemaNames become the names of types in generated clients, so they never change. Other structs are described in place.
var schemaNames = map[reflect.Type]string{
	reflect.TypeFor[engine.Status](): "Stream",
	reflect.TypeFor[load.Report]():   "CommitResult",
	reflect.TypeFor[syncs.Status]():  "Sync",
	reflect.TypeFor[syncs.Run]():     "SyncRun",
	reflect.TypeFor[failure]():       "Failure",
	reflect.TypeFor[fault.Error]():   "Error",
}

// schemas are the JSON Schemas of the named structs met so far, by name.
type schemas map[string]object

func (known schemas) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[json.RawMessage]():
		return object{}
	case t == reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	case kind == reflect.Pointer:
		return known.of(t.Elem())
	case kind == reflect.Slice:
		return object{"type": "array", "items": known.of(t.Elem())}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.String:
		return object{"type": "string"}
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return object{"type": "integer", "format": "int64"}
	case kind != reflect.Struct:
		return object{}
	}
	schema, name := object{"type": "object"}, schemaNames[t]
	schema["properties"], schema["required"] = known.members(t)
	if name == "" {
		return schema
	}
	known[name] = schema
	return object{"$ref": "#/components/schemas/" + name}
}

func (known schemas) members(t reflect.Type) (properties object, required []string) {
	properties, required = object{}, []string{}
	for field := range t.Fields() {
		name, omitted, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			inner, innerRequired := known.members(field.Type)
			maps.Copy(properties, inner)
			required = append(required, innerRequired...)
		case name == "" || name == "-":
		case omitted != "":
			properties[name] = known.of(field.Type)
		case field.Type.Kind() == reflect.Pointer:
			properties[name], required = object{"anyOf": []object{known.of(field.Type), {"type": "null"}}}, append(required, name)
		default:
			properties[name], required = known.of(field.Type), append(required, name)
		}
	}
	return properties, required
}
