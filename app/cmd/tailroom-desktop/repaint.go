package main

import (
	"context"
	"reflect"
	"time"

	"fyne.io/fyne/v2"
)

// renewEvery is well within the minute for which Fyne remembers an object.
const renewEvery = 10 * time.Second

// keepRepainting works round a fault of Fyne 2.7.1, until ctx ends. Fyne forgets
// an object's canvas a minute after it last looked it up, even while it paints
// the object, and then drops every refresh of it: the window seems frozen until
// it is resized. Looking up each object well within the minute prevents that.
func keepRepainting(ctx context.Context, c fyne.Canvas, every time.Duration) {
	tick := time.NewTicker(every)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			fyne.Do(func() {
				driver := fyne.CurrentApp().Driver()
				walkPainted(c, func(o fyne.CanvasObject) { driver.CanvasForObject(o) })
			})
		}
	}
}

// walkPainted visits everything on a canvas, with its menus, dialogs and the parts of its widgets.
// Only the driver's own walk reaches those, and it takes a type that cannot be imported.
func walkPainted(c fyne.Canvas, visit func(fyne.CanvasObject)) {
	walk := reflect.ValueOf(c).MethodByName("WalkTrees")
	if !walk.IsValid() || walk.Type().NumIn() != 2 {
		return
	}
	visitor := walk.Type().In(0)
	before := reflect.MakeFunc(visitor, func(args []reflect.Value) []reflect.Value {
		if node, ok := reflect.TypeAssert[interface{ Obj() fyne.CanvasObject }](args[0]); ok {
			visit(node.Obj())
		}
		return nil
	})
	walk.Call([]reflect.Value{before, reflect.Zero(visitor)})
}
