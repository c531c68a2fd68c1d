package traffic

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/home"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/generate"
	"tailroom/replay/read"
	"tailroom/replay/sample"
	"tailroom/replay/trace"
)

// mostPreviewed bounds the requests that are generated after each keystroke.
const mostPreviewed = 500_000

const formTab, textTab = "Form", "YAML"

// builder is the dialog that edits a recipe, as a form or as text, beside a preview.
type builder struct {
	b      *bench.Bench
	recipe *generate.Recipe
	name   string

	form     *recipeForm
	yaml     *kit.Entry
	badYAML  error
	tabs     *kit.Tabs
	start    *kit.Dropdown
	previews *kit.Task

	arrivals, lengths *kit.ChartView
	veil              *kit.Veil // over both
	verdict           *kit.Text
	confirm, save     *widget.Button
	dialog            *kit.Dialog
}

func showRecipe(b *bench.Bench) {
	if d := newBuilder(b); d.startFrom("steady") {
		d.show()
	}
}

// OpenRecipe takes a dropped file if it is a recipe, and shows it in the builder.
func OpenRecipe(b *bench.Bench, path string) bool {
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".yaml" && extension != ".yml" {
		return false
	}
	if _, err := read.Recipe(path, nil); err != nil {
		return false
	}
	if d := newBuilder(b); d.startFrom(path) {
		d.show()
	}
	return true
}

func newBuilder(b *bench.Bench) *builder {
	d := &builder{b: b, previews: kit.NewTask(), arrivals: kit.NewChartView(nil), lengths: kit.NewChartView(nil), verdict: kit.Note("")}
	d.form = newRecipeForm(b.Window, d.update)
	d.veil = kit.NewVeil(kit.Column(kit.Gap,
		kit.Grow(1, kit.ChartCard(d.arrivals)), kit.Grow(1, kit.ChartCard(d.lengths))))
	d.previews.Follow(func() {
		if d.previews.Progress().Noticeable {
			d.veil.Set("Generating a preview…")
			d.verdict.SetText("")
		}
	})
	d.yaml = kit.NewEntry("")
	d.yaml.MultiLine, d.yaml.TextStyle.Monospace = true, true
	d.yaml.OnChanged = func(typed string) {
		recipe, err := generate.Parse([]byte(typed))
		if d.badYAML = err; err == nil && d.tabs.Selected() == textTab {
			d.recipe = recipe
		}
		d.update()
	}
	d.tabs = kit.NewTabs(
		kit.Tab{Name: formTab, Build: func() fyne.CanvasObject { return container.NewVScroll(kit.Inset(2, 4, d.form.body)) }},
		kit.Tab{Name: textTab, Build: func() fyne.CanvasObject { return d.yaml }})
	d.tabs.OnChanged = func(string) { d.display() }
	d.start = kit.NewDropdown("Start from", d.startMenu)
	d.confirm = kit.Primary("Generate", nil, d.generate)
	d.save = widget.NewButton("Save recipe…", d.askToSave)
	return d
}

func (d *builder) show() {
	preview := kit.Column(kit.Gap, kit.Grow(1, d.veil), kit.Height(48, d.verdict))
	content := kit.Row(14, kit.Grow(2.1, d.tabs.Content(kit.Width(250, d.start))), kit.Grow(1, preview))
	d.dialog = kit.ShowDialog(d.b.Window, "Generate traffic", fyne.NewSize(1160, 680), content, "Cancel", d.save, d.confirm)
	d.dialog.OnClosed = d.previews.Drop
}

func (d *builder) startMenu() (items []*fyne.MenuItem) {
	add := func(source string) { items = append(items, fyne.NewMenuItem(source, func() { d.startFrom(source) })) }
	for _, name := range generate.StandardNames() {
		add(name)
	}
	items = append(items, fyne.NewMenuItemSeparator())
	for _, name := range sample.Names() {
		add(sample.Prefix + name)
	}
	return append(items, fyne.NewMenuItemSeparator(), fyne.NewMenuItem("A file…", func() {
		kit.OpenFile(d.b.Window, "Open a recipe", func(path string) { d.startFrom(path) })
	}))
}

func (d *builder) startFrom(source string) bool {
	recipe, err := read.Recipe(source, nil)
	if err != nil {
		if d.verdict.Set(text.Sentence(err.Error()), kit.Warn); d.dialog == nil {
			d.b.Fail(err)
		}
		return false
	}
	name := strings.TrimPrefix(filepath.Base(source), sample.Prefix)
	d.recipe, d.name = recipe, strings.TrimSuffix(name, filepath.Ext(name))
	d.start.Value.Set(text.Line(d.name), kit.Plain)
	d.display()
	return true
}

