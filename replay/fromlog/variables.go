package fromlog

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"tailroom/internal/lazy"
)

// longestValue bounds a variable, since each line of a script can double one.
const longestValue = 64 << 10

// scope holds the variables that an input itself sets. Our own environment is never read. A reference that
// cannot be resolved stays as it is written, so that an error can quote it.
type scope struct {
	values map[string][]string // one item, unless it is an array

	conditional map[string]bool // set, or made from one that is set, on a branch that may not be taken
	doubts      []string        // the conditional variables that have been read

	tookDefault bool // as in ${NAME:-default}
	bytesRead   int
}

func newScope() *scope {
	return &scope{values: map[string][]string{}, conditional: map[string]bool{}}
}

func (s *scope) set(name string, items ...string) {
	if len(strings.Join(items, " ")) > longestValue {
		items = []string{"$" + name}
	}
	s.values[name] = items
}

// setParameters sets $@, $1 and so on.
func (s *scope) setParameters(parameters []string) {
	s.set("@", parameters...)
	s.set("*", parameters...)
	for i, p := range parameters {
		s.set(strconv.Itoa(i+1), p)
	}
}

func (s *scope) get(name string) (value string, isSet bool) {
	if s.conditional[name] {
		addOnce(&s.doubts, name)
	}
	items, isSet := s.values[name]
	if isSet && s.bytesRead > largestExpansion {
		s.values[name], items = []string{"$" + name}, []string{"$" + name}
	}
	value = strings.Join(items, " ")
	s.bytesRead += len(value)
	return value, isSet
}

var unresolved = lazy.Regexp("[$`<{]|%\\w+%")

// isUnresolved reports whether a value is still a variable or a placeholder.
func isUnresolved(value string) bool { return unresolved().MatchString(value) }

// fields expands the parts of a shell word into the arguments that a program gets. Nothing is run.
func (s *scope) fields(source string, parts []syntax.WordPart) []string {
	var out fieldList
	s.expand(&out, source, parts, false)
	return out.items
}

// literal is fields for a word that is not split, such as the value of an assignment.
func (s *scope) literal(source string, w *syntax.Word) string {
	if w == nil {
		return ""
	}
	var out fieldList
	s.expand(&out, source, w.Parts, true)
	return strings.Join(out.items, " ")
}

// fieldList collects the arguments that a word expands to.
type fieldList struct {
	items []string
	open  bool // more text joins the last item
	size  int
}

func (l *fieldList) write(text string) {
	if l.size += len(text) + 1; l.size > 2*longestValue {
		return
	}
	if !l.open {
		l.items, l.open = append(l.items, ""), true
	}
	l.items[len(l.items)-1] += text
}

func (l *fieldList) writeEach(items []string) {
	for i, item := range items {
		l.open = l.open && i == 0
		l.write(item)
	}
}

func (s *scope) expand(out *fieldList, source string, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if quoted {
				out.write(unmask(escapedInDbl().ReplaceAllString(part.Value, "$1")))
			} else {
				out.write(unmask(escaped().ReplaceAllString(part.Value, "$1")))
			}
		case *syntax.SglQuoted:
			out.write(unmask(part.Value))
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				out.write("")
			}
			s.expand(out, source, part.Parts, true)
		case *syntax.ParamExp:
			s.parameter(out, source, part, quoted)
		case *syntax.ArithmExp:
			out.write(s.compute(source, part))
		default:
			// Only the program's name is kept of a command, whose arguments may be secrets.
			text := sourceOf(source, part)
			if program, _, hasArguments := strings.Cut(text, " "); hasArguments {
				text = program + "…" + text[len(text)-1:]
			}
			out.write(text)
		}
	}
}

func (s *scope) parameter(out *fieldList, source string, p *syntax.ParamExp, quoted bool) {
	if p.Param == nil {
		out.write(sourceOf(source, p))
		return
	}
	name := p.Param.Value
	value, isSet := s.get(name)
	operator := ""
	if p.Exp != nil {
		operator = p.Exp.Op.String()
	}
	hasValue := isSet && (value != "" || !strings.HasPrefix(operator, ":"))
	operator = strings.TrimPrefix(operator, ":")
	isList := name == "@" || p.Index != nil && sourceOf(source, p.Index) == "@"
	isWhole := !p.Length && !p.Excl && p.Slice == nil && p.Repl == nil &&
		(p.Index == nil || isList || sourceOf(source, p.Index) == "*")
	s.tookDefault = s.tookDefault || !hasValue && (operator == "-" || operator == "=")
	switch {
	case !isWhole || !slices.Contains([]string{"", "-", "=", "+", "?"}, operator):
		value = s.compute(source, p)
	case operator == "+" && !hasValue:
		return
	case operator == "=" && !hasValue:
		value = s.literal(source, p.Exp.Word)
		s.set(name, value)
	case operator == "+" || operator == "-" && !hasValue:
		s.alternative(out, source, p.Exp.Word, quoted)
		return
	case !isSet:
		value = "$" + name
	case isList && quoted:
		out.writeEach(s.values[name])
		return
	}
	if quoted {
		out.write(value)
	} else {
		out.writeEach(strings.Fields(value))
	}
}

