// Package kit holds the window's theme and the widgets that its screens share.
// It knows nothing of the workbench's state.
//
// Like all of Fyne, it is used only on the UI thread. Task and ChartView do
// their work on other goroutines and come back through fyne.Do.
package kit

import (
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"golang.org/x/image/font/gofont/gomono"

	"tailroom/app/internal/chart"
)

// Mode chooses between the light and dark colours.
type Mode string

// The modes. Their values are stored.
const (
	FollowSystem Mode = ""
	Light        Mode = "light"
	Dark         Mode = "dark"
)

// Look is the window's theme.
type Look struct {
	Mode      Mode `json:"mode"`
	LargeType bool `json:"large_type"` // for a projector
}

// CurrentLook is the look that was last applied.
func CurrentLook() Look {
	look, _ := fyne.CurrentApp().Settings().Theme().(Look)
	return look
}

// Apply makes it the look of every window.
func (l Look) Apply() { fyne.CurrentApp().Settings().SetTheme(l) }

// The colours that Fyne has no name for.
const (
	ColorCard  fyne.ThemeColorName = "card"
	ColorMuted fyne.ThemeColorName = "muted"
)

func (l Look) zoom() float32 {
	if l.LargeType {
		return 1.3
	}
	return 1
}

// Scaled is a length of the design, enlarged under large type.
func Scaled(length float32) float32 { return length * CurrentLook().zoom() }

func (l Look) isDark(system fyne.ThemeVariant) bool {
	return l.Mode == Dark || (l.Mode == FollowSystem && system == theme.VariantDark)
}

func paletteOf(dark bool) *chart.Theme {
	if dark {
		return chart.Dark()
	}
	return chart.Light()
}

func dark() bool { return CurrentLook().isDark(fyne.CurrentApp().Settings().ThemeVariant()) }

// Palette is the charts' theme under the current look.
func Palette() *chart.Theme { return paletteOf(dark()) }

func translucent(c color.NRGBA, alpha uint8) color.NRGBA {
	c.A = alpha
	return c
}

// legibleInMenus works round a fault of Fyne 2.7.1, which draws a menu's shortcuts in the low byte of 95%
// of the text's 16-bit alpha. That is 50 of 255 for an opaque colour, and 255 for this all but opaque one.
func legibleInMenus(c color.NRGBA) color.Color {
	r, g, b, _ := c.RGBA()
	return color.RGBA64{R: uint16(r), G: uint16(g), B: uint16(b), A: 0xffca}
}

// Color implements fyne.Theme.
func (l Look) Color(name fyne.ThemeColorName, system fyne.ThemeVariant) color.Color {
	p, variant, border := paletteOf(l.isDark(system)), theme.VariantLight, 0.4
	page, accent := color.NRGBA{R: 0xf2, G: 0xf4, B: 0xf8, A: 0xff}, p.Of(chart.Decode)
	if l.isDark(system) {
		page, variant, border = color.NRGBA{R: 0x10, G: 0x14, B: 0x1b, A: 0xff}, theme.VariantDark, 0.48
	}
	switch name {
	case theme.ColorNameBackground:
		return page
	case theme.ColorNameMenuBackground:
		if variant == theme.VariantDark { // where a shadow alone does not show
			return chart.Mix(p.Background, p.Faint, 0.14)
		}
		return p.Background
	case ColorCard, theme.ColorNameOverlayBackground, theme.ColorNameHeaderBackground,
		theme.ColorNameForegroundOnPrimary, theme.ColorNameForegroundOnError, theme.ColorNameForegroundOnSuccess, theme.ColorNameForegroundOnWarning:
		return p.Background
	case theme.ColorNameForeground:
		return legibleInMenus(p.Text)
	case ColorMuted, theme.ColorNamePlaceHolder:
		return p.Faint
	case theme.ColorNameDisabled:
		return chart.Mix(p.Background, p.Faint, 0.65)
	case theme.ColorNamePrimary, theme.ColorNameHyperlink:
		return accent
	case theme.ColorNameFocus:
		return translucent(accent, 0x55)
	case theme.ColorNameSelection:
		return translucent(accent, 0x30)
	case theme.ColorNameHover:
		return translucent(p.Faint, 0x1e)
	case theme.ColorNameButton:
		return chart.Mix(p.Background, p.Faint, 0.17)
	case theme.ColorNameDisabledButton:
		return chart.Mix(p.Background, p.Faint, 0.09)
	case theme.ColorNameInputBackground:
		return chart.Mix(p.Background, p.Faint, 0.05)
	case theme.ColorNameInputBorder:
		return chart.Mix(p.Background, p.Faint, border)
	case theme.ColorNameSeparator:
		return chart.Mix(p.Background, p.Faint, 0.2)
	case theme.ColorNameScrollBar:
		return translucent(p.Faint, 0x88)
	case theme.ColorNameScrollBarBackground:
		return color.Transparent
	case theme.ColorNameShadow:
		return color.NRGBA{A: 0x38}
	case theme.ColorNameSuccess:
		return p.Of(chart.Met)
	case theme.ColorNameWarning:
		return p.Of(chart.Warn)
	case theme.ColorNameError:
		return p.Of(chart.Missed)
	}
	return theme.DefaultTheme().Color(name, variant)
}

// Size implements fyne.Theme.
func (l Look) Size(name fyne.ThemeSizeName) float32 {
	size := theme.DefaultTheme().Size(name)
	switch name {
	case theme.SizeNameText:
		size = 13
	case theme.SizeNameCaptionText:
		size = 11
	case theme.SizeNameSubHeadingText:
		size = 16
	case theme.SizeNameHeadingText:
		size = 20
	case theme.SizeNameInlineIcon:
		size = 17
	case theme.SizeNameInnerPadding:
		size = 6
	case theme.SizeNameScrollBar:
		size = 9
	case theme.SizeNameInputBorder, theme.SizeNameSeparatorThickness:
		return 1
	}
	return size * l.zoom()
}

// Font implements fyne.Theme.
func (Look) Font(style fyne.TextStyle) fyne.Resource {
	if style.Monospace {
		return monospace
	}
	return theme.DefaultTheme().Font(style)
}

// monospace replaces Fyne's own, whose underscore lies so low that Fyne cuts it off.
var monospace = fyne.NewStaticResource("Go-Mono.ttf", gomono.TTF)

// Icon implements fyne.Theme.
func (Look) Icon(name fyne.ThemeIconName) fyne.Resource { return theme.DefaultTheme().Icon(name) }

// Tone is the meaning that a colour carries.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Muted
	Accent
	Met
	Warn
	Missed
)

// ColorName is the tone's colour in the theme.
func (t Tone) ColorName() fyne.ThemeColorName {
	return [...]fyne.ThemeColorName{
		theme.ColorNameForeground, ColorMuted, theme.ColorNamePrimary, theme.ColorNameSuccess, theme.ColorNameWarning, theme.ColorNameError,
	}[t]
}

// Color is the tone's colour under the current look.
func (t Tone) Color() color.Color { return theme.Color(t.ColorName()) }

// Wash is the tone as a background for text of the same tone.
func (t Tone) Wash() color.Color {
	c, _ := color.NRGBAModel.Convert(t.Color()).(color.NRGBA)
	return chart.Mix(Palette().Background, c, 0.13)
}
