package cli

import (
	"encoding/json"
	"testing"
)

func TestAScenarioFileIsWhatItsNamePromises(t *testing.T) {
	s := newShell(t)
	trace := s.write("one.jsonl", `{"timestamp": 0, "input_length": 100, "output_length": 3}`)
	for command, flag := range map[string]string{"replay": "--scenario-out", "tune": "--out", "plan": "--out", "launch": "--out"} {
		for name, wantJSON := range map[string]bool{command + ".json": true, command + ".yaml": false} {
			s.ok(command, trace, "--slo", "ttft.p99=1s", flag, s.path(name))
			if got := s.read(name); json.Valid([]byte(got)) != wantJSON {
				t.Errorf("%s holds:\n%s", name, got)
			}
			s.ok("replay", trace, "--scenario", s.path(name), "--check", "--no-save")
		}
	}
}
