package planning

import (
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/engine/deploy"
	"tailroom/internal/figure"
)

// gpuFamily is the heading that a GPU of the catalogue is listed under.
func gpuFamily(gpu deploy.GPU) string {
	switch {
	case gpu.CDNA > 0:
		return "AMD Instinct"
	case strings.HasPrefix(gpu.Name, "rtx-"):
		return "NVIDIA RTX"
	case gpu.Capability >= 10:
		return "NVIDIA Blackwell"
	case gpu.Capability >= 9:
		return "NVIDIA Hopper"
	case gpu.Capability >= 8.9:
		return "NVIDIA Ada"
	}
	return "NVIDIA Ampere and older"
}

// menu has a submenu for each family. The catalogue's titles end in the memory.
func (l *gpuList) menu() (families []*fyne.MenuItem) {
	for _, name := range deploy.GPUNames() {
		gpu, err := deploy.LookupGPU(name)
		if err != nil {
			continue
		}
		family := gpuFamily(gpu)
		at := slices.IndexFunc(families, func(item *fyne.MenuItem) bool { return item.Label == family })
		if at < 0 {
			at, families = len(families), append(families, &fyne.MenuItem{Label: family, ChildMenu: &fyne.Menu{}})
		}
		price := "example " + figure.Money(gpu.PricePerHour)
		if i := l.priceIndex(name); i >= 0 {
			price = figure.Money(l.prices[i].PerHour)
		}
		_, title, _ := strings.Cut(gpu.Title, " ") // the family names the maker
		item := fyne.NewMenuItem(fmt.Sprintf("%s, %s an hour", title, price), func() { l.add(name) })
		item.Checked = slices.ContainsFunc(l.all(), func(listed deploy.GPU) bool { return listed.Name == name })
		item.Disabled = item.Checked
		families[at].ChildMenu.Items = append(families[at].ChildMenu.Items, item)
	}
	slices.SortFunc(families, func(a, b *fyne.MenuItem) int { return strings.Compare(a.Label, b.Label) })
	return families
}
