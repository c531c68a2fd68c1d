package lesson

import (
	"errors"
	"strings"
)

// Text is prose with figures still to be filled in, each written in braces. Blank lines part its paragraphs.
type Text [][]piece

type piece struct {
	words  string
	figure *reference // in place of words
}

func parseText(source string) (t Text, _ error) {
	for paragraph := range strings.SplitSeq(source, "\n\n") {
		var pieces []piece
		for rest := strings.Join(strings.Fields(paragraph), " "); rest != ""; {
			words, after, opens := strings.Cut(rest, "{")
			if pieces = append(pieces, piece{words: words}); !opens {
				break
			}
			written, after, closes := strings.Cut(after, "}")
			if !closes {
				return nil, errors.New("a { has no }")
			}
			ref, err := parseReference(written)
			if err != nil {
				return nil, err
			}
			pieces, rest = append(pieces, piece{figure: &ref}), after
		}
		if len(pieces) > 0 {
			t = append(t, pieces)
		}
	}
	return t, nil
}

// Paragraph is prose ready to show. It is plain text, whatever it holds.
type Paragraph []Span

// Span is a stretch of words, or a figure from a replay.
type Span struct {
	Text     string
	IsFigure bool
}

func (p Paragraph) String() string {
	var all strings.Builder
	for _, span := range p {
		all.WriteString(span.Text)
	}
	return all.String()
}
