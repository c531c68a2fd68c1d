package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/text"
)

// hostile are names that some format would take for more than text.
var hostile = []string{
	`<script>alert(1)</script>`, `"><img src=x onerror=alert(1)>`, `</text></svg><iframe>]]><!--`, `{{.}} &amp; &#60;`,
	`[a](http://x.test) ![i](y.png)`, "**b** _i_ ~~s~~ `c` $m$ a|b\\|c\\", "www.x.test me@x.test http://x.test", "x\n# heading\n```\n> q",
	`=cmd|' /C calc'!A0`, `+1+1`, `-2+3`, `@SUM(A1)`, "\t=1", " =1", `a;=1;"=2`, "\x1b[2J\x1b]0;title\a\r\u009b\u202e\x00",
}

// hostileComparison has a name in every place where a user's text can stand.
func hostileComparison(t *testing.T, name string) *Comparison {
	tr := blocked(t, name, "plain")
	tr.Name, tr.Source, tr.Warnings = name, name, []string{name}
	quoted, err := json.Marshal(name)
	check(t, err)
	runs := []Run{replayed(t, name, tr, "{}"), replayed(t, "other", tr, `{"long_prefill_token_threshold": 50, "classes": [{"name": `+string(quoted)+`}]}`)}
	runs[0].Note, runs[0].Tags, runs[0].Version = name, []string{name}, name
	return compared(t, runs...)
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	check(t, write(&out))
	if text.Block(out.String()) != out.String() {
		t.Errorf("the output holds a control character")
	}
	return out.String()
}

// onlyText parses a page, requires that it has only some elements and fetches nothing, and returns its text.
func onlyText(t *testing.T, page, elements string) string {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	check(t, err)
	var shown strings.Builder
	for n := range root.Descendants() {
		switch {
		case n.Type == html.TextNode && n.Parent.Data == "style":
			if strings.Contains(n.Data, "url(") || strings.Contains(n.Data, "@import") {
				t.Error("the style fetches something")
			}
		case n.Type == html.TextNode:
			shown.WriteString(n.Data)
		case n.Type == html.CommentNode || (n.Type == html.ElementNode && !slices.Contains(strings.Fields("html head body "+elements), n.Data)):
			t.Errorf("the page has <%s>", n.Data)
		}
		for _, a := range n.Attr {
			if strings.HasPrefix(a.Key, "on") || a.Key == "src" || a.Key == "href" || strings.Contains(strings.ReplaceAll(a.Val, "url(#", ""), "url(") {
				t.Errorf("<%s> has %s=%q", n.Data, a.Key, a.Val)
			}
		}
	}
	return shown.String()
}

const (
	tableElements = "table caption thead tbody tr th td "
	svgElements   = "svg title g path rect circle text tspan defs clipPath "
)

func TestHostileNamesStayText(t *testing.T) {
	for _, name := range hostile {
		t.Run(text.Line(name), func(t *testing.T) {
			c := hostileComparison(t, name)
			holds := func(format, shown string) {
				if !strings.Contains(shown, text.Line(name)) {
					t.Errorf("the %s does not show the name as it is", format)
				}
			}
			holds("HTML", onlyText(t, written(t, c.WriteHTML), tableElements+svgElements+"meta style header section div p h1 h2 ul li b span figure pre dl dt dd"))

			var page bytes.Buffer
			github := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markup.WithUnsafe()))
			check(t, github.Convert([]byte(written(t, c.WriteMarkdown)), &page))
			holds("Markdown", strings.ReplaceAll(onlyText(t, page.String(), tableElements+"p strong blockquote h3 pre code ul li"), "\u200b", ""))
			same(t, "Markdown's bold phrases", 1+len(Definitions()), strings.Count(page.String(), "<strong>"))
			same(t, "Markdown's code", len(c.Runs), strings.Count(page.String(), "<code"))

			noFormulas(t, written(t, c.WriteCSV))
			noFormulas(t, written(t, c.WriteRequests))

			var decoded struct{ Runs []struct{ Name string } }
			check(t, json.Unmarshal([]byte(written(t, c.WriteJSON)), &decoded))
			same(t, "the name in JSON", name, decoded.Runs[0].Name)

			if !json.Valid([]byte(written(t, func(w io.Writer) error { return WritePerfetto(t.Context(), w, c.Runs[0].Result, 0, 0) }))) {
				t.Error("the Perfetto trace is not JSON")
			}
			drawsAsText(t, c.Tails()[0].Source(chart.View{}))
			drawsAsText(t, FiguresOf(c.Runs[0].Result)[0].Source(chart.View{}))
		})
	}
}

func drawsAsText(t *testing.T, c *chart.Chart) {
	t.Helper()
	svg := written(t, func(w io.Writer) error { return c.Write(w, chart.SVG, chart.Style{}) })
	onlyText(t, svg, svgElements)
	for tokens := xml.NewDecoder(strings.NewReader(svg)); ; {
		if _, err := tokens.Token(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatalf("the SVG is not XML: %v", err)
		}
	}
	for _, format := range []chart.Format{chart.PNG, chart.PDF} {
		check(t, c.Write(io.Discard, format, chart.Style{Width: 400, Height: 150, Density: 1}))
	}
}

func noFormulas(t *testing.T, file string) {
	t.Helper()
	lines, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	check(t, err)
	for _, cell := range slices.Concat(lines...) {
		for part := range strings.SplitSeq(cell, ";") {
			if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@") == 0 {
				t.Errorf("a spreadsheet would work out %q", cell)
			}
		}
	}
}
