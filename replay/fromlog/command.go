package fromlog

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"tailroom/engine"
	"tailroom/internal/lazy"
)

// command is the place in a text where the server is started.
type command struct {
	text, flat string
	engine     engine.Name

	before []word // of the same command, up to and with the program or the image; nil if they are not shell
	start  int    // where the server's own arguments begin
	args   []argument
	err    error // of reading them

	nested bool // it is all inside one quoted word
	script word // that word, if it is the script of a shell, as after bash -c
}

// line is the number of the line that names the server.
func (c *command) line() int { return 1 + strings.Count(c.text[:c.start], "\n") }

// programs find a server that is run directly or through Python.
var programs = map[engine.Name]func() *regexp.Regexp{
	engine.VLLM: lazy.Regexp(`(vllm(\.entrypoints\.cli\.main)?|\$\{?\w*VLLM\w*\}?)["']?[ \t]+serve\b|` +
		`vllm\.entrypoints\.(openai\.)?api_server|\bdynamo\.vllm\b`),
	engine.SGLang: lazy.Regexp(`sglang[ \t]+serve\b|sglang(_router)?\.launch_server|\bdynamo\.sglang\b`),
	engine.TRTLLM: lazy.Regexp(`trtllm-serve\b|\bdynamo\.trtllm\b`),
}

var (
	officialImage = lazy.Regexp(`/vllm-openai[^ \t\n]*`)
	containerRun  = lazy.Regexp(`\b(docker|podman|nerdctl)([ \t]+container)?[ \t]+run\b`)
	// runSwitch is an option of docker run that takes no value.
	runSwitch = lazy.Regexp(`^(-[ditP]+|--(rm|detach|interactive|tty|init|privileged|read-only|replace)|-.*=.*)$`)
)

// findCommand returns the first command that starts a server, or nil.
func findCommand(text string) *command {
	if all := findCommands(text); len(all) > 0 {
		return all[0]
	}
	return nil
}

// findCommands lists the commands that start a server. One that gives it
// no arguments counts only where there is nothing else.
func findCommands(text string) []*command {
	const mostMentions = 50
	if nestsTooDeeply(text) {
		return nil
	}
	flat := flatten(text)
	var starts, mentions []*command
	add := func(c *command, name engine.Name) {
		if c == nil {
			return
		}
		c.engine = name
		switch {
		case c.isMention():
			mentions = append(mentions, c)
		case !slices.ContainsFunc(starts, c.encloses):
			starts = append(starts, c)
		}
	}
	for _, name := range engine.Names() {
		if program := programs[name]; program != nil {
			for _, at := range program().FindAllStringIndex(flat, mostMentions) {
				add(commandAt(text, flat, at[0], at[1]), name)
			}
		}
	}
	for _, at := range officialImage().FindAllStringIndex(flat, mostMentions) {
		add(commandAt(text, flat, at[0], at[1]), engine.VLLM)
	}
	for _, at := range containerRun().FindAllStringIndex(flat, mostMentions) {
		add(commandOfImage(text, flat, at[1]), engine.VLLM)
	}
	slices.SortFunc(starts, func(a, b *command) int { return a.start - b.start })
	switch {
	case len(starts) > 0:
		return starts
	case len(mentions) > 0:
		return mentions[:1]
	case !flagsOnly().MatchString(flat):
		return nil
	}
	c := &command{text: text, flat: flat, start: len(flat) - len(strings.TrimSpace(flat+".")) + 1}
	c.readArguments(flat)
	c.engine = engineOfFlags(c.args)
	return []*command{c}
}

var flagsOnly = lazy.Regexp(`^\s*(--|[–—])[A-Za-z]`)

// encloses reports whether another command is this one, or begins among its arguments as a program does after its image.
func (c *command) encloses(other *command) bool {
	if c.err != nil {
		return other.start >= c.start
	}
	isSameImage := len(other.args) > 0 && other.args[0].from() == c.args[0].from()
	return isSameImage || c.start <= other.start && other.start <= c.args[len(c.args)-1].to()
}

