package player

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestTheSentenceIsWholeInANarrowTab(t *testing.T) {
	w := uitest.New(t)
	w.Bench.OpenSample("drafts-take-the-budget")
	w.Settle()
	p := newPlayer()
	w.Put(kit.Row(0, kit.Width(600, p.body)))
	p.setRun(w.Bench.Run(), 0, -1)
	w.Until("the longest wait", func() bool { return p.frame != nil })
	w.Settle()
	if sentence := p.frame.Describe(); len(sentence) < 100 || !strings.Contains(w.Text(), sentence) {
		t.Errorf("%q is not in %s", sentence, w.Text())
	}
}
