package kit_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/replay/scenario"
)

func TestATaskForgetsWorkThatWasReplacedButNotWorkThatWasCancelled(t *testing.T) {
	w, task := uitest.New(t), kit.NewTask()
	var ended []string
	start := func(name string) {
		job.Start(task, name, func(ctx context.Context, _ job.Report) (string, error) {
			<-ctx.Done()
			return name, ctx.Err()
		}, func(_ string, err error) { ended = append(ended, fmt.Sprint(name, errors.Is(err, context.Canceled))) })
	}
	start("first ")
	start("second ")
	w.Put(task)
	w.Until("the progress to show", task.Visible)
	w.Press("Cancel")
	w.Until("the end", func() bool { return !task.Busy() })
	if !slices.Equal(ended, []string{"second true"}) || task.Visible() {
		t.Errorf("ended: %q", ended)
	}
}

func TestTextStaysInsideItsWidth(t *testing.T) {
	w := uitest.New(t)
	long := "**not bold** " + strings.Repeat("word ", 30) + strings.Repeat("x", 90) + "\nend"
	wrapped, shrunk := kit.Paragraph(long), kit.Label(long).Shrinking()
	w.Put(kit.Row(0, kit.Width(200, kit.Column(0, shrunk, wrapped))))
	lines := uitest.All[*canvas.Text](w)
	var kept string
	for i, line := range lines {
		if line.MinSize().Width > 200.5 {
			t.Errorf("%q is %v wide", line.Text, line.MinSize().Width)
		}
		if i > 0 {
			kept += line.Text
		}
	}
	bare := strings.NewReplacer(" ", "", "\n", "")
	if !strings.HasSuffix(lines[0].Text, "…") || bare.Replace(kept) != bare.Replace(long) {
		t.Errorf("the lines are %s", w.Text())
	}
}

func TestAChartOutOfSightIsNotDrawn(t *testing.T) {
	w, view := uitest.New(t), kit.NewChartView(nil)
	var built atomic.Int32
	source := func(chart.View) *chart.Chart {
		built.Add(1)
		return chart.Blank("title", "why")
	}
	tabs := kit.NewTabs(
		kit.Tab{Name: "other", Build: func() fyne.CanvasObject { return kit.Label("") }},
		kit.Tab{Name: "chart", Build: func() fyne.CanvasObject { return view }})
	w.Put(tabs.Content())
	for range 5 {
		view.SetSource(source)
		w.Settle()
	}
	w.Press("chart")
	if w.Settle(); built.Load() != 1 || view.Picture() == nil {
		t.Fatalf("the chart was built %d times", built.Load())
	}
	kit.Look{Mode: kit.Dark}.Apply()
	view.Refresh()
	w.Settle()
	if got, want := view.Picture().Image.RGBAAt(0, 0).R, chart.Dark().Background.R; got != want {
		t.Errorf("in the dark theme the background has red %d, want %d", got, want)
	}
}

func TestSavingAsksBeforeReplacingAndLeavesTheFileAlone(t *testing.T) {
	w := uitest.New(t)
	path := filepath.Join(t.TempDir(), "kept.txt")
	if err := os.WriteFile(path, []byte("kept"), 0o600); err != nil {
		t.Fatal(err)
	}
	chosen := ""
	kit.SaveFile(w.Window, "Write", "name.txt", func(path string) { chosen = path })
	if w.Submit(filepath.Join(path, "absent", "file")); !strings.Contains(w.Text(), "there is no folder") {
		t.Errorf("a missing folder gave: %s", w.Text())
	}
	if w.Submit(path); chosen != "" {
		t.Fatal("an existing file was chosen without asking")
	}
	w.Press("Replace")
	if after, _ := os.ReadFile(path); chosen != path || string(after) != "kept" {
		t.Errorf("chose %q, which now holds %q", chosen, after)
	}
}

func TestAChartIsExported(t *testing.T) {
	w, view := uitest.New(t), kit.NewChartView(nil)
	view.Set(chart.Blank("A title", "why"))
	w.Put(view)
	path := filepath.Join(t.TempDir(), "chart.svg")
	view.Export(w.Window, chart.SVG)
	w.Submit(path)
	w.Until("the file", func() bool {
		svg, _ := os.ReadFile(path)
		return strings.Contains(string(svg), ">A title<")
	})
}

func TestATableAsksOnlyForTheCellsInSight(t *testing.T) {
	w := uitest.New(t)
	const rows = 10_000_000
	asked, reversed := 0, false
	table := kit.NewTable([]kit.TableColumn{{Title: "id", Numeric: true}}, func() int { return rows }, func(row, _ int) kit.Cell {
		if asked++; reversed {
			row = rows - 1 - row
		}
		return kit.Cell{Text: fmt.Sprint(row)}
	})
	table.OnSort = func(_ int, descending bool) { reversed = descending }
	w.Put(table)
	w.Press("id")
	if !strings.Contains(w.Text(), "9999999") || asked > 1000 {
		t.Errorf("after %d cells the table shows %s", asked, w.Text())
	}
}

func TestTheTimeAxisStaysInItsSpan(t *testing.T) {
	var axis kit.TimeAxis
	axis.SetSpan(10*time.Second, 110*time.Second)
	for _, step := range []struct {
		do       func()
		from, to time.Duration
	}{
		{func() { axis.Zoom(0.1, 0.5) }, 55, 65},
		{func() { axis.Pan(100) }, 100, 110},
		{func() { axis.SetSpan(0, 200*time.Second) }, 100, 110},
		{func() { axis.Zoom(1000, 0) }, 0, 200},
		{func() { axis.Show(150*time.Second, 160*time.Second) }, 150, 160},
		{func() { axis.SetSpan(0, 50*time.Second) }, 0, 50},
	} {
		step.do()
		if v := axis.View(); v.From != step.from*time.Second || v.To != step.to*time.Second {
			t.Fatalf("the view is %v to %v, want %d to %d s", v.From, v.To, step.from, step.to)
		}
	}
}

func TestTheModelMenuIsShortAndReachesEveryModel(t *testing.T) {
	knob, err := scenario.Lookup("model")
	if err != nil {
		t.Fatal(err)
	}
	var reached []string
	items := kit.KnobMenu(nil, knob, "", func(name string) { reached = append(reached, name) })
	for _, family := range items {
		if family.ChildMenu != nil {
			for _, model := range family.ChildMenu.Items {
				model.Action()
			}
		}
	}
	if slices.Sort(reached); len(items) > 18 || !slices.Equal(reached, slices.Sorted(slices.Values(knob.Choices()))) {
		t.Errorf("%d items reach %q", len(items), reached)
	}
}
