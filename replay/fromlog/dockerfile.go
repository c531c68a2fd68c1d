package fromlog

import (
	"encoding/json"
	"errors"
	"strings"

	"tailroom/internal/lazy"
)

var (
	dockerfileStart = lazy.Regexp(`^(\s*(#.*|ARG .*)?\n)*FROM[ \t]`)
	instruction     = lazy.Regexp(`(?m)^[ \t]*([A-Za-z]+)[ \t]+(.*)`)
	dockerBreak     = lazy.Regexp(`\\[ \t\r]*\n(\s*#.*\n)*`)
)

// readDockerfile reads what the last stage's ENTRYPOINT and CMD start.
func (im *Import) readDockerfile(text string) error {
	im.Kind = Dockerfile
	sv := im.newServer()
	sv.name = "the image"
	var entrypoint, command []string
	for _, m := range instruction().FindAllStringSubmatch(dockerBreak().ReplaceAllString(text, " "), -1) {
		rest := strings.TrimSpace(m[2])
		words := splitWords(rest)
		switch name := strings.ToUpper(m[1]); {
		case name == "FROM":
			sv.image = sv.env.interpolate(rest)
			entrypoint, command = nil, nil
		case name == "ENTRYPOINT":
			entrypoint = dockerCommand(rest)
		case name == "CMD":
			command = dockerCommand(rest)
		case name == "COPY" && len(words) > 1:
			host, inside := words[len(words)-2], words[len(words)-1]
			sv.mounts = append(sv.mounts, mount{host, inside}, mount{host, strings.TrimSuffix(inside, "/") + "/" + host})
		case name == "ENV" && len(words) > 1 && !strings.Contains(words[0], "="):
			sv.env.set(words[0], sv.env.interpolate(strings.Join(words[1:], " ")))
		case name == "ENV" || name == "ARG":
			for _, w := range words {
				if variable, value, ok := strings.Cut(w, "="); ok {
					sv.env.set(variable, sv.env.interpolate(value))
				}
			}
		}
	}
	isServer, err := sv.takeContainer(entrypoint, command)
	switch {
	case err != nil:
		return err
	case !isServer:
		return errors.New("no setting could be read: its ENTRYPOINT and CMD have no command or flags of an engine")
	}
	return im.readServer(sv)
}

// dockerCommand gives the words of an instruction that is a JSON list, or else a line for a shell.
func dockerCommand(text string) (words []string) {
	if json.Unmarshal([]byte(text), &words) != nil {
		return []string{"sh", "-c", text}
	}
	return words
}
