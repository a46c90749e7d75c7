package json

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// outline is what a walker has learnt of a document, to advise on --records.
type outline struct {
	// name is the path of the latest member that has one.
	name   []byte
	arrays []array
	// keys are the first of the document's own. Only a walker that surveys keeps them.
	keys    []string
	surveys bool
	// absent says that the array is missing or null.
	absent bool
	// reached says that a path with a * has led to an array elsewhere in the document.
	reached bool
	// keyed says that an object of objects stands in its place. objectDepth is that object's, while it is open.
	keyed       bool
	objectDepth int
}

type array struct {
	path    string
	objects int
	onPath  bool
}

// outlineSize bounds an outline's lists.
const outlineSize = 64

// enter describes the container that opens. Arrays inside the elements of other arrays are parts of rows, and go unnamed,
// unless the path leads there or the document is a list of pages.
func (w *walker) enter(opener byte) container {
	c := container{closer: opener + 2, steps: w.steps, name: -1, array: -1}
	w.reached = w.reached || w.steps != offPath && w.steps == len(w.path.steps)
	if w.inDocument() && w.top().name < 0 {
		return c
	}
	if opener == '{' || !w.inDocument() || w.steps != offPath && w.steps < len(w.path.steps) {
		c.name = len(w.name)
	}
	if opener == '[' && w.inDocument() {
		c.array = slices.IndexFunc(w.arrays, func(a array) bool { return a.path == string(w.name) })
		if c.array < 0 && len(w.arrays) < outlineSize {
			c.array, w.arrays = len(w.arrays), append(w.arrays, array{path: string(w.name), onPath: w.steps != offPath})
		}
	}
	return c
}

func (w *walker) nameMember(in *container, key []byte) {
	switch {
	case in.name < 0:
	case in.closer == '}':
		w.name = appendKey(w.name[:in.name], key)
		if w.surveys && len(w.open) == 1 && len(w.keys) < outlineSize {
			w.keys = append(w.keys, string(key))
		}
	case in.name == 0:
		w.name = append(w.name[:0], '*')
	default:
		w.name = append(w.name[:in.name], ".*"...)
	}
}

var (
	rowsName   = regexp.MustCompile(`(?i)(^|\.)(data|results?|records|rows|hits|features|value|edges|nodes|docs|documents)$`)
	pagingName = regexp.MustCompile(`(?i)page|paging|pagina|^_?next|next_?link|cursor|^offset$|has_?more|total_?(count|results|size)|^_?meta$`)
	errorsName = regexp.MustCompile(`(?i)error|warning`)
	linksName  = regexp.MustCompile(`(?i)link|warning`)
	idName     = regexp.MustCompile(`(?i:^_?id|[_ -]id)$|[a-z]I[dD]$`)
)

// ranked has the likeliest arrays of rows first.
func (o *outline) ranked() []array {
	rank := func(a array) int {
		if a.objects > 0 && rowsName.MatchString(a.path) {
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(o.arrays), func(a, b array) int {
		return cmp.Or(rank(b)-rank(a), b.objects-a.objects)
	})
}

// wrapped returns the path of the array that the document seems to be only a wrapper for, if there is one. Among other
// documents it takes more to seem so, since an order with its items has the same shape as a page.
func (o *outline) wrapped(alone bool) string {
	arrays := o.ranked()
	if len(arrays) == 0 || arrays[0].objects == 0 {
		return ""
	}
	paged, identified := slices.ContainsFunc(o.keys, pagingName.MatchString), slices.ContainsFunc(o.keys, idName.MatchString)
	usual := rowsName.MatchString(arrays[0].path)
	if alone || len(o.keys) == 1 || paged && usual || !identified && (paged || usual) {
		return arrays[0].path
	}
	return ""
}

// mayBeEmptyPage reports a document that lacks the array, and has no rows in another place either.
func (o *outline) mayBeEmptyPage() bool {
	elsewhere := func(a array) bool {
		return a.objects > 0 && !a.onPath && !linksName.MatchString(a.path) && !pagingName.MatchString(topKey(a.path))
	}
	return o.absent && (o.reached || !slices.ContainsFunc(o.arrays, elsewhere))
}

func (w *walker) errMissed() error {
	var paths []string
	arrays := w.ranked()
	for _, a := range arrays[:min(len(arrays), 8)] {
		paths = append(paths, a.path)
	}
	has, hint := "the document has no arrays", "if the file's objects are the rows, leave out --records"
	if len(paths) > 0 {
		has = "the document's arrays are " + strings.Join(paths, ", ")
		if arrays[0].objects > 0 && errorsName.MatchString(paths[0]) {
			hint = "if it is an error message, get the page again"
		} else if arrays[0].objects > 0 && paths[0] != w.path.String() {
			hint = "use " + recordsFlag(paths[0])
		}
	}
	if w.keyed {
		hint += "; if each of its members is a row, load them with " + throughJq(w.file, "[inputs | "+w.path.forJq()+" | to_entries[] | {_key: .key} + .value]")
	}
	if w.mayBeEmptyPage() {
		hint += fmt.Sprintf("; if such a document is a page without rows, and no error message, use %s", recordsFlag(w.path.String()+"?"))
	}
	return fault.New(fault.BadInput, "--records finds no array: %s, and %s", w.missed, has).WithHint("%s", hint)
}

// miss keeps the first reason, unless an optional path could excuse that and not this one.
func (w *walker) miss(steps int, what string, absent bool) {
	if w.missed == "" || w.absent && !absent {
		w.missed, w.absent = Path{steps: w.path.steps[:steps]}.String()+" is "+what, absent
	}
}
