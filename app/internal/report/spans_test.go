package report

import "testing"

func TestACSVHasTheMillisecondsOfALongTime(t *testing.T) {
	for cell, want := range map[string]string{
		"21.5 s": "21500 ms", "5 min 45 s*": "345000 ms", "2 h 54 min": "10440000 ms", "1 h": "3600000 ms",
		"2 d": "172800000 ms", "0": "0 ", "1,200": "1200 ", "5%": "5 %", "31:23": " ",
	} {
		if value, unit := figureIn(cell); value+" "+unit != want {
			t.Errorf("%q is %s %s, want %s", cell, value, unit, want)
		}
	}
}

func TestOnlyTheChangesOfSLOsAreMetOrMissed(t *testing.T) {
	c, rows := new(Comparison), []Row{{Cells: []Cell{{Verdict: Better}, {Verdict: Worse}}}}
	slo, other := c.Flatten(Table{Key: keySLOs, Rows: rows}).Rows[0], c.Flatten(Table{Rows: rows}).Rows[0]
	if !slo.Change(1).Met || !slo.Change(2).Missed || slo.Change(1).Better || slo.Change(2).Worse {
		t.Errorf("an SLO's changes are %+v", slo.Changes)
	}
	if other.Change(1).Met || other.Change(2).Missed || !other.Change(1).Better || !other.Change(2).Worse {
		t.Errorf("another figure's changes are %+v", other.Changes)
	}
}
