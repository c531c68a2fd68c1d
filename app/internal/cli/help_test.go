package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/cobra"

	"tailroom/internal/shareddata"
	"tailroom/replay/scenario"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, allCommands(sub)...)
	}
	return all
}

// understands parses a line that starts with tailroom, and runs nothing.
func understands(t *testing.T, line string) {
	t.Helper()
	words, err := shellwords.Parse(line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	if comment := slices.Index(words, "#"); comment >= 0 {
		words = words[:comment]
	}
	root := new(app).root()
	root.InitDefaultCompletionCmd()
	cmd, args, err := root.Find(words[1:])
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err != nil {
		t.Errorf("%s: %v", line, err)
	}
}

func understandsAll(t *testing.T, script string) (lines int) {
	t.Helper()
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "tailroom ") {
			understands(t, line)
			lines++
		}
	}
	return lines
}

func manualPage(t *testing.T, name string) string {
	page, err := os.ReadFile(filepath.Join(shareddata.ModuleRoot(t), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestEveryCommandHasHelpExamplesAndAManualEntry(t *testing.T) {
	s, manual := newShell(t), manualPage(t, "commands.md")
	for _, cmd := range allCommands(new(app).root()) {
		path := cmd.CommandPath()
		if help := s.ok(append(strings.Fields(path)[1:], "--help")...); cmd.Short == "" || !strings.Contains(help, "Examples:") {
			t.Errorf("%s has no summary or no example", path)
		}
		understandsAll(t, cmd.Example)
		if cmd.Parent() == cmd.Root() && !strings.Contains(manual, "`"+cmd.Name()) {
			t.Errorf("docs/commands.md does not list %s", path)
		}
	}
}

func TestTheManualsCommandsAreUnderstood(t *testing.T) {
	pages := []string{
		"accuracy.md", "aggregates.md", "calibration.md", "capacity.md", "commands.md", "compare.md", "days.md",
		"deployment.md", "diagnosis.md", "from-log.md", "gpu-engine.md", "host-kv.md", "incidents.md", "launch.md",
		"local-engine.md", "metrics.md", "parallelism.md", "planning.md", "plugin.md", "recipes.md", "reports.md",
		"scheduling.md", "server.md", "sessions.md", "speculation.md", "stock-knobs.md", "storage.md", "traffic.md",
		"tuning.md", "tutorial.md",
	}
	for _, name := range pages {
		if understandsAll(t, manualPage(t, name)) == 0 {
			t.Errorf("docs/%s shows no command", name)
		}
	}
}

func TestHelpListsEveryKnob(t *testing.T) {
	help := strings.ReplaceAll(newShell(t).ok("replay", "--help"), "[no-]", "")
	for _, k := range scenario.Knobs() {
		if _, group, _ := strings.Cut(help, "\n"+string(k.Group)+":\n"); !strings.Contains(group, "  --"+k.Flag()) {
			t.Errorf("--%s is not under %s", k.Flag(), k.Group)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	s := shellWithTwoRuns(t)
	for want, args := range map[string][]string{
		"tailroom ":                {"--version"},
		"__start_tailroom":         {"completion", "bash"},
		"h200\n":                   {"__complete", "replay", "--gpu", "h2"},
		"vllm-0.10\n":              {"__complete", "replay", "--engine", ""},
		"sample:starved-prompts\n": {"__complete", "replay", "sample:s"},
		"2\tafter\n1\tbefore\n":    {"__complete", "compare", ""},
		"before\n":                 {"__complete", "show", "b"},
	} {
		if got := s.ok(args...); !strings.Contains(got, want) {
			t.Errorf("tailroom %q printed %.200q, without %q", args, got, want)
		}
	}
}
