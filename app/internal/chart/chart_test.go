package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image/color"
	"image/png"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func screen() Style { return Style{Width: 600, Height: 240, Density: 1} }

// highest is the top row of pixels in the data's area that has a colour, or -1.
func highest(p *Picture, ink color.NRGBA) int {
	left, top, right, bottom, _ := p.Area()
	for y := int(top); y < int(bottom); y++ {
		for x := int(left); x < int(right); x++ {
			if c := p.Image.RGBAAt(x, y); c.R == ink.R && c.G == ink.G && c.B == ink.B {
				return y
			}
		}
	}
	return -1
}

func TestOneSpikeInAMillionPointsIsDrawn(t *testing.T) {
	points := make([]XY, 1_000_000)
	for i := range points {
		points[i] = XY{float64(i), 1}
	}
	points[654_321].Y = 100
	p := (&Chart{Y: Axis{Max: 100}, Layers: []Layer{Line{Color: Missed, Points: points}}}).Render(screen())
	if _, top, _, _, _ := p.Area(); highest(p, Light().Of(Missed)) > int(top)+2 {
		t.Errorf("the line reaches row %d, and the top is row %v", highest(p, Light().Of(Missed)), top)
	}
}

func TestPixelsMapBackToDataAtAnyDensity(t *testing.T) {
	c := &Chart{X: Axis{Log: true}, Layers: []Layer{Line{Name: "a", Points: []XY{{1, 5}, {10, 7}, {100, math.Inf(1)}}}}}
	for _, density := range []float64{1, 1.3, 2} {
		style := screen()
		style.Density = density
		p := c.Render(style)
		if got, want := p.Image.Rect.Dx(), int(600*density); got != want {
			t.Errorf("density %v: %d pixels wide, want %d", density, got, want)
		}
		for x, want := range map[float64]string{10: "7", 100: "never"} {
			hit, ok := p.Probe(p.PixelOf(x), 120)
			if !ok || math.Abs(hit.X/x-1) > 1e-6 || len(hit.Rows) != 1 || hit.Rows[0].Value != want {
				t.Errorf("density %v: at %v got %+v, want %s", density, x, hit, want)
			}
		}
		if _, ok := p.Probe(1, 1); ok {
			t.Errorf("density %v: the corner is not data", density)
		}
	}
}

func TestProbeFindsTheCellAndTheBar(t *testing.T) {
	names := []string{"a", "b", "c"}
	heat := (&Chart{X: Axis{Names: names}, Y: Axis{Names: names[:2]}, Layers: []Layer{Heat{Values: [][]float64{{1, 2, 3}, {4, 5, 6}}}}}).Render(screen())
	_, top, _, _, _ := heat.Area()
	if hit, _ := heat.Probe(heat.PixelOf(2), top+5); hit.Index != 5 || hit.Rows[2].Value != "6" {
		t.Errorf("the top right cell is %+v", hit)
	}
	bars := (&Chart{X: Axis{Names: names}, Layers: []Layer{Bars{Series: []BarSeries{{Name: "n", Values: []float64{3, 1200, 5}}}}}}).Render(screen())
	if hit, _ := bars.Probe(bars.PixelOf(1), 120); hit.Title != "b" || hit.Rows[0].Value != "1,200" {
		t.Errorf("the middle bar is %+v", hit)
	}
}

func TestTickLabels(t *testing.T) {
	for _, c := range []struct {
		axis      Axis
		low, high float64
		want      string
	}{
		{Axis{Unit: Millis, Log: true}, 8, 20000, "10 ms|100 ms|1 s|10 s"},
		{Axis{Unit: Seconds}, 0, 3600, "0:00|15:00|30:00|45:00|1:00:00"},
		{Axis{Unit: Seconds}, 61.2, 61.24, "1:01.20|1:01.21|1:01.22|1:01.23|1:01.24"},
		{Axis{Unit: Share}, 0, 1, "0|20%|40%|60%|80%|100%"},
		{Axis{Unit: Count}, 0, 2, "0|1|2"},
		{Axis{Unit: Count}, 0, 2100, "0|500|1k|1.5k|2k"},
		{Axis{Unit: Nines}, 0, 3.2, "p50|p90|p99|p99.9"},
	} {
		var labels []string
		for _, tick := range (ticker{&c.axis, 5}).Ticks(c.low, c.high) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, "|"); got != c.want {
			t.Errorf("%v to %v: got %s, want %s", c.low, c.high, got, c.want)
		}
	}
}

func TestEveryFormatKeepsTextAsText(t *testing.T) {
	const name = `</text><script>alert("x")</script> $\frac$ ×2` + "\x1b[31m\x00"
	c := &Chart{Title: name, X: Axis{Label: name}, Layers: []Layer{Line{Name: "名前", Points: []XY{{0, 1}, {1, 2}}}}}
	written := func(format Format) *bytes.Buffer {
		var out bytes.Buffer
		if err := c.Write(&out, format, Style{}); err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		return &out
	}
	var texts []string
	for decoder := xml.NewDecoder(written(SVG)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatalf("the SVG is not well formed: %v", err)
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "script" {
			t.Error("a title became an element")
		} else if data, ok := token.(xml.CharData); ok {
			texts = append(texts, string(data))
		}
	}
	if !slices.Contains(texts, printable(name)) {
		t.Errorf("the title is not among %q", texts)
	}
	if config, err := png.DecodeConfig(written(PNG)); err != nil || config.Width != 1800 {
		t.Errorf("the PNG is %+v, %v", config, err)
	}
	if !bytes.HasPrefix(written(PDF).Bytes(), []byte("%PDF")) {
		t.Error("the PDF is not one")
	}
	if _, err := FormatOf("tail.docx"); err == nil {
		t.Error("an unknown extension was accepted")
	}
}

func TestAnyDataDrawsAtAnySize(t *testing.T) {
	value := rapid.OneOf(rapid.Float64Range(-1e9, 1e12), rapid.SampledFrom([]float64{0, 1, math.NaN(), math.Inf(1), math.Inf(-1)}))
	axis := rapid.Custom(func(t *rapid.T) Axis {
		return Axis{Unit: rapid.SampledFrom([]Unit{Number, Count, Millis, Share, Seconds}).Draw(t, "unit"), Log: rapid.Bool().Draw(t, "log")}
	})
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(value, 0, 6).Draw(t, "values")
		var points []XY
		var blocks []Block
		for i, v := range values {
			points, blocks = append(points, XY{float64(i), v}), append(blocks, Block{float64(i), float64(i + 1), 0, v})
		}
		c := &Chart{Title: "t", X: axis.Draw(t, "x"), Y: axis.Draw(t, "y"), Layers: []Layer{
			Line{Name: "l", Points: points, Dashed: true, Dots: true}, Area{Blocks: blocks}, Points{Points: points},
			Bars{Series: []BarSeries{{Values: values}}}, Heat{Values: [][]float64{values}}, Rule{At: value.Draw(t, "rule")},
		}}
		style := Style{Width: rapid.Float64Range(1, 300).Draw(t, "width"), Height: rapid.Float64Range(1, 200).Draw(t, "height"), Density: 1}
		p := c.Render(style)
		p.Probe(style.Width/2, style.Height/2)
		var svg bytes.Buffer
		if err := c.Write(&svg, SVG, style); err != nil || strings.Contains(svg.String(), "NaN") || strings.Contains(svg.String(), "Inf") {
			t.Fatalf("the SVG has a number that is none (%v):\n%s", err, svg.String())
		}
	})
}
