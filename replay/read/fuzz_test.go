package read

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"tailroom/replay/trace"
)

// fuzzFiles checks that any bytes give an error that says where, or a sound trace.
func fuzzFiles(f *testing.F, pattern string, more ...string) {
	paths, err := filepath.Glob(filepath.Join("testdata", pattern))
	if err != nil {
		f.Fatal(err)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		more = append(more, string(content))
	}
	for _, content := range more {
		f.Add([]byte(content), false)
	}
	f.Fuzz(func(t *testing.T, content []byte, skipBadRows bool) {
		tr, _, err := openText(t, string(content), Options{SkipBadRows: skipBadRows})
		if err != nil {
			if !errors.As(err, new(*Error)) {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		stored, err := tr.MarshalBinary()
		if err == nil {
			err = new(trace.Trace).UnmarshalBinary(stored) // which checks all that a replay relies on
		}
		if err != nil || tr.Stats().Requests == 0 {
			t.Fatalf("the trace is unsound (%v): %q", err, spell(tr))
		}
		tr.LoadOverTime(60)
	})
}

func FuzzTable(f *testing.F) {
	fuzzFiles(f, "*.csv", cleanCSV, "Title\ndate;time;input;output\n(utc);;tokens;tokens\n01/02/2024;1:02:03 PM;1.200;3,0\nTotal;;5;6\n")
}

func FuzzJSONLines(f *testing.F) {
	const native = `{"timestamp":1.5,"input_length":40,"output_length":2,"class":"a","priority":-1,` +
		`"cancel_ms":9,"hash_block_size":16,"hash_ids":["x",2,3]}`
	const bedrock = `{"t":1,"input":{"inputTokenCount":6},` +
		`"output":{"outputBodyJson":[{"usage":{"output_tokens":3}},1],"outputTokenCount":3}}`
	repeatedReply := jsonLines(
		`{"t":1,`+anthropicMessage("a", 40, 0)+"}",
		`{"t":2,`+anthropicMessage("a", 40, 9)+"}",
		`{"t":3,"e":{"isl":50,"osl":9}}`)
	fuzzFiles(f, "*.jsonl", native, repeatedReply, bedrock)
}

func FuzzJSONDocuments(f *testing.F) {
	fuzzFiles(f, "*.json", `[{"ts":1,"in":2,"out":3}]`, `{"columns":["t","in","out"],"data":[[1,2,3]]}`, `{"t":{"0":1},"isl":{"0":1},"osl":{"0":1}}`,
		"{\n\"data\": [{\"t\":1,\"in\":2,\"out\":3}]}")
}

func FuzzLlamaLog(f *testing.F) {
	fuzzFiles(f, "none",
		"Dec 31 23:59:59 h l[7]: [5] 1.00.000.000 I slot launch_slot_: id  0 | task 3 | processing task\n"+
			"[5] slot print_timing: id  0 | task 3 |\nprompt eval time = 2.00 ms / 7 tokens\n eval time = 8.00 ms / 5 tokens\n",
		"2025-03-02T09:00:00Z slot launch_slot_: id  0 | task 3 | processing task\nsrv stop: cancel task, id_task = 3\n"+
			"slot release: id  0 | task 3 | stop processing: n_tokens = 83, truncated = 0\n",
		`INFO [ print_timings] generation eval time = 8.00 ms / 5 runs | tid="1" timestamp=1720000003 id_slot=1 id_task=9`+"\n"+
			`INFO [ update_slots] slot released | tid="1" timestamp=1720000003 id_slot=1 id_task=9 n_past=74 truncated=false`)
}

func FuzzWrappings(f *testing.F) {
	fuzzFiles(f, "none", gzipped(cleanCSV), "\xff\xfet\x00,\x00i\x00n\x00,\x00o\x00u\x00t\x00\n\x001\x00,\x002\x00,\x003\x00", "\x28\xb5\x2f\xfd\x20\x0e\x71\x00\x00t,in,out\n1,2,3")
}

func FuzzParquet(f *testing.F) { fuzzFiles(f, "none", langfuseParquet(f)) }

func FuzzPrintedTables(f *testing.F) {
	fuzzFiles(f, filepath.Join("tables", "*.csv"), tableFile(f, "psql.txt"),
		"┌─t─┬─in─┬─out─┐\n│ 1 │ 2 │ 3 │\n1 row in set\n", "time     in  out\n-------- --- ---\n23:59:59   2   3\n")
}

func FuzzArchives(f *testing.F) {
	fuzzFiles(f, filepath.Join("tables", "*.xlsx"), zipped(f, "a.csv", cleanCSV, "b.gz", gzipped(cleanJSONL)))
}
