// Package groundtruth loads the public measurements of real GPUs, for the test
// that checks the step-time model and the one that fits its constants. Where
// the data is absent, the test is skipped.
package groundtruth

import (
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"testing"

	"tailroom/engine"
	"tailroom/internal/shareddata"
	"tailroom/planner/calibrate"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

// Run is a real server's latencies on a trace.
type Run struct {
	Name     string
	Scenario scenario.Scenario
	Trace    *trace.Trace
}

// Runs loads every measured run.
func Runs(tb testing.TB) (runs []Run) {
	tb.Helper()
	for _, dir := range must(os.ReadDir(shareddata.Path(tb, "measured")))(tb) {
		r := Run{Name: dir.Name()}
		err := r.Scenario.ApplyFile(shareddata.Path(tb, "measured", r.Name, "scenario.json"))
		if err == nil {
			source := shareddata.Path(tb, "measured", r.Name, "trace.jsonl")
			r.Trace, _, err = read.Open(tb.Context(), []string{source}, read.Options{HashBlockSize: r.Scenario.HashBlockSize})
		}
		runs = append(runs, must(r, err)(tb))
	}
	return runs
}

// StepLogs is one deployment's logs under three budgets.
type StepLogs struct {
	Name     string
	Scenario scenario.Scenario
	Budgets  [3]int // ascending
}

// Steps lists the deployments that have step logs.
func Steps() []StepLogs {
	source := func(name string) scenario.Source { return scenario.Source{Name: name} }
	old := engine.Config{Engine: engine.VLLM010}
	return []StepLogs{
		{"a6000-tp2-llama-3.1-8b", scenario.Scenario{Model: source("llama-3.1-8b"), GPU: source("rtx-a6000"), TensorParallelSize: 2, Config: old}, [3]int{256, 1024, 2048}},
		{"h100-qwq-32b-fp8", scenario.Scenario{Model: source("qwq-32b"), GPU: source("h100"), Quantization: "fp8", KVCacheDtype: "fp8", Config: old}, [3]int{512, 2048, 8196}},
	}
}

// Load reads the logs of some budgets.
func (l StepLogs) Load(tb testing.TB, budgets ...int) *calibrate.Measurement {
	tb.Helper()
	m, model := new(calibrate.Measurement), must(scenario.Resolve(l.Scenario))(tb).Deployment.Model
	for _, budget := range budgets {
		path := shareddata.Path(tb, "steps", l.Name, fmt.Sprintf("budget-%d.jsonl.gz", budget))
		must(m, m.AddFile(tb.Context(), path, model, read.Options{}))(tb)
	}
	return m
}

// Row is a line of a table, by column name.
type Row map[string]string

// Number reads a cell; an empty one is 0.
func (r Row) Number(column string) float64 {
	v, _ := strconv.ParseFloat(r[column], 64)
	return v
}

// Table reads one of the CSV tables.
func Table(tb testing.TB, name string) (rows []Row) {
	tb.Helper()
	in := must(read.Text(shareddata.Path(tb, "tables", name), nil))(tb)
	records := must(csv.NewReader(in).ReadAll())(tb)
	for _, record := range must(records, in.Close())(tb)[1:] {
		row := Row{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}
