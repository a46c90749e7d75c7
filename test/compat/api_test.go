//go:build unix

package compat

import (
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/promise"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const module = "github.com/lakeload/lakeload/"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	list.Dir, list.Stderr = services.Root(t), os.Stderr
	output, err := list.Output()
	testkit.Check(t, err)
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

// compiled returns the packages as the compiler has described them.
func compiled(t *testing.T, paths ...string) (packages []*types.Package) {
	services.WatchSource(services.Root(t))
	exports := map[string]string{}
	for _, line := range goList(t, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...) {
		path, export, _ := strings.Cut(line, " ")
		exports[path] = export
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		pkg, err := reader.Import(path)
		testkit.Check(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// TestPromisedGoAPI covers the packages that the manual shows. The others can change freely.
func TestPromisedGoAPI(t *testing.T) {
	var lines []string
	for _, pkg := range compiled(t, module+"bulkload", module+"bulkload/lake", module+"datahub", module+"datahub/datahubtest") {
		api := surface{pkg: pkg}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				api.object(pkg.Scope().Lookup(name))
			}
		}
		lines = append(lines, api.lines...)
	}
	promise.Keep(t, "api.txt", lines)
}

func TestPromisedErrorCodes(t *testing.T) {
	scope := compiled(t, module+"internal/fault")[0].Scope()
	var lines []string
	for _, name := range scope.Names() {
		if code, ok := scope.Lookup(name).(*types.Const); ok && code.Type() == scope.Lookup("Code").Type() {
			lines = append(lines, constant.StringVal(code.Val()))
		}
	}
	promise.Keep(t, "errors.txt", lines)
}

func TestPromisedSettings(t *testing.T) {
	var lines []string
	for _, setting := range option.Of(option.Setting) {
		lines = append(lines, setting.Name+" "+settings.Variable(setting))
	}
	promise.Keep(t, "settings.txt", append(lines, variablesInSource(t)...))
}

var (
	variableName = regexp.MustCompile(`"((?:LAKELOAD|KAFKA|SCHEMA_REGISTRY|DATAHUB|TRINO)_[A-Z_]+)"`)
	// Some variables are a caller's prefix joined to one of several endings.
	variablePrefix = regexp.MustCompile(`FromEnvironment\("([A-Z_]+)"\)`)
	variableEnding = regexp.MustCompile(`Getenv\(prefix ?\+ ?"([A-Z_]+)"\)`)
)

// variablesInSource finds the variables that are no setting's, such as those of credentials, in the program's own files.
func variablesInSource(t *testing.T) (lines []string) {
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	var source []byte
	for _, path := range goList(t, "-deps", "-f", ownFiles, "./cmd/loader") {
		file, err := os.ReadFile(path)
		testkit.Check(t, err)
		source = append(source, file...)
	}
	for _, match := range variableName.FindAllSubmatch(source, -1) {
		lines = append(lines, "variable "+string(match[1]))
	}
	for _, prefix := range variablePrefix.FindAllSubmatch(source, -1) {
		for _, ending := range variableEnding.FindAllSubmatch(source, -1) {
			lines = append(lines, "variable "+string(prefix[1])+string(ending[1]))
		}
	}
	return lines
}

// surface spells a package's API so that a change which can break a caller changes a line, and any other only adds one.
type surface struct {
	pkg   *types.Package
	lines []string
}

func (s *surface) add(format string, args ...any) {
	s.lines = append(s.lines, strings.TrimPrefix(s.pkg.Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (s *surface) object(object types.Object) {
	switch name, typ := object.Name(), object.Type(); object := object.(type) {
	case *types.Const:
		s.add("const %s %s = %s", name, s.spell(typ), object.Val().ExactString())
	case *types.Var:
		s.add("var %s %s", name, s.spell(typ))
	case *types.Func:
		s.add("func %s%s", name, s.signature(object.Signature()))
	case *types.TypeName:
		// An alias shows the members of its type, which may be in an internal package.
		typ = types.Unalias(typ)
		if named, ok := typ.(*types.Named); ok {
			name += s.typeParameters(named.TypeParams())
		}
		s.definition(name, typ)
		s.methods(name, typ)
	}
}

func (s *surface) definition(name string, typ types.Type) {
	switch underlying := typ.Underlying().(type) {
	case *types.Struct:
		s.add("type %s struct", name)
		for field := range underlying.Fields() {
			if !field.Exported() {
				continue
			}
			s.add("field %s.%s %s", name, field.Name(), s.spell(field.Type()))
			// A struct with no such field is a handle, which nobody compares by value.
			if types.Comparable(typ) {
				s.add("type %s is comparable", name)
			}
		}
	case *types.Interface:
		// A further method would break those who implement it.
		s.add("type %s interface of %d methods", name, underlying.NumMethods())
	default:
		s.add("type %s %s", name, s.spell(underlying))
	}
}

func (s *surface) methods(name string, typ types.Type) {
	onValue := types.NewMethodSet(typ)
	for receiver, set := range map[string]*types.MethodSet{name: onValue, "*" + name: types.NewMethodSet(types.NewPointer(typ))} {
		for selection := range set.Methods() {
			if method := selection.Obj(); method.Exported() && (set == onValue || onValue.Lookup(method.Pkg(), method.Name()) == nil) {
				s.add("method (%s) %s%s", receiver, method.Name(), s.signature(selection.Type().(*types.Signature)))
			}
		}
	}
}

// signature leaves out the parameters' names, on which no caller depends.
func (s *surface) signature(signature *types.Signature) string {
	list := func(tuple *types.Tuple, variadic bool) string {
		var spelled []string
		for variable := range tuple.Variables() {
			spelled = append(spelled, s.spell(variable.Type()))
		}
		if last := len(spelled) - 1; variadic {
			spelled[last] = "..." + strings.TrimPrefix(spelled[last], "[]")
		}
		return "(" + strings.Join(spelled, ", ") + ")"
	}
	text := s.typeParameters(signature.TypeParams()) + list(signature.Params(), signature.Variadic())
	if signature.Results().Len() > 0 {
		text += " " + list(signature.Results(), false)
	}
	return text
}

func (s *surface) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var spelled []string
	for parameter := range list.TypeParams() {
		spelled = append(spelled, parameter.String()+" "+s.spell(parameter.Constraint()))
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}

func (s *surface) spell(typ types.Type) string {
	if signature, ok := typ.(*types.Signature); ok {
		return "func" + s.signature(signature)
	}
	return types.TypeString(typ, func(pkg *types.Package) string {
		if pkg == s.pkg {
			return ""
		}
		return strings.TrimPrefix(pkg.Path(), module)
	})
}
