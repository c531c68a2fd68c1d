// Package observe lets the application follow a library's work in more detail than the library's API gives.
// As in net/http/httptrace, the observer travels in the context.
package observe

import "context"

type key[T any] struct{}

// With returns a context whose work tells an observer of its values of type T.
func With[T any](ctx context.Context, observer func(T)) context.Context {
	return context.WithValue(ctx, key[T]{}, observer)
}

// From returns the context's observer of T, or nil.
func From[T any](ctx context.Context) func(T) {
	observer, _ := ctx.Value(key[T]{}).(func(T))
	return observer
}
