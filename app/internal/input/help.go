package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tailroom/replay/scenario"
)

const (
	groupAnnotation = "tailroom_group"
	helpWidth       = 110
	flagWidth       = 38
)

// Group lists flags under a heading of their own in Usage.
func Group(set *pflag.FlagSet, heading string, flags ...string) {
	for _, name := range flags {
		_ = set.SetAnnotation(name, groupAnnotation, []string{heading}) // fails only for an absent flag
	}
}

// Usage writes a command's usage with its flags in groups. Give it to SetUsageFunc.
func Usage(cmd *cobra.Command) error {
	var out strings.Builder
	out.WriteString("Usage:\n")
	if cmd.Runnable() && (cmd.HasParent() || !cmd.HasSubCommands()) {
		fmt.Fprintf(&out, "  %s\n", cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&out, "  %s COMMAND\n\nCommands:\n", cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(&out, "  %-12s%s\n", sub.Name(), sub.Short)
			}
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(&out, "\nExamples:\n%s\n", strings.Trim(cmd.Example, "\n"))
	}
	writeFlags(&out, cmd)
	_, err := fmt.Fprint(cmd.OutOrStderr(), out.String())
	return err
}

func writeFlags(out *strings.Builder, cmd *cobra.Command) {
	headings, lines := []string{"Flags"}, map[string]string{}
	list := func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		heading := "Flags"
		if group := flag.Annotations[groupAnnotation]; len(group) > 0 {
			heading = group[0]
		}
		if !slices.Contains(headings, heading) {
			headings = append(headings, heading)
		}
		lines[heading] += hang(describe(flag))
	}
	cmd.LocalFlags().VisitAll(list)
	cmd.InheritedFlags().VisitAll(list)
	for _, heading := range headings {
		fmt.Fprintf(out, "\n%s:\n%s", heading, lines[heading])
	}
}

func describe(flag *pflag.Flag) (name, help string) {
	value, help := pflag.UnquoteUsage(flag)
	name, byDefault := "--"+flag.Name, flag.DefValue
	if slices.Contains([]string{"false", "0", "0s", "[]"}, byDefault) {
		byDefault = ""
	}
	if v, ok := flag.Value.(*knobFlag); ok {
		switch k := v.knob; k.Kind {
		case scenario.KindBool:
			name = "--[no-]" + flag.Name
		case scenario.KindChoice:
			help += " One of " + strings.Join(k.Choices(), ", ") + "."
		}
		byDefault = cmp.Or(v.knob.Default, byDefault)
	}
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	if byDefault != "" {
		help = strings.TrimSuffix(help, ".") + ". Default: " + byDefault + "."
	}
	return strings.TrimSpace(name + " " + value), help
}

// hang sets help beside a flag, wrapped in a column of its own.
func hang(name, help string) string {
	var done strings.Builder
	line := "  " + name
	for word := range strings.FieldsSeq(help) {
		width := utf8.RuneCountInString(line)
		if (done.Len() == 0 && line == "  "+name && width >= flagWidth) || width+1+utf8.RuneCountInString(word) > helpWidth {
			done.WriteString(line + "\n")
			line = ""
		}
		line = fmt.Sprintf("%-*s %s", flagWidth, line, word)
	}
	return done.String() + line + "\n"
}