// alternative expands the word in ${NAME:-word} or ${NAME:+word}, whose own spaces may part arguments.
func (s *scope) alternative(out *fieldList, source string, w *syntax.Word, quoted bool) {
	if w == nil {
		if quoted {
			out.write("")
		}
		return
	}
	for _, part := range w.Parts {
		text, isText := part.(*syntax.Lit)
		if !isText || quoted {
			s.expand(out, source, []syntax.WordPart{part}, quoted)
			continue
		}
		out.writeEach(strings.Fields(unmask(text.Value)))
		out.open = out.open && !strings.HasSuffix(text.Value, " ")
	}
}

// compute leaves arithmetic and the rarer operators to the shell library, where every variable in them is known.
func (s *scope) compute(source string, part syntax.WordPart) string {
	const longestOperand = 1 << 10
	known := true
	variables := expand.FuncEnviron(func(name string) string {
		value, isSet := s.get(name)
		if name != "IFS" && (!isSet || isUnresolved(value) || len(value) > longestOperand || len(s.values[name]) > 1) {
			known, value = false, ""
		}
		return value
	})
	value, err := expand.Literal(&expand.Config{Env: variables}, &syntax.Word{Parts: []syntax.WordPart{part}})
	if err != nil || !known {
		return strings.ReplaceAll(sourceOf(source, part), " ", "")
	}
	return value
}

var reference = lazy.Regexp(`^\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(\}|:?[-+?]))`)

// interpolate replaces $NAME, ${NAME} and ${NAME:-default} in text that no shell reads, as Compose does. $$ is a $.
func (s *scope) interpolate(text string) string {
	var out strings.Builder
	for {
		at := strings.IndexByte(text, '$')
		if at < 0 {
			break
		}
		out.WriteString(text[:at])
		value, length := s.reference(text[at:])
		out.WriteString(value)
		text = text[at+length:]
	}
	return out.String() + text
}

// reference resolves the reference that text begins with, and gives its length.
func (s *scope) reference(text string) (value string, length int) {
	m := reference().FindStringSubmatch(text)
	switch {
	case m == nil:
		return "$", 1
	case m[1] != "":
		return "$", 2
	}
	name, operator, length := m[2]+m[3], strings.TrimSuffix(m[4], "}"), len(m[0])
	alternative := ""
	if operator != "" {
		end := closingBrace(text[length:])
		if end < 0 {
			return text, len(text)
		}
		alternative, length = text[length:length+end], length+end+1
	}
	value, isSet := s.get(name)
	hasValue := isSet && (value != "" || !strings.HasPrefix(operator, ":"))
	switch operator = strings.TrimPrefix(operator, ":"); {
	case operator == "+" && !hasValue:
		return "", length
	case operator == "+" || operator == "-" && !hasValue:
		return s.interpolate(alternative), length
	case !isSet:
		return "${" + name + "}", length
	}
	return value, length
}

// closingBrace finds the end of a default, which may hold further references or JSON. It is -1 if there is none.
func closingBrace(text string) int {
	const deepest = 32
	depth := 0
	for i, r := range text {
		switch {
		case r == '{':
			if depth++; depth > deepest {
				return -1
			}
		case r == '}' && depth == 0:
			return i
		case r == '}':
			depth--
		}
	}
	return -1
}

var (
	envLine  = lazy.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*[=:][ \t]*("[^"]*"|'[^']*'|.*)`)
	trailing = lazy.Regexp(`(^|\s)#.*`)
)

// readEnvFile takes in the NAME=value lines of a .env file.
func (s *scope) readEnvFile(text string) {
	for _, m := range envLine().FindAllStringSubmatch(text, -1) {
		switch name, value := m[1], m[2]; {
		case strings.HasPrefix(value, "'"):
			s.set(name, strings.Trim(value, "'"))
		case strings.HasPrefix(value, `"`):
			s.set(name, s.interpolate(strings.Trim(value, `"`)))
		default:
			s.set(name, s.interpolate(strings.TrimSpace(trailing().ReplaceAllString(value, ""))))
		}
	}
}
