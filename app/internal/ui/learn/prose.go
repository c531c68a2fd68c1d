package learn

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/lesson"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
)

// prose sets paragraphs, with their figures in bold.
func prose(paragraphs []lesson.Paragraph) *fyne.Container {
	column := kit.Column(8)
	for _, paragraph := range paragraphs {
		rich := widget.NewRichText()
		rich.Wrapping = fyne.TextWrapWord
		for _, span := range paragraph {
			style := widget.RichTextStyleInline
			style.TextStyle.Bold = span.IsFigure
			rich.Segments = append(rich.Segments, &widget.TextSegment{Text: text.Line(span.Text), Style: style})
		}
		column.Add(container.New(unpadded{}, rich))
	}
	return column
}

// unpadded takes away the padding that Fyne puts around rich text.
type unpadded struct{}

func (unpadded) MinSize(objects []fyne.CanvasObject) fyne.Size {
	return objects[0].MinSize().Subtract(fyne.NewSquareSize(2 * theme.InnerPadding()))
}

func (unpadded) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	objects[0].Move(fyne.NewSquareOffsetPos(-theme.InnerPadding()))
	objects[0].Resize(size.Add(fyne.NewSquareSize(2 * theme.InnerPadding())))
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
