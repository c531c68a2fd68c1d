package read

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/read/internal/llamalog"
	"tailroom/replay/read/internal/stream"
	"tailroom/replay/trace"
)

// The columns of the table that is made of a llama.cpp log.
const (
	llamaStart  = "slot_launch"
	llamaPrompt = "cached+evaluated_tokens"
	llamaOutput = "eval_tokens"
	llamaTTFT   = "prompt_eval_time"
	llamaE2E    = "total_time"
	llamaStatus = "outcome"
)

func llamaFormat() format {
	return format{
		name: "llama.cpp", title: "llama.cpp server log", signature: llamaPrompt, lengthsOnly: true,
		columns: []names{
			{arrivalTime, llamaStart, Seconds}, {inputTokens, llamaPrompt, 0}, {outputTokens, llamaOutput, 0},
			{ttft, llamaTTFT, Seconds}, {e2e, llamaE2E, Seconds}, {status, llamaStatus, 0},
		},
	}
}

// readLlamaLog makes a row of each task in the log of llama.cpp's server.
func (d *decoder) readLlamaLog(in *stream.Text) error {
	d.file.Container = "text"
	var log llamalog.Log
	for {
		line, err := in.NextLine()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return &Error{File: d.file.Name, Line: in.Line, Err: err}
		}
		log.Add(in.Line, line)
	}
	if len(log.Tasks) == 0 {
		return &Error{File: d.file.Name, Err: errors.New(
			"it is a log of llama.cpp without the lines that llama-server writes for each request")}
	}
	columns := []string{llamaPrompt, llamaOutput, llamaTTFT, llamaE2E, llamaStatus}
	timed := slices.ContainsFunc(log.Tasks, hasStart)
	if timed {
		columns = append(columns, llamaStart)
		d.warn("%s: llama.cpp logs when a request gets a slot, so a request that had to wait for one arrived earlier than shown", d.base)
		if log.Joined {
			d.warn("%s holds several starts of the server and no dates, so each was taken to follow the line before it", d.base)
		}
	} else {
		d.warn("%s: llama-server writes times when it is given --log-prefix and --log-timestamps", d.base)
	}
	header := d.columns.header(columns)
	partial, estimated := 0, 0
	for _, task := range log.Tasks {
		switch {
		case task.Repeats:
			d.report.skip(loggedTwice, 1)
			continue
		case task.Outcome == llamalog.NoGeneration:
			d.report.skip(notGeneration, 1)
			continue
		case task.Outcome == llamalog.Unfinished, timed && !hasStart(task):
			d.report.skip(partlyLogged, 1)
			continue
		}
		if _, _, whole := task.Lengths(); !whole {
			partial++
		}
		if task.Estimated() {
			estimated++
		}
		r := row{line: task.Line, header: header, cells: llamaCells(task)[:len(header)], setting: setting{model: task.Model}}
		if err := d.take(&r); err != nil {
			return err
		}
	}
	if partial > 0 {
		d.warn("%s lacks the lines that show cached tokens for %s, whose prompts may have been longer",
			d.base, figure.Plural(partial, "request"))
	}
	if estimated > 0 {
		d.warn("%s does not tell prompt from output for %s, so what was generated may count as prompt; "+
			"llama-server logs each prompt's length when it is given -lv 4", d.base, figure.Plural(estimated, "cancelled request"))
	}
	return nil
}

func hasStart(task *llamalog.Task) bool {
	_, known := task.Start()
	return known
}

func llamaCells(task *llamalog.Task) [][]byte {
	prompt, output, _ := task.Lengths()
	start, _ := task.Start()
	outcome, firstToken, lastToken := trace.Failed, "", ""
	switch task.Outcome {
	case llamalog.Completed:
		outcome, firstToken, lastToken = trace.Completed, exactSeconds(task.Prefill), exactSeconds(task.Prefill+task.Decode)
	case llamalog.Cancelled:
		outcome = trace.Cancelled
	}
	return [][]byte{
		[]byte(strconv.Itoa(prompt)), []byte(strconv.Itoa(output)),
		[]byte(firstToken), []byte(lastToken), []byte(outcome.String()), []byte(exactSeconds(start)),
	}
}

func exactSeconds(t time.Duration) string {
	return fmt.Sprintf("%d.%09d", t/time.Second, t.Abs()%time.Second)
}

// ollamaFormat is the replies of Ollama's own API. Only the last chunk of a stream has counts.
func ollamaFormat() format {
	return format{
		name: "ollama", title: "Ollama responses", signature: "created_at total_duration eval_count",
		open: true, mixed: true,
		columns: []names{
			{arrivalTime, "created_at", 0}, {inputTokens, "prompt_eval_count", 0}, {outputTokens, "eval_count", 0},
			{e2e, "total_duration", Nanoseconds}, {decodeTime, "eval_duration", Nanoseconds}, {lastChunk, "done", 0},
		},
		screen: screenOllama, revise: reviseOllama,
	}
}

func screenOllama(c *cells) skipReason {
	if c.isFalse(lastChunk) {
		return streamChunk
	}
	return ""
}

// reviseOllama counts back from the end of a reply, which is when Ollama stamps it.
func reviseOllama(d *decoder, r *trace.Request) error {
	c := &d.cells
	if r.E2E == trace.None || !c.has(e2e) {
		return nil
	}
	if r.E2E < time.Millisecond { // somebody's own log, which has Ollama's names and other units
		d.ignore(c.values[e2e].column, "%v; such values were left out, and those requests arrived earlier than shown",
			c.values[e2e].fault("which is too short for a reply in Ollama's nanoseconds"))
		r.E2E = trace.None
		return nil
	}
	if c.has(arrivalTime) && c.values[arrivalTime].column.folded == "createdat" { // and not a column that the user chose
		r.Arrival -= r.E2E
	}
	if c.has(decodeTime) && !c.has(ttft) {
		decoding, err := d.duration(c.values[decodeTime], Nanoseconds)
		if err != nil {
			return err
		}
		if decoding >= 0 && decoding <= r.E2E {
			r.TTFT = r.E2E - decoding
		}
	}
	return nil
}
