package fromlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tailroom/internal/lazy"
)

var (
	// manifestKey is a key that only a manifest has, and containerKey one that a pasted part of one has.
	manifestKey  = lazy.Regexp(`(?m)^[\s{]*"?(apiVersion|services|servingEngineSpec|containers|modelSpec)"?:`)
	containerKey = lazy.Regexp(`(?m)^[ \t-]*(image|args|command):\s`)
	fence        = lazy.Regexp("(?m)^```.*")
	heredoc      = lazy.Regexp(`<<-?[ \t]*["']?[A-Z]+`)

	templateAction = lazy.Regexp(`(?m)^[^#\n]*\{\{-?\s*(if|range|with|include|toYaml)\b.*\.Values`)
	templateBranch = lazy.Regexp(`^\{\{-?\s*(if|range|with)\b|^\{%-?$`)
	templateMark   = lazy.Regexp(`\{[{%]`)
	errTemplate    = errors.New("it is a template whose {{ }} are not filled in; give what helm template prints, " +
		"or what kubectl get -o yaml shows of the running resource")
)

// anchorName is in the error for a password that begins with * and has no quotes.
var anchorName = lazy.Regexp(`anchor '.*'`)

var errAliases = fmt.Errorf("its aliases expand to more than %d MiB", largestExpansion>>20)

// documents parses every document of a YAML or JSON text.
func documents(text string) (roots []node, err error) {
	size, sizes := 0, map[*yaml.Node]int{}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, errors.New(anchorName().ReplaceAllString(err.Error(), "anchor"))
		}
		if size += expandedSize(&doc, sizes); size > largestExpansion {
			return nil, errAliases
		}
		for _, root := range doc.Content {
			roots = append(roots, nodeOf(root))
		}
	}
}

// readManifest reads a compose file, Kubernetes resources or Helm values, and reports whether the text is one.
// Such a text is never read as a shell script, which would find only some of its flags.
func (im *Import) readManifest(text string) (isOne bool, err error) {
	text = fence().ReplaceAllString(text, "")
	hasKeys := manifestKey().MatchString(text) || containerKey().MatchString(text)
	roots, err := documents(strings.ReplaceAll(text, "\u00a0", " "))
	isYAML := err == nil && slices.ContainsFunc(roots, func(n node) bool { return n.isMapping() || n.isList() })
	switch {
	case errors.Is(err, errAliases):
		return true, err
	case !isYAML && (!hasKeys || !manifestKey().MatchString(text) && isScript(text)):
		return false, nil
	case !isYAML && heredoc().MatchString(text):
		key, c := manifestKey().FindStringIndex(text), findCommand(text)
		if key == nil || c != nil && c.start < key[0] {
			return false, nil
		}
		return true, errors.New("it is a script that holds a manifest; give the manifest alone")
	case hasKeys && len(text) >= longestText:
		return true, fmt.Errorf("it is longer than %d MiB; give only the resource that starts the server", longestText>>20)
	case templateAction().MatchString(text) || !isYAML && templateMark().MatchString(text) || hasBareTemplate(roots):
		return true, errTemplate
	case err != nil && strings.Contains(text, "\n\t"):
		return true, fmt.Errorf("it looks like a manifest, but YAML does not allow tabs for indenting: %w", err)
	case err != nil:
		return true, fmt.Errorf("it looks like a manifest, but is not valid YAML: %w", err)
	}
	servers, err := im.serversIn(roots)
	if err == nil && len(servers) == 0 {
		servers, err = im.scriptsIn(roots)
	}
	switch {
	case err != nil:
		return true, err
	case len(servers) == 0 && manifestKey().MatchString(text):
		return true, errors.New("no setting could be read: none of its containers has the command or the flags of " +
			"vLLM, SGLang or TensorRT-LLM; if a script or an image's own entrypoint " +
			"starts the server, give that, or the start-up log")
	case len(servers) == 0 && hasKeys && !isScript(text):
		return true, im.readConfig(text)
	case len(servers) == 0:
		return false, nil
	}
	return true, im.readServers(servers)
}

// isScript reports whether a text says that it is a script, or starts a server where no YAML value could.
func isScript(text string) bool {
	c := findCommand(text)
	if c == nil || len(c.before) == 0 {
		return false
	}
	first := c.before[0]
	startsItsLine := first.from == 0 || text[first.from-1] == '\n'
	return strings.HasPrefix(text, "#!") || startsItsLine && first.value != "-" && !strings.HasSuffix(first.value, ":")
}

func (im *Import) serversIn(roots []node) ([]*server, error) {
	isResource := func(n node) bool { return n.get("kind").text() != "" || n.get("apiVersion").text() != "" }
	switch {
	case slices.ContainsFunc(roots, isResource):
		im.Kind = KubernetesManifest
	case slices.ContainsFunc(roots, func(n node) bool { return composeServices(n).isMapping() }):
		im.Kind = ComposeFile
		return im.composeServers(roots)
	default:
		im.Kind = HelmValues
		if key := chartOwnSetting(roots); key != "" {
			return nil, fmt.Errorf("only its own chart knows what becomes of %s; give what helm template prints", key)
		}
	}
	return im.kubernetesServers(roots)
}

// scriptsIn finds a server's command under any key, as in SkyPilot's run or a RayJob's entrypoint.
func (im *Import) scriptsIn(roots []node) (servers []*server, err error) {
	for _, root := range roots {
		for m := range root.mappings() {
			for key, value := range m.pairs() {
				script := strings.Join(value.texts(), "\n")
				c := findCommand(script)
				// A key with spaces is a sentence before a colon, in a text that is YAML by chance.
				if c == nil || len(c.before) == 0 || !slices.ContainsFunc(c.args, argument.isFlag) || !isPlain(key) {
					continue
				}
				sv := im.newServer()
				sv.name = fmt.Sprintf("%s at line %d", key, value.yaml.Line)
				sv.image = cmp.Or(m.get("image").text(), root.get("base_image", "image").text())
				sv.readGPUs(root)
				sv.env.setPlain(cmp.Or(m.get("envs"), m.get("env")))
				if _, err := sv.takeScript(script, nil); err != nil {
					return nil, err
				}
				im.Kind, servers = YAMLFile, append(servers, sv)
			}
		}
	}
	return servers, nil
}

// hasBareTemplate finds {{ name }} outside quotes, which YAML takes for a mapping whose key is a mapping.
func hasBareTemplate(roots []node) bool {
	for _, root := range roots {
		for m := range root.mappings() {
			if len(m.yaml.Content) > 0 && m.yaml.Content[0].Kind == yaml.MappingNode {
				return true
			}
		}
	}
	return false
}
