package local

import (
	"regexp"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/internal/lazy"
)

// Failure is an engine that did not start, or died.
type Failure struct {
	Log     []string // its last lines, as it printed them
	message string
}

func (f *Failure) Error() string { return f.message }

// exitWords say how a program ended.
func exitWords(err error) string {
	switch {
	case err == nil:
		return "it exited"
	case err.Error() == "signal: killed":
		return "it was killed, as the system does when it runs out of main memory"
	}
	return "it ended with " + err.Error()
}

// symptom is a kind of failure, known by the line that an engine prints for it.
type symptom struct {
	line   func() *regexp.Regexp // its first group is the part worth quoting
	cause  string
	advice string
}

// logPrefix skips the process, level, time and source that engines put before a message.
const logPrefix = `^(?:.*?\] |[\d.]+ [EW] )?(?:.*?\w(?:Error|Exception): )?`

// symptoms are in order of precedence, since one failure often brings on the others.
var symptoms = []symptom{{
	line:  lazy.Regexp(`(?:^|[^"'])Tailroom plug-in: (.+)`), // not a traceback's line of source
	cause: "Tailroom's plug-in refused",
}, {
	line:   lazy.Regexp(logPrefix + `(.*is less than desired GPU memory utilization.*)`),
	cause:  "too little of the GPU's memory is free",
	advice: "close what else uses the GPU, or lower gpu_memory_utilization",
}, {
	line: lazy.Regexp(logPrefix + `(.*(?:No available memory for the cache blocks|` +
		`larger than the available KV cache|leave no GPU memory for the KV cache|Not enough memory\. Please).*)`),
	cause:  "it ran out of memory for the KV cache",
	advice: "lower max_model_len, raise gpu_memory_utilization, or use smaller weights",
}, {
	line: lazy.Regexp(logPrefix + `(.*(?:(?:CUDA|HIP) out of memory|(?:error|failed): out of memory|` +
		`ErrorOutOfDeviceMemory|failed to allocate \S* ?buffer|std::bad_alloc).*)`),
	cause:  "it ran out of memory",
	advice: "lower gpu_memory_utilization, max_num_batched_tokens or max_num_seqs, or use smaller weights",
}, {
	line:   lazy.Regexp(`(?:error: )((?:unrecognized arguments|invalid argument|argument -).+)`),
	cause:  "it does not take this command",
	advice: "its version may lack a knob that is set",
}, {
	line:   lazy.Regexp(logPrefix + `(.*(?:access a gated repo|Cannot access gated repo).*)`),
	cause:  "the model's repository is gated",
	advice: "log in to Hugging Face, which even dummy weights need for the configuration, or name other weights",
}, {
	line: lazy.Regexp(logPrefix + `(.*(?:error loading model|failed to load model|Invalid repository ID|` +
		`is not a valid model identifier|Cannot find any model weights|couldn't connect to 'https://huggingface).*)`),
	cause: "it could not load the weights",
}}

var (
	// exception matches the line that ends a Python traceback.
	exception = lazy.Regexp(`(?:^|[\])] )((?:\w+\.)*\w+(?:Error|Exception): .+)`)
	// aftermath are the exceptions that only report that another process has failed.
	aftermath = lazy.Regexp(`EngineDeadError|initialization failed|See root cause above`)
	// schedulerDeath is what vLLM and SGLang print when their scheduler's process is lost.
	schedulerDeath = lazy.Regexp(
		`EngineCore encountered a fatal error|EngineDeadError: |Engine core proc \S+ died|Scheduler hit an exception`)
)

// clues are the lines of a log that can explain a failure. They are noted as they
// come, since the tracebacks that follow would push them out of the last lines.
type clues struct {
	quotes        map[int]string // by index in symptoms
	exception     string
	schedulerDied bool
}

func (c *clues) read(line string) {
	if c.quotes == nil {
		c.quotes = map[int]string{}
	}
	for i, s := range symptoms {
		// The plug-in's last line is its refusal; otherwise the first line of a kind is nearest the cause.
		if match := s.line().FindStringSubmatch(line); match != nil && (i == 0 || c.quotes[i] == "") {
			c.quotes[i] = match[1]
		}
	}
	if match := exception().FindStringSubmatch(line); match != nil && !aftermath().MatchString(line) {
		c.exception = match[1]
	}
	c.schedulerDied = c.schedulerDied || schedulerDeath().MatchString(line)
}

func (c *clues) explain(seen string) string {
	const longestQuote = 400
	quoted := func(cause, quote string) string {
		return cause + " (" + text.Shorten(strings.TrimSpace(quote), longestQuote) + ")"
	}
	for i, s := range symptoms {
		if quote := c.quotes[i]; quote != "" {
			return strings.TrimSuffix(quoted(s.cause, quote)+"; "+s.advice, "; ")
		}
	}
	if c.schedulerDied {
		seen = "its scheduler crashed" // the front end then exits in good order, which says nothing
	}
	switch {
	case c.exception != "":
		return quoted(seen, "its last error was "+c.exception)
	case c.schedulerDied:
		return seen + " with no error of its own, as when the system kills it for lack of main memory"
	}
	return seen
}
