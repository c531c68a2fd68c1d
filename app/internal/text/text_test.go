package text

import (
	"testing"
)

func TestWriting(t *testing.T) {
	for _, c := range [][2]string{
		{Line("a\x1b[31m\nb\u202e\u009b\xff é"), `a\x1b[31m\nb\u202e\u009b` + "\ufffd é"},
		{Block("a\r\n\tb\rc\a"), "a\n\tb\\rc\\a"},
		{Shorten("ééééé", 3), "éé…"},
		{Shorten("abc", 3), "abc"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
