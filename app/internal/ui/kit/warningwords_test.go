package kit_test

import (
	"testing"

	"tailroom/app/internal/ui/kit"
)

func TestAWarningNamesControlsInPlaceOfOurFlags(t *testing.T) {
	for warning, want := range map[string]string{
		"--spread spreads them out":      "the box under Traffic’s Part to replay spreads them out",
		"cut at max_model_len":           "cut at Context (--max-model-len)",
		`"a --load" needs --load-format`: `"a --load" needs --load-format`,
		"my--spread.csv; --load hurries": "my--spread.csv; Load hurries",
	} {
		if got := kit.WarningWords(warning); got != want {
			t.Errorf("%q became %q, want %q", warning, got, want)
		}
	}
}
