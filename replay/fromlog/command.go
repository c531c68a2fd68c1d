package fromlog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"
	"go.yaml.in/yaml/v3"
)

// findCommand returns the text from the first of the server's own arguments on,
// whether it is run directly, through Python or in its container.
func findCommand(text string) (string, bool) {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") {
			line = ""
		}
		if rest, continued := strings.CutSuffix(line, `\`); continued {
			lines[i] = rest + " "
		} else {
			lines[i] = line + "\n"
		}
	}
	text = strings.Join(lines, "")
	for _, marker := range []string{"vllm serve", "vllm.entrypoints.openai.api_server", "/vllm-openai"} {
		if _, rest, ok := strings.Cut(text, marker); ok {
			return rest[max(0, strings.IndexAny(rest, " \t\n")):], true // past an image's tag
		}
	}
	return text, strings.HasPrefix(strings.TrimSpace(text), "--") && !strings.HasPrefix(strings.TrimSpace(text), "---")
}

// words splits a command that may run over several lines: inside quotes, or
// with each further line beginning with a flag.
func words(command string) ([]string, error) {
	lines := strings.Split(strings.TrimSpace(command), "\n")
	const mostLines = 500
	text := ""
	for i, line := range lines[:min(len(lines), mostLines)] {
		text += " " + line
		// A parser of its own ignores the package's switches, so no variable or backtick is ever expanded.
		args, err := new(shellwords.Parser).Parse(text)
		if err == nil && (i+1 == len(lines) || !strings.HasPrefix(lines[i+1], "-")) {
			if comment := slices.IndexFunc(args, func(a string) bool { return strings.HasPrefix(a, "#") }); comment >= 0 {
				args = args[:comment]
			}
			return args, nil
		}
	}
	return nil, errors.New("the command has a quote or bracket that is never closed")
}

func isFlag(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return strings.HasPrefix(word, "-") && err != nil
}

// takesNoValue reports whether a flag is a switch, so that a word after it may be the model.
func takesNoValue(name string) bool {
	key, _ := canonical(name, "")
	first, _, _ := strings.Cut(key, "_")
	return slices.Contains([]string{"enable", "disable", "no", "trust", "enforce", "async"}, first)
}

func (im *Import) readCommand(command string) error {
	args, err := words(command)
	if err != nil {
		return err
	}
	var given []setting
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		hasNext := i+1 < len(args) && !isFlag(args[i+1])
		switch {
		case !isFlag(args[i]):
			if i == 0 || !slices.ContainsFunc(given, func(s setting) bool { return s.knob == "served_model_name" }) {
				given = append(given, setting{"served_model_name", args[i]})
			}
			continue
		case joined:
		case hasNext && (!takesNoValue(name) || strings.EqualFold(args[i+1], "true") || strings.EqualFold(args[i+1], "false")):
			i++
			value = args[i]
		default:
			value = "true"
		}
		if name != "--config" {
			given = append(given, setting{name, value})
		} else if err := im.readConfigFile(value); err != nil {
			return err
		}
	}
	// The command's own flags win over its config file's, and its model too.
	fromConfig := im.models
	im.models = nil
	for _, s := range given {
		im.flag(s.knob, s.value)
	}
	im.models = append(im.models, fromConfig...)
	return nil
}

func (im *Import) readConfigFile(file string) error {
	if !filepath.IsAbs(file) {
		file = filepath.Join(im.dir, file)
	}
	f, err := os.Open(file)
	if err != nil {
		return fmt.Errorf("the command's --config file cannot be read, so give %s itself: %w", path.Base(file), err)
	}
	data, err := io.ReadAll(io.LimitReader(f, longestText))
	if err = errors.Join(err, f.Close()); err == nil {
		err = im.readConfig(data)
	}
	if err != nil {
		return fmt.Errorf("--config %s: %w", file, err)
	}
	return nil
}

func (im *Import) readConfig(data []byte) error {
	var doc yaml.Node
	if err := yaml.Unmarshal(data, &doc); err != nil {
		return err
	}
	if len(doc.Content) == 0 || doc.Content[0].Kind != yaml.MappingNode {
		return errors.New("it must hold flag names with their values")
	}
	pairs := doc.Content[0].Content
	for i := 0; i+1 < len(pairs); i += 2 {
		value := pairs[i+1]
		if value.Kind == yaml.SequenceNode && len(value.Content) > 0 {
			value = value.Content[0]
		}
		switch {
		case value.Kind == yaml.MappingNode:
			im.flag(pairs[i].Value, "{}")
		case value.Tag != "!!null":
			im.flag(pairs[i].Value, value.Value)
		}
	}
	return nil
}
