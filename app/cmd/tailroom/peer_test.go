//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"tailroom/internal/shareddata"
	"tailroom/replay/read"
)

// processCosts are the CPU times and the peak memory of a program's runs.
type processCosts struct {
	cpu     []time.Duration
	peakMiB float64
}

func (c *processCosts) run(b *testing.B, dir, wantInOutput string, command ...string) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(bytes.ReplaceAll(out, []byte(" "), nil), []byte(wantInOutput)) {
		b.Fatalf("%s: %v, wanting %s in\n%.2000s", command[0], err, wantInOutput, out)
	}
	c.cpu = append(c.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		c.peakMiB = max(c.peakMiB, float64(usage.Maxrss)/1024)
	}
}

func (c *processCosts) medianMS() float64 {
	return float64(slices.Sorted(slices.Values(c.cpu))[len(c.cpu)/2]) / float64(time.Millisecond)
}

// BenchmarkAzureHourProcess times the whole program, in turns with BLIS if
// TAILROOM_BLIS names its binary, which must lie in its own checkout.
func BenchmarkAzureHourProcess(b *testing.B) {
	trace, dir := shareddata.Path(b, "traces", "azure2023", "AzureLLMInferenceTrace_conv.csv"), b.TempDir()
	program := filepath.Join(dir, "tailroom")
	if out, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	knobs := []string{"--max-num-batched-tokens", "2048", "--max-num-seqs", "256"}
	blis, blisArgs := os.Getenv("TAILROOM_BLIS"), writeForBLIS(b, trace, dir)

	var ours, theirs processCosts
	for b.Loop() {
		for range 5 {
			ours.run(b, dir, `"completed":19366`, slices.Concat([]string{program, "replay", trace, "--model", "llama-3.1-8b", "--gpu", "h100", "--no-save", "--json"}, knobs)...)
		}
		if blis != "" {
			theirs.run(b, filepath.Dir(blis), `"completed_requests":19366`, slices.Concat([]string{blis}, blisArgs, knobs)...)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.medianMS(), "cpu-ms")
	b.ReportMetric(ours.peakMiB, "MiB")
	if blis != "" {
		b.ReportMetric(theirs.medianMS(), "blis-cpu-ms")
		b.ReportMetric(theirs.peakMiB, "blis-MiB")
		b.ReportMetric(theirs.medianMS()/ours.medianMS(), "times-faster")
	}
}

// writeForBLIS puts the trace and model where BLIS can read them offline, and returns its arguments.
func writeForBLIS(b *testing.B, path, dir string) []string {
	tr, _, err := read.Open(b.Context(), []string{path}, read.Options{})
	if err != nil {
		b.Fatal(err)
	}
	rows := []byte("request_id,client_id,tenant_id,slo_class,session_id,round_index,prefix_group,prefix_length,streaming,input_tokens,output_tokens," +
		"text_tokens,image_tokens,audio_tokens,video_tokens,reason_ratio,model,deadline_us,server_input_tokens," +
		"arrival_time_us,send_time_us,first_chunk_time_us,last_chunk_time_us,num_chunks,status,error_message,finish_reason\n")
	for id, r := range tr.Requests {
		rows = fmt.Appendf(rows, "%d,,,,,0,,0,true,%d,%d,%[2]d,0,0,0,0,,0,0,%[4]d,%[4]d,0,0,0,ok,,\n", id, r.Input, r.Output, r.Arrival.Microseconds())
	}
	model, err := os.ReadFile(shareddata.Path(b, "models", "Meta-Llama-3.1-8B.json"))
	if err != nil {
		b.Fatal(err)
	}
	write := func(name string, data []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			b.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	return []string{
		"replay", "--trace-data", write("trace.csv", rows),
		"--trace-header", write("trace.yaml", []byte("trace_version: 2\ntime_unit: microseconds\nmode: generated\n")),
		"--model-config-folder", filepath.Dir(write("config.json", model)),
		"--model", "meta-llama/llama-3.1-8b-instruct", "--hardware", "H100", "--tp", "1", "--cache-signal-delay", "0",
	}
}
