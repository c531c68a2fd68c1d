package scenario

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/knobs.md")

const (
	referencePage   = "../../docs/knobs.md"
	referenceMarker = "<!-- The rest is written by: go test ./replay/scenario -run Reference -update -->\n"
)

func (k *Knob) values() string {
	switch k.Kind {
	case KindChoice:
		return "`" + strings.Join(k.Choices(), "`, `") + "`"
	case KindInt, KindFloat:
		return strings.TrimSpace(fmt.Sprintf("%s to %s %s", formatFloat(k.Min), formatFloat(k.Max), strings.TrimPrefix(k.Unit, "share")))
	case KindDuration:
		return "a duration"
	case KindBool:
		return "`true`, `false`"
	default:
		return "text"
	}
}

func TestReferencePageListsEveryKnob(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), referenceMarker)
	want := introduction + referenceMarker
	var group Group
	for _, k := range Knobs() {
		if k.Group != group {
			group = k.Group
			want += fmt.Sprintf("\n## %s\n\n| Key | Meaning | Values | Default |\n|---|---|---|---|\n", group)
		}
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", k.Name, k.Help, k.values(), k.Default)
	}
	if *update {
		err = os.WriteFile(referencePage, []byte(want), 0o644)
	} else if string(page) != want {
		t.Error("docs/knobs.md is out of date; run this test with -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
