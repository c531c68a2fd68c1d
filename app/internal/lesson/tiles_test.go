package lesson

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tailroom/assets/lessons"
	"tailroom/replay/result"
)

var (
	quotedLatency = regexp.MustCompile(`\{(start|yours) (?:(\w+):)?(\w+)\.(served\.)?(p\d+|max|mean)\}`)
	quotedFigure  = regexp.MustCompile(`\{[^}]*\}`)
	sentenceEnd   = regexp.MustCompile(`\.\s`)
)

// The exercise shows a tile for each goal. A figure of the same latency in the text beside it must be the tile's,
// or its sentence must say which other figure it is.
func TestALessonsFiguresAreThoseOfItsTilesOrAreNamed(t *testing.T) {
	all, err := BuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	names, _ := fs.Glob(lessons.Files, "*.yaml")
	for i, l := range all {
		t.Run(l.ID, func(t *testing.T) {
			s, err := l.Begin(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for _, sentence := range sentencesBesideTheTiles(t, names[i]) {
				for _, quoted := range quotedLatency.FindAllStringSubmatch(sentence, -1) {
					checkAgainstTiles(t, s, sentence, quoted)
				}
			}
		})
	}
}

func sentencesBesideTheTiles(t *testing.T, name string) []string {
	t.Helper()
	data, err := lessons.Files.ReadFile(name)
	var f file
	if err != nil || yaml.Unmarshal(data, &f) != nil {
		t.Fatalf("%s cannot be read", name)
	}
	return sentenceEnd.Split(strings.Join([]string{f.Question.Because, f.Task, f.Hint, f.Takeaway}, "\n"), -1)
}

func checkAgainstTiles(t *testing.T, s *Session, sentence string, quoted []string) {
	t.Helper()
	class, metric, point := quoted[2], quoted[3], quoted[5]
	run := s.Start
	if stage(quoted[1]) == yours {
		run = s.Solution
	}
	ref, err := parseReference(strings.Trim(quoted[0], "{}"))
	if err != nil {
		t.Fatal(err)
	}
	written, tiles := s.figure(&ref, run).text, run.Summary.SLOs
	ofMetric := func(v result.Verdict) bool { return string(v.SLO.Metric) == metric }
	percentile := strings.Replace(point, "max", "p100", 1)
	same := slices.IndexFunc(tiles, func(v result.Verdict) bool {
		return ofMetric(v) && v.SLO.Class == class && fmt.Sprint("p", v.SLO.Percentile) == percentile
	})
	name := strings.NewReplacer("p50", "median", "max", "worst").Replace(point)
	isNamed := strings.Contains(quotedFigure.ReplaceAllString(sentence, ""), name)
	switch {
	case same >= 0 && written != tiles[same].Observed():
		t.Errorf("%s is %s beside a tile of %s", quoted[0], written, tiles[same].Observed())
	case same < 0 && slices.ContainsFunc(tiles, ofMetric) && !isNamed:
		t.Errorf("%s is not a tile's figure, and its sentence does not say %q: %s", quoted[0], name, sentence)
	}
}
