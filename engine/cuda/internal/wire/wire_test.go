package wire

import (
	"bytes"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAStepAndItsResultRoundTrip(t *testing.T) {
	var pipe bytes.Buffer
	c := NewConn(&pipe, &pipe)
	step := Step{{Done: 17, Seed: 1 << 31, Tokens: []int32{4}, Blocks: []int32{9, 2}}, {Tokens: []int32{1, 2, 3}, Blocks: []int32{5}}}
	result := Result{Device: 5e9, Wall: 6e9, Tokens: []int32{7, 8}}
	if err := errors.Join(c.SendStep(step), c.SendResult(result), c.SendWords(KindStep, []int32{0, 0, 2, 1, 7})); err != nil {
		t.Fatal(err)
	}
	receive := func() {
		if kind, err := c.Receive(); kind != KindStep || err != nil {
			t.Fatal(kind, err)
		}
	}

	receive()
	if got, err := c.Step(nil); err != nil || !cmp.Equal(got, step) {
		t.Errorf("got %v, %v", got, err)
	}
	receive()
	if got, err := c.Result(2); err != nil || !cmp.Equal(got, result) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := c.Result(3); !errors.Is(err, ErrGarbled) {
		t.Errorf("a result with too few tokens gave %v", err)
	}
	receive()
	if _, err := c.Step(nil); !errors.Is(err, ErrGarbled) {
		t.Errorf("a step cut short gave %v", err)
	}
}