// display fills the page that shows from the recipe, dropping any text that did not parse.
func (d *builder) display() {
	d.badYAML = nil
	d.form.edit(d.recipe)
	if d.tabs.Selected() == textTab {
		written, err := d.recipe.YAML()
		d.yaml.Display(string(written))
		d.badYAML = cmp.Or(d.badYAML, err)
	}
	d.update()
}

// snapshot returns a copy of the recipe that later edits leave alone.
func (d *builder) snapshot() (*generate.Recipe, error) {
	written, err := d.recipe.YAML()
	if err = cmp.Or(d.badYAML, d.form.problem(), err); err != nil {
		return nil, err
	}
	return generate.Parse(written)
}

func (d *builder) update() {
	recipe, err := d.snapshot()
	kit.SetEnabled(d.confirm, err == nil)
	kit.SetEnabled(d.save, err == nil)
	d.previews.Drop()
	switch {
	case err != nil:
		d.refuse(err)
	case recipe.ExpectedRequests() > mostPreviewed:
		d.veil.Set("")
		d.verdict.Set("About "+figure.Number(recipe.ExpectedRequests())+" requests.", kit.Plain)
		d.arrivals.Set(chart.Blank("Arrivals", "Too many requests to preview."))
		d.lengths.Set(chart.Blank("Lengths", "Too many requests to preview."))
	default:
		d.preview(recipe)
	}
}

func (d *builder) refuse(err error) {
	d.verdict.Set(text.Sentence(err.Error()), kit.Warn)
	d.veil.Set("This preview is of an earlier recipe.")
	d.confirm.Disable()
}

func (d *builder) preview(recipe *generate.Recipe) {
	type made struct {
		trace *trace.Trace
		stats *trace.Stats
	}
	job.Start(d.previews, "", func(ctx context.Context, _ job.Report) (made, error) {
		tr, err := read.Generate(ctx, recipe, nil)
		if err != nil {
			return made{}, err
		}
		return made{tr, tr.Stats()}, nil
	}, func(m made, err error) {
		if err != nil {
			d.refuse(err)
			return
		}
		d.veil.Set("")
		d.arrivals.Set(chart.Arrivals(m.trace, 0, chart.View{}))
		d.lengths.Set(chart.Lengths(m.stats))
		d.verdict.Set(fmt.Sprintf("%s over %s, with %s prompt tokens and %s output tokens.", figure.Plural(m.stats.Requests, "request"),
			figure.Span(m.stats.Duration),
			figure.Count(m.stats.InputTokens), figure.Count(m.stats.OutputTokens)), kit.Plain)
	})
}

func (d *builder) generate() {
	recipe, err := d.snapshot()
	if err != nil {
		return
	}
	b, name := d.b, d.name+" (generated)"
	replace := func() {
		d.dialog.Close()
		home.OpenTraffic(b, func(ctx context.Context, report job.Report) (*trace.Trace, error) {
			const whole = 1000
			tr, err := read.Generate(ctx, recipe, func(share float64) { report(int64(share*whole), whole) })
			if err == nil {
				tr.Name = name
			}
			return tr, err
		}, func(tr *trace.Trace) { b.OpenOwn(tr) })
	}
	present := derivationOf(b)
	if present.handiwork() == "" {
		replace()
		return
	}
	message := fmt.Sprintf("The present traffic, %s, is %s that you made. "+
		"Undo brings it back while the window is open. To have it for longer, first keep it in the library.",
		text.Line(b.Trace().Name), present.handiwork())
	kit.Confirm(b.Window, "Replace the present traffic?", message, kit.Action{Label: "Replace it", Do: replace})
}

func (d *builder) askToSave() {
	kit.SaveFile(d.b.Window, "Save the recipe", d.name+".yaml", func(path string) {
		err := atomicfile.Write(path, func(w io.Writer) error {
			written, err := d.recipe.YAML()
			if err == nil {
				_, err = w.Write(written)
			}
			return err
		})
		if d.verdict.Set("Saved; tailroom generate takes this file too.", kit.Plain); err != nil {
			d.verdict.Set(text.Sentence(err.Error()), kit.Warn)
		}
	})
}
