// Package text keeps users' own text from acting as anything but text, on a terminal,
// in the window and in a report. Numbers are written by tailroom/internal/figure.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsControl reports whether a character moves the cursor, starts an escape
// sequence or reorders the text around it.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) || r == 0xfffe || r == 0xffff
}

// Line makes text safe to show on one line, by spelling out its control characters as \n or \x1b.
func Line(s string) string { return escape(s, IsControl) }

// Block is Line for text that may keep its line breaks and tabs.
func Block(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), func(r rune) bool { return r != '\n' && r != '\t' && IsControl(r) })
}

func escape(s string, unsafe func(rune) bool) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// EscapeJSON escapes the control characters that encoding/json leaves as they are, and a terminal would act on.
func EscapeJSON(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if r > '~' && IsControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// CSV keeps a spreadsheet from taking text for a formula, even one that splits cells at semicolons.
func CSV(s string) string { return CSVBlock(Line(s)) }

// CSVBlock is CSV for a cell that may keep its line breaks, such as a command.
func CSVBlock(s string) string {
	parts := strings.Split(Block(s), ";")
	for i, part := range parts {
		start := strings.TrimLeftFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == '"' })
		if strings.IndexAny(start, "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// Shorten cuts text to at most so many characters, the last of them an ellipsis.
func Shorten(s string, most int) string {
	if utf8.RuneCountInString(s) <= most {
		return s
	}
	return string([]rune(s)[:max(most-1, 0)]) + "…"
}
