// Package llamalog finds the requests in the log of llama.cpp's server.
//
// The server has written three kinds of line. Since September 2024 they begin
// "slot FUNCTION: id SLOT | task TASK |". Before that, and still in ik_llama.cpp,
// they end "id_slot=SLOT id_task=TASK", or are JSON objects with those keys.
package llamalog

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"time"

	"tailroom/internal/lazy"
)

// Outcome is how a task ended.
type Outcome uint8

// The outcomes.
const (
	Unfinished Outcome = iota // the log ends, or the server stops, before the task does
	Completed
	Cancelled
	Failed
	NoGeneration // it gave up its slot with no timings, as an embedding does
)

// Task is one request, as far as the log shows it.
type Task struct {
	Line    int // where it is first mentioned
	Model   string
	Outcome Outcome
	Repeats bool // its lines are a copy of an earlier task's, as when a wrapper echoes them

	Prefill, Decode time.Duration // of a completed task

	id        int
	launched  bool          // its first line is in the log
	seen      time.Duration // when that line was written, or else its last
	timed     bool
	released  bool
	stated    int // the prompt's length, where the log gives it
	cached    int // prompt tokens that were not evaluated, or -1
	evaluated int // the other prompt tokens
	decoded   int
	held      int // tokens in the slot when it was released
}

// Start returns when the task got its slot: since 1970 if the log has full dates, or else since some moment before it.
func (t *Task) Start() (at time.Duration, known bool) {
	if t.launched {
		return t.seen, t.timed
	}
	at = t.seen - t.Prefill - t.Decode
	return at, t.timed && t.Outcome == Completed && at >= 0
}

// Lengths returns the tokens of the prompt, cached ones included, and of the output.
// whole is false if the log shows only the prompt tokens that were evaluated.
func (t *Task) Lengths() (prompt, output int, whole bool) {
	// The last token is sampled but never put in the slot's cache, hence each + 1.
	switch {
	case t.Outcome == Failed:
		return t.stated, t.decoded, true
	case t.Outcome == Cancelled && t.stated > 0:
		return t.stated, max(t.decoded, t.held-t.stated+1, 0), true
	case t.stated > 0:
		return t.stated, t.decoded, true
	case t.Outcome == Completed && t.cached >= 0:
		return t.cached + t.evaluated, t.decoded, true
	case t.held > 0:
		return max(t.evaluated, t.held-max(t.decoded, 1)+1), t.decoded, true
	}
	return t.evaluated, t.decoded, t.evaluated == 0
}

// Estimated reports whether the task was cancelled in a log that gives only the sum of its lengths.
func (t *Task) Estimated() bool { return t.Outcome == Cancelled && t.stated == 0 }

// Log collects the tasks of a log, line by line. The zero value is ready to use.
type Log struct {
	Tasks []*Task // in the order they began
	timeline

	servers  map[string]*server
	launches map[launch]bool
}

// launch is a line that no two tasks can share, since the uptime is in microseconds.
type launch struct {
	uptime     time.Duration
	slot, task int
}

// server is one process. A router's log, or a system's, interleaves several.
type server struct {
	model  string
	slots  map[int]*Task
	timing *Task // whose timings are being printed, on lines that may not name it
	uptime uptime
}

// loading matches a model's name, up to the length of a trace's label. That bound makes it slow to compile.
var loading = lazy.Regexp(`loading model '(?:[^']*[/\\])?([^'/\\]{1,200})'`)

var (
	colour = lazy.Regexp("\x1b\\[[0-9;]*m")
	// message matches where the server's own words begin, after whatever was put before them.
	message = lazy.Regexp(`\b(?:slot|srv) +[\w()~]+: |\b(?:INFO|WARN|ERR) \[ *\w+\] |` +
		`(?:prompt | )?eval time +=|\{"(?:tid|function|timestamp)":`)
	// process matches what tells servers apart: a router's [port], a journal's [pid], or compose's "name |".
	process = lazy.Regexp(`\[ *\d{1,7}\]|^\S+ +\|`)

	slotAndTask = lazy.Regexp(`\bid +(\d+) \| task (\d+) \||` +
		`(?:id_slot|slot_id)"?[=:](\d+).*?(?:id_task|task_id)"?[=:](\d+)`)
	interrupted = lazy.Regexp(`cancel task, id_task = (\d+)|task id = (\d+), error: (?:request \((\d+) tokens\))?`)

	timings      = lazy.Regexp(`(prompt )?eval time += +(\d+[.,]\d+) ms / +(\d+) (?:tokens|runs)`)
	promptLength = lazy.Regexp(`(?:new prompt|input truncated),.* (?:n_prompt_tokens|task\.n_tokens) = (\d+)`)
	cachedLength = lazy.Regexp(`(?:kv cache rm|memory_seq_rm) \[(?:(\d+), end\)|p0, end\).*\bp0"?[=:](\d+))`)
	progress     = lazy.Regexp(`\| n_decoded = +(\d+),`)
	release      = lazy.Regexp(`stop processing: n_(?:past|tokens) = (\d+),|slot released.*\bn_past"?[=:](\d+)\D`)

	// signs are lines that only llama.cpp writes, from its start-up or from a request.
	signs = lazy.Regexp(`\bslot +[\w()~]+: id +\d+ \| task |\bsrv +[\w()~]+: |\bllama_model_loader: |` +
		`system_info: n_threads|\b(?:INFO|WARN) \[ *\w+\] .*\| tid=|prompt eval time += `)
	jsonSigns = lazy.Regexp(`"function":"(?:main|init|initialize|update_slots|launch_slot_with_\w+|print_timings)"`)
)

