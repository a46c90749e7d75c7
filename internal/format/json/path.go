package json

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Path leads from a document to the array that holds its rows. Without steps, the document is that array.
type Path struct {
	steps []step
	// optional says that a document has no rows if the array is missing or null.
	optional bool
}

// step is a key, a position in an array, or any of them.
type step struct {
	key string
	any bool
}

var firstStep = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|([^."\[][^.\[]*)|\[(\d+|\*?)\])(\.|\[|$)`)

// ParsePath reads the value of --records. It lets pass what jq and JSONPath put around a path.
func ParsePath(given string) (path Path, err error) {
	rest := strings.TrimPrefix(strings.TrimPrefix(given, "$."), ".")
	rest, path.optional = strings.CutSuffix(rest, "?")
	for rest = strings.TrimSuffix(strings.TrimSuffix(rest, "[]"), "[*]"); rest != ""; {
		found := firstStep.FindStringSubmatch(rest)
		if found == nil {
			return path, errPath(given)
		}
		next := step{key: found[2] + found[3]}
		next.any = rest[0] != '"' && (next.key == "*" || next.key == "")
		if rest[0] == '"' {
			end, _ := jsonscan.String([]byte(rest), 0)
			if end < 0 {
				return path, errPath(given)
			}
			key, _ := jsonscan.Unescape(nil, []byte(found[1]))
			next.key = string(key)
		}
		path.steps, rest = append(path.steps, next), rest[len(strings.TrimSuffix(found[0], "[")):]
	}
	return path, nil
}

func errPath(given string) error {
	return fault.New(fault.Usage, "--records %q is not a path", given).
		WithHint(`put dots between the keys, and double quotes around a key that has a dot or a bracket: --records 'result."odata.items"'`)
}

// appendKey spells one more key of a path.
func appendKey(path, key []byte) []byte {
	if len(path) > 0 {
		path = append(path, '.')
	}
	if len(key) > 0 && !strings.ContainsAny(string(key), ".\"*?[$\r\n") {
		return append(path, key...)
	}
	return jsonscan.AppendString(path, key)
}

// String spells the path without its question mark.
func (p Path) String() string {
	var spelled []byte
	for i, s := range p.steps {
		switch {
		case !s.any:
			spelled = appendKey(spelled, []byte(s.key))
		case i == 0:
			spelled = append(spelled, '*')
		default:
			spelled = append(spelled, ".*"...)
		}
	}
	return string(spelled)
}

// inside spells the path to the arrays that this one's array holds.
func (p Path) inside() string { return strings.TrimPrefix(p.String()+".*", ".") }

// forJq spells the path as jq does.
func (p Path) forJq() string {
	spelled := "."
	for _, s := range p.steps {
		if _, err := strconv.Atoi(s.key); s.any || err == nil {
			spelled += "[" + strings.TrimSuffix(s.key, "*") + "]"
		} else {
			spelled += "[" + string(jsonscan.AppendString(nil, []byte(s.key))) + "]"
		}
	}
	return spelled
}

func recordsFlag(path string) string { return "--records " + shell.Join(path) }
