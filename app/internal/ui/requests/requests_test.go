package requests

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
)

func TestARowOpensItsRequestAndFiltersNarrowTheTable(t *testing.T) {
	w := uitest.New(t)
	w.Put(New(w.Bench))
	w.Bench.OpenSample("one-token-a-step")
	shows := func(words string) func() bool { return func() bool { return strings.Contains(w.Text(), words) } }
	w.Until("the table", shows("256 of 256"))

	slower := uitest.All[*kit.Entry](w)[0]
	slower.OnCommit("soon")
	if !strings.Contains(w.Bench.Banner.Message(), "not a time") {
		t.Errorf("the banner says %q", w.Bench.Banner.Message())
	}
	slower.OnCommit("1s")
	w.Until("the slow request alone", shows("1 of 256"))

	uitest.All[*kit.Table](w)[0].OnSelected(0)
	w.Until("its story", shows("Request 255 got its first token"))
	if !shows("decodes took")() {
		t.Errorf("nobody is named: %s", w.Text())
	}
	w.Press("All requests")
	w.Until("the table again", shows("1 of 256"))
}
