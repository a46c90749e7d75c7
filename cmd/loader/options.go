package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/internal/option"
)

// optionFlag is an option as a flag. Setting it adds to a set.
type optionFlag struct {
	option *option.Option
	given  *option.Set
	// text is the last value, as it was typed.
	text string
}

func (f *optionFlag) Type() string   { return f.option.Type.Name }
func (f *optionFlag) String() string { return f.text }

func (f *optionFlag) Set(text string) error {
	f.text = text
	return f.given.Add(f.option, text)
}

// addOptions defines a flag for each option of some stages, and returns the set that they fill.
func addOptions(flags *pflag.FlagSet, stages option.Stage) *option.Set {
	given := &option.Set{}
	flags.SortFlags = false
	for _, group := range option.Groups(stages) {
		for _, o := range group.Options {
			flag := flags.VarPF(&optionFlag{option: o, given: given}, o.Name, map[string]string{"table": "t"}[o.Name], o.Help)
			flag.Annotations = map[string][]string{headingKey: {group.Title}}
			if o.Type.IsSwitch() {
				flag.NoOptDefVal = "true"
			}
		}
	}
	return given
}

// mayBeEmptyKey marks a flag for which an empty value means something.
const mayBeEmptyKey = "may-be-empty"

// refuseEmpty does for a command's own flags what a set does for options.
func refuseEmpty(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		if _, isOption := flag.Value.(*optionFlag); !isOption && flag.Annotations[mayBeEmptyKey] == nil && (len(values) == 0 || slices.Contains(values, "")) {
			err = option.ErrEmpty(flag.Name)
		}
	})
	return err
}
