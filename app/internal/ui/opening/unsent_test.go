package opening

import (
	"strings"
	"testing"
	"time"

	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func TestTheTurnsAfterARejectedOneCountAsNotServed(t *testing.T) {
	var b trace.Builder
	for i, prompt := range []int32{10, 500, 10, 10, 10, 10} { // sessions of four turns and of two
		r := trace.NewRequest(time.Duration(i)*time.Second, 1, 1)
		r.Input = prompt
		if err := b.Add(r, trace.Extra{Link: &trace.Link{Session: uint64(i / 4), Think: time.Second}}); err != nil {
			t.Fatal(err)
		}
	}
	tr := b.Build()
	for after, want := range map[scenario.AfterFailure]string{
		scenario.StopSession: "so 3 requests will not be served.", scenario.ContinueSession: "which will be rejected.",
	} {
		s := scenario.Scenario{AfterFailure: after}
		s.MaxModelLen = 100
		setup, err := scenario.Resolve(s)
		if err != nil {
			t.Fatal(err)
		}
		if _, cautions := fit(setup, tr); !strings.HasSuffix(strings.Join(cautions, " "), want) {
			t.Errorf("%s: %q", after, cautions)
		}
	}
}