// commandOfImage reads a docker run whose image is a variable or the user's own. It is nil unless that looks like vLLM.
func commandOfImage(text, flat string, at int) *command {
	words, _ := wordsFrom(flat, at)
	for len(words) > 1 && isFlag(words[0].value) {
		if !runSwitch().MatchString(words[0].value) {
			words = words[1:]
		}
		words = words[1:]
	}
	// Variables that hold further options may come before the image.
	for len(words) > 1 && strings.HasPrefix(words[0].value, "$") && imageVariable().MatchString(words[1].value) {
		words = words[1:]
	}
	if len(words) < 2 {
		return nil
	}
	c := commandAt(text, flat, words[0].from, words[0].to)
	if c == nil || c.err != nil {
		return nil
	}
	namesModel := slices.ContainsFunc(c.args, func(a argument) bool { return a.name == "--model" })
	if !slices.ContainsFunc(c.args, argument.isOnlyVLLMs) && (!namesModel || !vllmImage().MatchString(words[0].value)) {
		return nil
	}
	return c
}

var (
	imageVariable = lazy.Regexp(`(?i)^\$.*(image|img)`)
	vllmImage     = lazy.Regexp(`(?i)vllm|^\$`)
)

// commandAt reads the command around a marker. It is nil for one in a comment, an echo or a docker pull.
func commandAt(text, flat string, from, to int) *command {
	c := &command{text: text, flat: flat, start: to}
	before, err := wordsUpTo(flat, from)
	if err == nil && (len(before) == 0 || onlyTalks(before)) {
		return nil
	}
	c.before = before
	c.script = scriptAround(flat, from)
	end := c.script.to
	if end == 0 && err == nil {
		end = before[len(before)-1].to
	}
	if end > to && strings.ContainsRune(`"'`, rune(flat[end-1])) {
		c.nested = true
		c.readArguments(flat[:end-1])
		if nextString().MatchString(flat[end:]) {
			c.err = errors.New("the command is split over several strings, as in Python; give it as a shell would run it")
		}
		return c
	}
	c.readArguments(flat)
	return c
}

var nextString = lazy.Regexp(`^[\s+]*f?["'] *--\w`)

var scriptOption = lazy.Regexp(`[ \t]-[a-z]*c[ \t]+["']`)

// scriptAround is the quoted script that holds an offset, or the zero word if there is none. It may span lines.
func scriptAround(flat string, offset int) word {
	all := scriptOption().FindAllStringIndex(flat[:offset], -1)
	if len(all) == 0 {
		return word{}
	}
	if script, err := wordAt(flat, all[len(all)-1][1]-1); err == nil && script.to > offset {
		return script
	}
	return word{}
}

// onlyTalks reports whether the words before a server's name show that it is not started.
func onlyTalks(before []word) bool {
	has := func(words []word, names ...string) bool {
		return slices.ContainsFunc(words, func(w word) bool { return slices.Contains(names, w.value) })
	}
	return has(before[:1], "log", "info", "warn", "die", "which") ||
		has(before, "echo", "printf", "pkill", "pgrep", "grep", "pull", "tag", "push")
}

// isMention reports whether the server is only named: it has no arguments, or is part of a quoted sentence.
func (c *command) isMention() bool {
	hasFlag := slices.ContainsFunc(c.args, argument.isFlag)
	if len(c.args) == 0 {
		return c.err == nil || c.nested || c.before == nil
	}
	isHeld := len(c.before) > 0 && assignment().MatchString(c.before[len(c.before)-1].value)
	startsNothing := c.args[0].name == "--help" || strings.HasPrefix(c.args[0].value, "disaggregated")
	return startsNothing || c.nested && !hasFlag && c.script.to == 0 && !isHeld
}
