package fromlog

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"tailroom/internal/lazy"
)

// word is one word of a shell command, and where it stands in the text.
type word struct {
	value    string // without its quotes; variables are left as they are written
	from, to int

	parts  []syntax.WordPart // for expanding it
	source string            // to which the offsets of the parts refer

	redirects bool // it is a redirection with its file, and no argument
}

var (
	// A line is continued by a backslash, or on Windows by a caret or a backquote.
	continuation = lazy.Regexp(`(\\| [\^\x60])[ \t\r]*(\n|$)`)
	placeholder  = lazy.Regexp(`<<?[A-Za-z]([\w./:|, -]*[A-Za-z_]\d*)?>|\{\{[^{}\n"']*\}\}`)
	curlyQuotes  = lazy.Regexp(`[ =](‘[^‘’\n]*’|[“”„][^“”\n]*[“”])`)
	longDash     = lazy.Regexp(`^[-‐‑‒–—―−]*[‐‑‒–—―−]-?([A-Za-z])`)
	redirection  = lazy.Regexp(`^([0-9]*|&)(>>?&?|<)[ \t]*([^\s;&|()<>])`)
	commentLine  = lazy.Regexp(`(?m)^[ \t]*#.*$|` + "`#[^`\n]*`")
	operator     = lazy.Regexp(`^([;&|()]|[0-9]*[<>])`)
	escaped      = lazy.Regexp(`\\(.)`)
	escapedInDbl = lazy.Regexp("\\\\([$`\"\\\\])")

	errUnclosed = errors.New("the command has a quote or bracket that is never closed, or is not written for a shell")
)

// mask makes a placeholder such as <max tokens> one word for the shell's parser, and unmask gives it back.
var (
	mask   = strings.NewReplacer("<", "\x01", ">", "\x02", " ", "\x03", "|", "\x04").Replace
	unmask = strings.NewReplacer("\x01", "<", "\x02", ">", "\x03", " ", "\x04", "|").Replace
)

// straighten undoes a word processor's quotes. Each is three bytes, as an empty string and a straight quote are.
func straighten(quoted string) string {
	quote := `"""`
	if strings.HasSuffix(quoted, "’") {
		quote = "'''"
	}
	return quoted[:1] + quote + quoted[1+len(quote):len(quoted)-len(quote)] + quote
}

// plainDashes undoes a word processor's dashes in a flag.
func plainDashes(word string) string {
	if word = longDash().ReplaceAllString(word, "--$1"); !strings.HasPrefix(word, "-") {
		return word
	}
	return strings.NewReplacer("‐", "-", "‑", "-", "–", "-").Replace(word)
}

