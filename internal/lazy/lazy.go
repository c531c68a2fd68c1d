// Package lazy puts off compiling regular expressions until they are used.
// Compiling them all at start-up would cost every command several milliseconds.
package lazy

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Regexp returns a function that compiles a constant pattern on its first call.
// A test program compiles it at once, so that a malformed pattern fails its package's tests.
func Regexp(pattern string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if inTest() {
		compiled()
	}
	return compiled
}

// inTest goes by the program's name, since importing package testing would link it into the product.
func inTest() bool {
	return len(os.Args) > 0 && strings.HasSuffix(strings.TrimSuffix(os.Args[0], ".exe"), ".test")
}