// Recognise reports whether the head of a file is such a log. Lines of a log
// that are quoted in a table or in JSON, as part of a prompt, do not count.
func Recognise(head []byte) bool {
	if !bytes.Contains(head, []byte(": ")) && !bytes.Contains(head, []byte("tid")) && !bytes.Contains(head, []byte("eval")) {
		return false // which spares large tables the search
	}
	quotes := 0
	for line := range bytes.Lines(head) {
		if bytes.Contains(line, []byte(`"msg":"`)) && bytes.Contains(line, []byte(`"tid":"`)) &&
			jsonSigns().Match(line) {
			return true
		}
		unquoted, _, _ := bytes.Cut(line, []byte{'"'})
		if quotes%2 == 0 && signs().Match(colour().ReplaceAll(unquoted, nil)) {
			return true
		}
		quotes += bytes.Count(line, []byte{'"'})
	}
	return false
}

// Add takes the next line.
func (l *Log) Add(number int, raw []byte) {
	if !bytes.Contains(raw, []byte("slot")) && !bytes.Contains(raw, []byte("srv ")) && !bytes.Contains(raw, []byte("eval time")) {
		return
	}
	line := string(raw)
	if strings.Contains(line, "\x1b") {
		line = colour().ReplaceAllString(line, "")
	}
	begins := message().FindStringIndex(line)
	if begins == nil || strings.Contains(line[:begins[0]], `"`) { // a verbose log quotes prompts
		return
	}
	prefix, text := line[:begins[0]], line[begins[0]:]
	if strings.HasPrefix(text, "slot ") || strings.HasPrefix(text, "srv ") {
		text, _, _ = strings.Cut(text, `"`)
	}
	s := l.server(strings.Join(process().FindAllString(prefix, -1), ""))
	now, timed := l.timeOf(prefix, text, &s.uptime)

	var task *Task
	if m := slotAndTask().FindStringSubmatch(text); m != nil {
		slot, id := firstNumber(m[1], m[3]), firstNumber(m[2], m[4])
		launching := strings.Contains(text, "| processing task") || strings.Contains(text, "slot is processing task")
		if task = s.slots[slot]; task == nil || task.id != id || launching {
			task = l.begin(s, number)
			task.id, task.launched = id, launching
			if launching && s.uptime.tied {
				this := launch{s.uptime.last, slot, id}
				task.Repeats, l.launches[this] = l.launches[this], true
			}
			s.slots[slot] = task
		}
		if timed && (launching || !task.launched) {
			task.seen, task.timed = now, true
		}
		if strings.Contains(text, "print_timing") {
			s.timing = task
		}
		task.note(text)
	}
	switch m := timings().FindStringSubmatch(text); {
	case m != nil:
		if task == nil && s.timing == nil { // the log was filtered down to its timings
			s.timing = l.begin(s, number)
			s.timing.seen, s.timing.timed = now, timed
		}
		task = cmp.Or(task, s.timing)
		if task.noteTiming(m); task.Outcome == Completed {
			s.timing = nil
		}
	case task == nil:
		s.note(text)
	}
}

func (l *Log) server(name string) *server {
	if l.servers == nil {
		l.servers, l.launches = map[string]*server{}, map[launch]bool{}
	}
	if l.servers[name] == nil {
		l.servers[name] = &server{slots: map[int]*Task{}}
	}
	return l.servers[name]
}

func (l *Log) begin(s *server, line int) *Task {
	task := &Task{Line: line, Model: s.model, cached: -1}
	l.Tasks = append(l.Tasks, task)
	return task
}

// note takes a line that names no slot.
func (s *server) note(text string) {
	if m := loading().FindStringSubmatch(text); m != nil {
		s.model = strings.TrimSuffix(m[1], ".gguf")
	}
	m := interrupted().FindStringSubmatch(text)
	if m == nil {
		return
	}
	for _, task := range s.slots {
		// The server also cancels a task that has just failed or finished.
		if task.id != firstNumber(m[1], m[2]) || task.Outcome != Unfinished || task.released {
			continue
		}
		task.Outcome = Cancelled
		if m[2] != "" {
			task.Outcome = Failed
			task.stated = cmp.Or(task.stated, firstNumber(m[3]))
		}
	}
}

// note takes a line that names the task.
func (t *Task) note(text string) {
	if m := promptLength().FindStringSubmatch(text); m != nil {
		t.stated = firstNumber(m[1])
	}
	// The line is repeated for each batch of the prompt, and only the first tells what was cached.
	if m := cachedLength().FindStringSubmatch(text); m != nil && t.launched && t.cached < 0 {
		t.cached = firstNumber(m[1], m[2])
	}
	if m := progress().FindStringSubmatch(text); m != nil {
		t.decoded = firstNumber(m[1])
	}
	if m := release().FindStringSubmatch(text); m != nil {
		t.held, t.released = firstNumber(m[1], m[2]), true
		t.Outcome = cmp.Or(t.Outcome, NoGeneration) // until its timings follow, as they do in some releases
	}
}

// noteTiming takes a match of timings.
func (t *Task) noteTiming(m []string) {
	took, _ := time.ParseDuration(strings.Replace(m[2], ",", ".", 1) + "ms") // 0 if it is too long to be one
	if isPrompt := m[1] != ""; isPrompt {
		t.Prefill, t.evaluated = took, firstNumber(m[3])
	} else {
		t.Decode, t.decoded, t.Outcome = took, firstNumber(m[3]), Completed
	}
}

// firstNumber reads the first of a match's groups that is not empty.
func firstNumber(groups ...string) int {
	n, _ := strconv.ParseInt(cmp.Or(groups...), 10, 32) // the largest there is, if it is larger still
	return int(n)
}
