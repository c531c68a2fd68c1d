package workbench

import "testing"

func TestASelectionDoesNotPassToAnotherRequest(t *testing.T) {
	r := newRig(t)
	r.openFile()
	r.Select(1)
	for _, c := range []struct {
		knob, value string
		want        int
	}{{"load", "2", 1}, {"users", "3", -1}, {"users", "1", 1}} {
		if r.set(c.knob, c.value); r.SelectedOrNone() != c.want {
			t.Errorf("at %s %s, request %d is selected, want %d", c.knob, c.value, r.SelectedOrNone(), c.want)
		}
	}
}
