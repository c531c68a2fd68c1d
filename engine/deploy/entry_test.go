package deploy

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A name in capitals is not the entry's exact name, so it is looked for in the whole catalogue.
func TestAnEntryDecodedAloneIsThatOfTheWholeCatalogue(t *testing.T) {
	for _, name := range ModelNames() {
		alone, ok := entryNamed(name)
		want, known, err := MatchModel(strings.ToUpper(name))
		if !ok || err != nil || known == alone.Assumed {
			t.Errorf("%s: found alone %t, assumed %t, known %t, error %v", name, ok, alone.Assumed, known, err)
		}
		if diff := cmp.Diff(want, alone.Model); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
