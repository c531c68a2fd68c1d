package serverdialog

import (
	"strings"
	"testing"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/ui/uitest"
	"tailroom/internal/servertest"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func TestNothingIsSentBeforeSend(t *testing.T) {
	server := servertest.Start(t, (*servertest.Call).Serve)
	w := uitest.With(t, bench.Options{Gates: map[scenario.Executor]bench.Gate{scenario.ExecutorServer: Gate}})
	w.Put(kit.Label(""))
	var b trace.Builder
	if err := b.Add(trace.NewRequest(0, 10, 4), trace.Extra{}); err != nil {
		t.Fatal(err)
	}
	w.Bench.Open(b.Build(), scenario.Scenario{})
	AskURL(w.Bench)
	w.Submit(server.URL)
	w.Until("the preview", func() bool { return strings.Contains(w.Text(), "10 in and 4 out") })
	w.Press("Cancel")
	w.Settle()
	if len(server.Calls()) > 0 {
		t.Fatal("load was sent after Cancel")
	}

	w.Bench.Start()
	uitest.All[*kit.Entry](w)[0].SetText("sk-typed")
	if strings.Contains(w.Text(), "sk-typed") {
		t.Error("the key shows")
	}
	w.Press("Send")
	w.Settle()
	if calls := server.Calls(); len(calls) != 1 || calls[0].Header.Get("Authorization") != "Bearer sk-typed" || w.Bench.Run().Timing != result.Measured {
		t.Errorf("%d requests; the banner says %q", len(calls), w.Bench.Banner.Message())
	}
}
