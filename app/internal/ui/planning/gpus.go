package planning

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/engine/deploy"
	"tailroom/planner/capacity"
	"tailroom/store"
)

// pricesDocument is the stored list of the user's prices.
const pricesDocument = "prices"

// gpuList is the GPUs that a plan weighs, each with a price to edit: the workbench's, and any others.
type gpuList struct {
	b       *bench.Bench
	problem *kit.Banner
	rows    *fyne.Container
	task    *kit.Task

	own     deploy.GPU
	others  []deploy.GPU
	entries []*kit.Entry // of own, then the others
	prices  []capacity.Price
}

func newGPUList(b *bench.Bench, problem *kit.Banner) *gpuList {
	l := &gpuList{b: b, problem: problem, rows: kit.Column(4), task: kit.NewTask()}
	b.On(bench.ScenarioChanged, l.follow)
	l.follow()
	bench.WithStore(b, l.task, "", func(ctx context.Context, db *store.Store) (prices []capacity.Price, err error) {
		body, err := db.Get(ctx, store.Window, pricesDocument)
		if err == nil {
			err = json.Unmarshal(body, &prices)
		}
		return prices, err
	}, func(prices []capacity.Price, err error) {
		if err == nil { // else the examples stand, marked as such
			l.prices = prices
			l.draw()
		}
	})
	return l
}

func (l *gpuList) content() fyne.CanvasObject {
	add := kit.Quiet("Compare another GPU", theme.ContentAddIcon(), nil)
	add.OnTapped = func() { kit.ShowMenu(add, l.menu()) }
	return kit.Column(2, l.rows, add)
}

func (l *gpuList) follow() {
	s := l.b.Scenario()
	if gpu, err := capacity.GPUOf(&s); err == nil && gpu != l.own {
		l.own, l.others = gpu, slices.DeleteFunc(l.others, func(other deploy.GPU) bool { return other.Name == gpu.Name })
		l.draw()
	}
}

func (l *gpuList) all() []deploy.GPU { return append([]deploy.GPU{l.own}, l.others...) }

func (l *gpuList) menu() (items []*fyne.MenuItem) {
	for _, name := range deploy.GPUNames() {
		if gpu, err := deploy.LookupGPU(name); err == nil && !slices.Contains(l.all(), gpu) {
			items = append(items, fyne.NewMenuItem(name, func() {
				l.others = append(l.others, gpu)
				l.draw()
			}))
		}
	}
	return items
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
		remove := kit.Quiet("", theme.CancelIcon(), func() {
			l.others = slices.Delete(l.others, i-1, i)
			l.draw()
		})
		kit.SetEnabled(remove, i > 0)
		l.entries = append(l.entries, entry)
		l.rows.Objects = append(l.rows.Objects, kit.Row(2, kit.Grow(1, kit.Label(gpu.Name).Shrinking()), kit.Width(106, entry), remove))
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
	bench.WithStore(l.b, l.task, "", func(ctx context.Context, db *store.Store) (struct{}, error) {
		body, err := json.Marshal(prices)
		if err == nil {
			err = db.Put(ctx, store.Window, pricesDocument, body)
		}
		return struct{}{}, err
	}, func(_ struct{}, err error) { l.b.Fail(err) })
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
