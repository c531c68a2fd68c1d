package lazy

import (
	"os"
	"testing"
)

func panics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

func TestAPatternIsCompiledOnce(t *testing.T) {
	digits := Regexp(`\d+`)
	first := digits()
	if got := first.FindString("h100-sxm"); got != "100" || digits() != first {
		t.Errorf("found %q, with %p and then %p", got, first, digits())
	}
}

func TestOnlyTestsCompileAPatternBeforeItsUse(t *testing.T) {
	declare := func() { Regexp(`(`) }
	if !panics(declare) {
		t.Error("a test program let a malformed pattern pass")
	}
	args := os.Args
	t.Cleanup(func() { os.Args = args })
	os.Args = []string{"tailroom"}
	if panics(declare) {
		t.Error("the product compiled a pattern that it did not use")
	}
}
