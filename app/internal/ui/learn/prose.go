package learn

import (
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/lesson"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
)

// prose sets paragraphs, with their figures in bold. Fyne's RichText would do, but after a segment that
// fills its line it can set the next one a letter to a line.
func prose(paragraphs []lesson.Paragraph) *fyne.Container {
	column := kit.Column(8)
	for _, paragraph := range paragraphs {
		column.Add(container.New(&wrapping{}, words(paragraph)...))
	}
	return column
}

// words cuts a paragraph where a line may end. A figure keeps its unit, and any punctuation beside it.
func words(paragraph lesson.Paragraph) (all []fyne.CanvasObject) {
	var word *fyne.Container
	add := func(piece *kit.Text) {
		if word == nil {
			word = kit.Row(0)
			all = append(all, word)
		}
		word.Add(piece)
	}
	for _, span := range paragraph {
		if span.IsFigure {
			add(kit.Strong(text.Line(span.Text)))
			continue
		}
		for i, piece := range strings.Split(span.Text, " ") {
			if i > 0 {
				word = nil
			}
			if piece != "" {
				add(kit.Label(text.Line(piece)))
			}
		}
	}
	return all
}

// wrapping lays words out in lines, and is as high as they were at its last width.
type wrapping struct{ width float32 }

func (w *wrapping) MinSize(words []fyne.CanvasObject) fyne.Size {
	return fyne.NewSize(theme.TextSize(), w.set(words, func(fyne.CanvasObject, fyne.Position) {}))
}

func (w *wrapping) Layout(words []fyne.CanvasObject, size fyne.Size) {
	w.width = size.Width
	w.set(words, func(word fyne.CanvasObject, at fyne.Position) {
		word.Move(at)
		word.Resize(word.MinSize())
	})
}

// set tells place where each word goes, and returns the height of all the lines.
func (w *wrapping) set(words []fyne.CanvasObject, place func(fyne.CanvasObject, fyne.Position)) float32 {
	space := fyne.MeasureText(" ", theme.TextSize(), fyne.TextStyle{})
	var at fyne.Position
	for _, word := range words {
		width := word.MinSize().Width
		if w.width > 0 && at.X > 0 && at.X+width > w.width {
			at = fyne.NewPos(0, at.Y+space.Height)
		}
		place(word, at)
		at.X += width + space.Width
	}
	return at.Y + space.Height
}

// centred keeps content to a width that is comfortable to read.
func centred(width float32, content fyne.CanvasObject) fyne.CanvasObject {
	return container.New(measure(width), kit.Inset(12, 12, content))
}

type measure float32

func (measure) MinSize(objects []fyne.CanvasObject) fyne.Size { return objects[0].MinSize() }

func (m measure) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	width := min(size.Width, kit.Scaled(float32(m)))
	objects[0].Move(fyne.NewPos(float32(int(size.Width-width)/2), 0))
	objects[0].Resize(fyne.NewSize(width, size.Height))
}
