package spelling

import "testing"

func TestSuggestions(t *testing.T) {
	names := []string{"load", "seed", "speed", "max-num-batched-tokens"}
	for _, c := range []struct{ typed, nearest, likely string }{
		{"lod", "load", "load"},
		{"sped", "seed", "seed"}, // as near to "speed", which comes later
		{"batched", "seed", "max-num-batched-tokens"},
		{"max", "load", ""}, // too short to count as a part
		{"zzzz", "load", ""},
	} {
		if got := Nearest(c.typed, names); got != c.nearest {
			t.Errorf("the nearest to %q is %q, want %q", c.typed, got, c.nearest)
		}
		if got := Likely(c.typed, names); got != c.likely {
			t.Errorf("%q was taken for %q, want %q", c.typed, got, c.likely)
		}
	}
	if got := Nearest("load", nil) + Likely("load", nil); got != "" {
		t.Errorf("with no names, got %q", got)
	}
}