// flatten blanks out comment lines, line continuations and carriage returns, so that each
// command is on one line. Every byte keeps its offset, so a word found here can be edited in the text.
func flatten(text string) string {
	blank := func(s string) string { return strings.Repeat(" ", len(s)) }
	text = strings.NewReplacer("\u00a0", "  ", "\u202f", "   ", "\u200b", "   ").Replace(text)
	text = commentLine().ReplaceAllStringFunc(text, blank)
	text = blankPrintedTexts(text)
	text = curlyQuotes().ReplaceAllStringFunc(text, straighten)
	text = placeholder().ReplaceAllStringFunc(text, func(s string) string {
		if strings.HasPrefix(s, "<<") { // cat <<EOF>file
			return s
		}
		return mask(s)
	})
	flat := []byte(strings.ReplaceAll(continuation().ReplaceAllStringFunc(text, blank), "\r", " "))
	for i := 0; i < len(flat); {
		r, size := utf8.DecodeRune(flat[i:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			flat[i] = '?'
		}
		i += size
	}
	return string(flat)
}

// printedText begins a here-document that is only printed, as a script's usage is.
var printedText = lazy.Regexp(`(?m)^[ \t]*cat[ \t]+(?:>&2[ \t]*)?<<-?[ \t]*["']?(\w+)["']?[ \t]*(?:>&2)?\r?$`)

func blankPrintedTexts(text string) string {
	const most = 50
	for _, at := range printedText().FindAllStringSubmatchIndex(text, most) {
		end := regexp.MustCompile(`(?m)^\s*` + regexp.QuoteMeta(text[at[2]:at[3]]) + `\r?$`).FindStringIndex(text[at[1]:])
		if end != nil {
			text = splice(text, at[0], at[1]+end[1], strings.Repeat(" ", at[1]+end[1]-at[0]))
		}
	}
	return text
}

// nestsTooDeeply reports whether a text has more open brackets than any script, and than the shell's parser has stack for.
func nestsTooDeeply(text string) bool {
	const deepest = 5000
	depth := 0
	for _, r := range text {
		switch r {
		case '(', '{':
			if depth++; depth > deepest {
				return true
			}
		case ')', '}':
			depth = max(0, depth-1)
		}
	}
	return false
}

// wordAt reads the word that begins at an offset. Nothing is expanded or run.
func wordAt(flat string, at int) (word, error) {
	rest := flat[at:]
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(rest)) {
		if err != nil || w == nil {
			break
		}
		if end := int(w.End().Offset()); end > 0 && end <= len(rest) {
			value := unmask(unquote(rest, w.Parts, escaped()))
			return word{value: value, from: at, to: at + end, parts: w.Parts, source: rest}, nil
		}
		break
	}
	return word{}, errUnclosed
}

func unquote(source string, parts []syntax.WordPart, escapes *regexp.Regexp) string {
	var value strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			value.WriteString(escapes.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			value.WriteString(part.Value)
		case *syntax.DblQuoted:
			value.WriteString(unquote(source, part.Parts, escapedInDbl()))
		default:
			value.WriteString(sourceOf(source, part))
		}
	}
	return value.String()
}

func sourceOf(source string, n syntax.Node) string {
	end := min(int(n.End().Offset()), len(source))
	return source[min(int(n.Pos().Offset()), end):end]
}

// wordsFrom reads to the end of a command. As people paste commands without their
// backslashes, a further line belongs to it if it begins with a flag.
func wordsFrom(flat string, at int) (words []word, err error) {
	for {
		rest := strings.TrimLeft(flat[at:], " \t")
		at = len(flat) - len(rest)
		switch {
		case redirection().MatchString(rest):
			file, err := wordAt(flat, at+redirection().FindStringSubmatchIndex(rest)[6])
			if err != nil {
				return nil, err
			}
			words, at = append(words, word{from: at, to: file.to, redirects: true}), file.to
			continue
		case rest == "" || operator().MatchString(rest):
			return words, nil
		case rest[0] == '#' || rest[0] == '\n':
			_, next, _ := strings.Cut(rest, "\n")
			if !startsWithFlag(next) {
				return words, nil
			}
			at = len(flat) - len(next)
			continue
		}
		w, err := wordAt(flat, at)
		if err != nil {
			return nil, err
		}
		words, at = append(words, w), w.to
	}
}

func startsWithFlag(line string) bool {
	line = strings.TrimLeft(line, " \t")
	return strings.HasPrefix(line, "-") || longDash().MatchString(line)
}

// wordsUpTo reads the command that holds an offset, from its first word to the one at that offset.
// It returns none if the offset is in a comment, and an error if its line is not shell.
func wordsUpTo(flat string, offset int) (words []word, err error) {
	for at := strings.LastIndexByte(flat[:offset], '\n') + 1; at <= offset; {
		switch {
		case flat[at] == ' ' || flat[at] == '\t':
			at++
		case flat[at] == '#':
			return nil, nil
		case operator().MatchString(flat[at:]):
			words, at = nil, at+1
		default:
			w, err := wordAt(flat, at)
			if err != nil {
				return nil, err
			}
			words, at = append(words, w), w.to
		}
	}
	return words, nil
}

// splice replaces a part of a text.
func splice(text string, from, to int, with string) string { return text[:from] + with + text[to:] }

// lineEnd is the line ending that a text uses.
func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}
