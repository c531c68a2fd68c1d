package fromlog

import (
	"path"
	"slices"
	"strings"

	"tailroom/engine"
	"tailroom/internal/lazy"
)

var (
	shellProgram = lazy.Regexp(`^(ba|da|z|a)?sh$`)
	scriptFlag   = lazy.Regexp(`^-[a-z]*c[a-z]*$`)
	scriptFile   = lazy.Regexp(`[\w./-]+\.sh\b`)
	allArguments = lazy.Regexp(`\$\{?[@*0-9]`)
	// helperImage is an image that has an engine's name and is not the engine.
	helperImage = lazy.Regexp(`router|proxy|sidecar|operator|bench|exporter|-sim\b`)
)

// takeContainer fills in a server from what a container runs, and reports whether that is an engine.
func (sv *server) takeContainer(entrypoint, args []string) (bool, error) {
	all := slices.Concat(entrypoint, args)
	if script, parameters, ok := shellScript(all); ok {
		// Dynamo's operator joins the words after -c, where a shell would take only the first.
		if findCommand(script) == nil && !scriptFile().MatchString(script) {
			script, parameters = strings.Join(append([]string{script}, parameters...), " "), nil
		}
		if !allArguments().MatchString(script) && slices.ContainsFunc(parameters, isFlag) {
			sv.notef("the arguments after its shell's script never reach the server, and were not read")
		}
		return sv.takeScript(script, parameters[min(1, len(parameters)):])
	}
	for i, item := range all {
		all[i] = sv.env.interpolate(item)
	}
	all = splitFlags(all)
	if i := slices.IndexFunc(all, scriptFile().MatchString); i >= 0 && !isFlag(all[i]) {
		if script, err := sv.readFile(all[i]); err == nil && findCommand(script) != nil {
			return sv.takeScript(script, all[i+1:])
		}
	}
	if c := findCommand(quoteAll(all)); c != nil && len(c.before) > 0 {
		if c.nested { // a whole command as one item
			return sv.takeScript(strings.Join(all, " "), nil)
		}
		return true, sv.takeCommand(c)
	}
	return sv.takeBareFlags(len(entrypoint) > 0, all), nil
}

// shellScript finds the script of sh -c, and the words that follow it.
func shellScript(words []string) (script string, parameters []string, ok bool) {
	shell := slices.IndexFunc(words, func(w string) bool { return shellProgram().MatchString(path.Base(w)) })
	option := slices.IndexFunc(words, scriptFlag().MatchString)
	if option < 0 || option > 0 && (shell < 0 || shell > option) {
		return "", nil, false
	}
	rest := words[option+1:]
	for len(rest) > 0 && strings.HasPrefix(rest[0], "-") {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return "", nil, false
	}
	return rest[0], rest[1:], true
}

func (sv *server) takeScript(script string, parameters []string) (bool, error) {
	sv.env.setParameters(parameters)
	commands := findCommands(script)
	if file := scriptFile().FindString(script); len(commands) == 0 && file != "" {
		if called, err := sv.readFile(file); err == nil && strings.HasSuffix(strings.TrimSpace(script), file) {
			commands = findCommands(called)
		}
	}
	if len(commands) == 0 || len(commands[0].args) == 0 && commands[0].err == nil {
		return false, nil
	}
	if len(commands) > 1 {
		sv.notef("the script of %s has %d commands that start a server, and the first was taken", sv.name, len(commands))
	}
	if commands[0].brokenLine() > 0 {
		sv.notef("the command of %s goes over several lines without a backslash; all its flags were read, "+
			"but a shell would pass on only the first line's", sv.name)
	}
	return true, sv.takeCommand(commands[0])
}

// takeBareFlags reads arguments that go to the image's own entrypoint, or to a program that is not known by name.
func (sv *server) takeBareFlags(hasProgram bool, args []string) bool {
	first := slices.IndexFunc(args, isFlag)
	if first < 0 {
		first = len(args)
	}
	if hasProgram || first > 1 && args[0] != "serve" {
		hasProgram, args = true, args[first:]
	}
	words := make([]word, len(args))
	for i, arg := range args {
		words[i].value = arg
	}
	flags := arguments(words)
	image := strings.ToLower(sv.image)
	namesModel := sv.model != "" || slices.ContainsFunc(flags, func(a argument) bool {
		return a.name == "--model" || a.name == "--config" || a.name == "" && strings.Contains(a.value, "/")
	})
	isEngine := strings.Contains(image, "vllm") || strings.Contains(image, "sglang") || image == "" && sv.model != ""
	switch {
	case helperImage().MatchString(path.Base(image)):
		return false
	case slices.ContainsFunc(flags, argument.isOnlyVLLMs):
	case hasProgram || !isEngine || !namesModel:
		return false
	}
	if sv.engine, sv.args = engineOfFlags(flags), args; strings.Contains(image, "sglang") {
		sv.engine = engine.SGLang
	}
	if hasProgram {
		sv.notef("%s runs a program of its own, which is assumed to pass its flags on to the engine", sv.name)
	}
	return true
}

// wordInString is a run of quoted and unquoted pieces. A quote that is never closed is text.
var (
	wordInString = lazy.Regexp(`(?s)(\{\{[^{}]*\}\}|<[A-Za-z][\w -]*>|\\\S|"(\\.|[^"\\])*"|'[^']*'|[^\s\\])+`)
	quotedPiece  = lazy.Regexp(`(?s)\\\S|"(\\.|[^"\\])*"|'[^']*'`)
)

// splitWords parts a command as Compose does, at spaces outside quotes. No other character means what it does to a shell.
func splitWords(text string) []string {
	words := wordInString().FindAllString(text, -1)
	for i, w := range words {
		words[i] = quotedPiece().ReplaceAllStringFunc(w, func(piece string) string {
			switch piece[0] {
			case '\\':
				return piece[1:]
			case '"':
				return escapedInDbl().ReplaceAllString(piece[1:len(piece)-1], "$1")
			}
			return piece[1 : len(piece)-1]
		})
	}
	return words
}
