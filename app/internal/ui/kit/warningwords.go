package kit

import "regexp"

var flagMention = regexp.MustCompile(`"[^"]*"|\B--[a-z][a-z0-9-]*`)

// WarningWords is KnobWords for a warning about a run or a trace, which may also advise a flag of the command line.
// The control that does the same takes that flag's place. Other flags, such as an engine's, stay.
func WarningWords(warning string) string {
	const part, reading = " under Traffic’s Part to replay", " in Traffic’s Columns…"
	controls := map[string]string{
		"--spread":       "the box" + part,
		"--only-model":   "Model" + part,
		"--only-class":   "Class" + part,
		"--time-unit":    "“Unit of arrival times”" + reading,
		"--latency-unit": "“Unit of latencies”" + reading,
		"--decimal-mark": "“Decimal mark”" + reading,
		"--arrival-rate": "the rate" + reading,
		"--ttft-column":  "TTFT",
		"--e2e-column":   "E2E" + reading,
		"--load":         "Load",
		"--concurrency":  "Concurrency",
	}
	return KnobWords(flagMention.ReplaceAllStringFunc(warning, func(flag string) string {
		if control, ok := controls[flag]; ok {
			return control
		}
		return flag
	}))
}
