package home

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"tailroom/app/internal/describe"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/replay/result"
)

// viewControls stand beside the tabs. They always take the same room, so that no run or zoom moves the charts.
func viewControls(b *bench.Bench) []fyne.CanvasObject {
	whole := kit.Quiet("", theme.ZoomOutIcon(), b.Time.Reset)
	update := func() { kit.SetEnabled(whole, b.Time.Zoomed()) }
	b.Time.OnChanged = update
	update()
	return []fyne.CanvasObject{whole, kit.Width(1, kit.Height(30, kit.Label("")))}
}

// newReplicaMenu chooses whose charts over time, requests and steps show. It is there only for a fleet.
func newReplicaMenu(b *bench.Bench) fyne.CanvasObject {
	menu := kit.NewSmallDropdown("Over time", func() []*fyne.MenuItem {
		return append([]*fyne.MenuItem{replicaItem(b, 0)}, replicaItems(b, 1, len(b.Run().Replicas))...)
	})
	update := func() {
		run := b.Run()
		if kit.SetVisible(menu, run != nil && len(run.Replicas) > 1); !menu.Visible() {
			return
		}
		if name := replicaName(run, b.Time.View().Replica); name != menu.Value.Text {
			menu.Value.SetText(name)
			kit.Relayout(menu)
		}
	}
	b.Time.Follow(update)
	b.On(workbench.RunChanged, update)
	update()
	return menu
}

func replicaItem(b *bench.Bench, replica int) *fyne.MenuItem {
	item := fyne.NewMenuItem(replicaName(b.Run(), replica), func() { b.Time.SetReplica(replica) })
	item.Checked = replica == b.Time.View().Replica
	return item
}

// replicaItems offers the replicas from first to last, counted as chart.View does. Too many for one menu go into
// submenus of ten, a hundred and so on.
func replicaItems(b *bench.Bench, first, last int) (items []*fyne.MenuItem) {
	const longestMenu = 12
	each := 1
	for each*longestMenu < last-first+1 {
		each *= 10
	}
	for from := first; from <= last; from += each {
		to := min(from+each-1, last)
		if from == to {
			items = append(items, replicaItem(b, from))
			continue
		}
		chosen := b.Time.View().Replica
		items = append(items, &fyne.MenuItem{
			Label:     describe.Replica(b.Run(), from-1) + " to " + strings.ToLower(describe.Replica(b.Run(), to-1)),
			Checked:   from <= chosen && chosen <= to,
			ChildMenu: fyne.NewMenu("", replicaItems(b, from, to)...),
		})
	}
	return items
}

func replicaName(run *result.Run, replica int) string {
	isWhole := replica == 0 || replica > len(run.Replicas)
	switch {
	case isWhole && run.RanksPerReplica() > 1:
		return fmt.Sprintf("All %d ranks", len(run.Replicas))
	case isWhole && run.Setup.Used.Scales():
		return "Whole fleet"
	case isWhole:
		return fmt.Sprintf("Fleet of %d", len(run.Replicas))
	}
	name := describe.Replica(run, replica-1)
	if role := run.Replicas[replica-1].Role; role != result.RoleBoth {
		name += ", " + string(role)
	}
	return name
}
