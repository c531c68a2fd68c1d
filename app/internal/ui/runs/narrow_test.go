package runs

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/store"
)

func TestANarrowListKeepsTheNameAndTheWholeFleet(t *testing.T) {
	for width, hasTags := range map[float32]bool{600: false, 1000: true} {
		w := uitest.New(t)
		s := newScreen(w.Bench)
		s.entries = []store.Entry{{
			ID: 1, Label: store.Label{Name: "Monday's peak"},
			Deployment: "llama-3.1-70b on 4 × h100", Settings: "replicas=3",
		}}
		s.list.arrange()
		w.Put(kit.Row(0, kit.Width(width, s.list.content)))
		shown := w.Text()
		if !strings.Contains(shown, "Monday's peak 12 × h100") || strings.Contains(shown, "Tags") != hasTags {
			t.Errorf("at a width of %g the list is %s", width, shown)
		}
	}
}
