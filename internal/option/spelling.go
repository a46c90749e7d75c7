package option

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
)

// Spelling is how a front end other than the CLI writes options.
type Spelling struct {
	// Name returns "" for an option that the front end cannot set, which then stays a flag.
	Name func(*Option) string
	// Assign stands between a name and its value.
	Assign string
	// Choice spells one of an option's choices. If it is nil they stay as they are.
	Choice func(string) string
}

// GoName returns the name of the option's field in the Go API.
func (o *Option) GoName() string {
	if name := goNames[o.Name]; name != "" {
		return name
	}
	return CamelCase(o.Name)
}

// GoShareName returns the name of the second field of an option whose type is OrShare.
func (o *Option) GoShareName() string { return strings.TrimSuffix(o.GoName(), "Rows") + "Share" }

// CamelCase turns "merge-on-read" into "MergeOnRead".
func CamelCase(words string) (name string) {
	for word := range strings.SplitSeq(strings.ToLower(words), "-") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}

// mentions finds each flag with the word after it. Its first choices match what must stay as it is: a user's text in
// quotes, a list of columns, and a command to paste, between backticks or to the end of its clause.
var mentions = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|columns are .*|\bloader (?:'[^']*'|[^';])*|(^|[\s(])--([a-z]+(?:-[a-z]+)*)\b(?:(=| )([\w'](?:[\w-]|\.\w)*=?))?`)
})

// typeAndEvolve finds the advice to give both flags. Without their dashes the second would look like part of the first one's value.
var typeAndEvolve = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`((?:with|adding) --type (?:'[^']*'|\S+)) --evolve`) })

// Text rewrites the flags in a message.
func (s Spelling) Text(message string) string {
	if !strings.Contains(message, "--") {
		return message
	}
	message = typeAndEvolve().ReplaceAllString(message, "$1 and --evolve")
	return mentions().ReplaceAllStringFunc(message, func(match string) string {
		parts := mentions().FindStringSubmatch(match)
		before, o, between, next := parts[1], Find(parts[2]), parts[3], parts[4]
		if o == nil || s.Name(o) == "" {
			return match
		}
		isChoice := slices.ContainsFunc(o.Type.Choices, func(choice string) bool { return strings.EqualFold(choice, next) })
		if isChoice && s.Choice != nil {
			next = s.Choice(next)
		}
		// A word in lower case goes on with the sentence. Any other is the option's value.
		if isChoice || between == "=" || !o.Type.IsSwitch() && strings.Trim(next, "abcdefghijklmnopqrstuvwxyz") != "" {
			between = s.Assign
		}
		return before + s.Name(o) + between + next
	})
}

// Error returns an error that names options as the front end does. It takes nil too.
func (s Spelling) Error(err *fault.Error) *fault.Error {
	if err == nil {
		return nil
	}
	spelled := *err
	// A message about no option may quote a server or a row, in which a flag is just text.
	if spelled.Hint = s.Text(err.Hint); err.Option != "" || err.Code == fault.Usage {
		spelled.Message = s.Text(err.Message)
	}
	if strings.HasPrefix(err.Location, "--") {
		spelled.Location = s.Text(err.Location)
	}
	if o := Find(err.Option); o != nil && s.Name(o) != "" {
		spelled.Option = s.Name(o)
	}
	return &spelled
}
