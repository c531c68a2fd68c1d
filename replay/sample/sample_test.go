package sample

import (
	"strings"
	"testing"
)

func TestEverySampleGeneratesTheSameTrafficTwice(t *testing.T) {
	all, err := All()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range all {
		first, err := s.Trace(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		second, err := s.Trace(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if first.Digest() != second.Digest() || first.Source != "sample:"+s.Name {
			t.Errorf("%s: digests %s and %s, source %q", s.Name, first.Digest(), second.Digest(), first.Source)
		}
	}
}

func TestAnUnknownNameListsTheSamples(t *testing.T) {
	for _, name := range []string{"sample:nothing", "../recipes/steady", ""} {
		if _, err := Get(name); err == nil || !strings.Contains(err.Error(), Default) {
			t.Errorf("Get(%q) = %v", name, err)
		}
	}
}
