package planning

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/engine/deploy"
	"tailroom/planner/capacity"
	"tailroom/store"
)

// The stored lists of the user's prices, and of the GPUs that they compare.
const (
	pricesDocument   = "prices"
	comparedDocument = "compared GPUs"
)

// gpuList is the GPUs that a plan weighs, each with a price to edit: the workbench's, and any others.
type gpuList struct {
	form    *form
	problem *kit.Banner
	rows    *fyne.Container
	task    *kit.Task

	own deploy.GPU
	// compared names GPUs of the catalogue. The workbench's joins them, so that it stays when a plan moves off it.
	compared []string
	entries  []*kit.Entry // of all
	prices   []capacity.Price
}

func newGPUList(f *form, problem *kit.Banner) *gpuList {
	l := &gpuList{form: f, problem: problem, rows: kit.Column(4), task: kit.NewTask()}
	f.b.On(workbench.ScenarioChanged, l.follow)
	l.follow()
	f.add("the GPUs compared", func() string { return strings.Join(l.compared, " ") },
		func(names string) { l.compare(strings.Fields(names)) })
	f.add("the prices", l.priceText, l.restorePrices)
	l.load()
	return l
}

func (l *gpuList) load() {
	type stored struct {
		prices   []capacity.Price
		compared []string
	}
	bench.WithStore(l.form.b, l.task, "", func(ctx context.Context, db *store.Store) (found stored, _ error) {
		for name, into := range map[string]any{pricesDocument: &found.prices, comparedDocument: &found.compared} {
			if body, err := db.Get(ctx, store.Window, name); err == nil {
				_ = json.Unmarshal(body, into) // what cannot be read leaves the examples, marked as such
			}
		}
		return found, nil
	}, func(found stored, _ error) {
		l.prices, l.compared = found.prices, found.compared
		l.draw()
		l.form.changed()
	})
}

// changed stores both lists.
func (l *gpuList) changed() {
	documents := map[string]any{pricesDocument: l.prices, comparedDocument: l.compared}
	bench.WithStore(l.form.b, l.task, "", func(ctx context.Context, db *store.Store) (struct{}, error) {
		for name, list := range documents {
			body, err := json.Marshal(list)
			if err == nil {
				err = db.Put(ctx, store.Window, name, body)
			}
			if err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, nil
	}, func(_ struct{}, err error) { l.form.b.Fail(err) })
	l.form.changed()
}

func (l *gpuList) content() fyne.CanvasObject {
	add := kit.Quiet("Compare another GPU", theme.ContentAddIcon(), nil)
	add.OnTapped = func() { kit.ShowMenu(add, l.menu()) }
	return kit.Column(2, l.rows, add)
}

func (l *gpuList) follow() {
	s := l.form.b.Scenario()
	if gpu, err := capacity.GPUOf(&s); err == nil && gpu != l.own {
		l.own = gpu
		l.draw()
	}
}

// all has the workbench's GPU first.
func (l *gpuList) all() []deploy.GPU {
	all := []deploy.GPU{l.own}
	for _, name := range l.compared {
		if gpu, err := deploy.LookupGPU(name); err == nil && gpu.Name != l.own.Name {
			all = append(all, gpu)
		}
	}
	return all
}

func (l *gpuList) add(name string) {
	names := slices.Clone(l.compared)
	if !slices.Contains(names, l.own.Name) && slices.Contains(deploy.GPUNames(), l.own.Name) {
		names = append(names, l.own.Name)
	}
	l.compare(append(names, name))
}

func (l *gpuList) remove(name string) {
	names := slices.DeleteFunc(slices.Clone(l.compared), func(other string) bool { return other == name })
	if slices.Equal(names, []string{l.own.Name}) {
		names = nil
	}
	l.compare(names)
}

func (l *gpuList) compare(names []string) {
	l.compared = names
	l.draw()
	l.changed()
}

// priceText writes the user's prices, as in "h100=2.5; l4=0.4".
func (l *gpuList) priceText() string {
	var prices []string
	for _, p := range l.prices {
		prices = append(prices, fmt.Sprintf("%s=%g", p.GPU, p.PerHour))
	}
	slices.Sort(prices)
	return strings.Join(prices, "; ")
}

func (l *gpuList) restorePrices(text string) {
	l.prices = nil
	for item := range strings.SplitSeq(text, "; ") {
		if price, err := capacity.ParsePrice(item); err == nil {
			l.prices = append(l.prices, price)
		}
	}
	l.draw()
	l.changed()
}

func (l *gpuList) priceIndex(gpu string) int {
	return slices.IndexFunc(l.prices, func(p capacity.Price) bool { return p.GPU == gpu })
}

func (l *gpuList) draw() {
	for _, entry := range l.entries {
		entry.Commit()
	}
	l.rows.Objects, l.entries = nil, nil
	for i, gpu := range l.all() {
		entry := kit.NewEntry("no price")
		if gpu.PricePerHour > 0 {
			entry.PlaceHolder = fmt.Sprintf("example %.2f", gpu.PricePerHour)
		}
		if at := l.priceIndex(gpu.Name); at >= 0 {
			entry.Display(strconv.FormatFloat(l.prices[at].PerHour, 'f', -1, 64))
		}
		entry.OnCommit = func(text string) { l.problem.SetError(l.setPrice(gpu.Name, text)) }
		entry.OnFocus = l.form.b.Explain("Your price for one " + gpu.Title + " an hour. Empty, it is an example.")
		remove := kit.Quiet("", theme.CancelIcon(), func() { l.remove(gpu.Name) })
		kit.SetEnabled(remove, i > 0)
		l.entries = append(l.entries, entry)
		name := kit.Label(gpu.Name).Shrinking()
		name.Squeeze = true
		l.rows.Objects = append(l.rows.Objects, kit.Row(2, kit.Grow(1, name), kit.Width(106, entry), remove))
	}
	l.rows.Refresh()
}

// setPrice takes a price and stores it. The empty text goes back to the example.
func (l *gpuList) setPrice(gpu, text string) error {
	prices := slices.DeleteFunc(slices.Clone(l.prices), func(p capacity.Price) bool { return p.GPU == gpu })
	if text != "" {
		price, err := capacity.ParsePrice(gpu + "=" + text)
		if err != nil {
			return err
		}
		prices = append(prices, price)
	}
	l.prices = prices
	l.changed()
	return nil
}

// fill gives a plan its GPUs and prices, as the fields show them.
func (l *gpuList) fill(o *capacity.Options) error {
	for i, gpu := range l.all() {
		o.GPUs = append(o.GPUs, gpu.Name)
		if l.entries[i].Commit(); l.entries[i].Text == "" {
			continue
		}
		price, err := capacity.ParsePrice(gpu.Name + "=" + l.entries[i].Text)
		if err != nil {
			return err
		}
		o.Prices = append(o.Prices, price)
	}
	return nil
}
