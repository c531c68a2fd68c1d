package main

import (
	"context"
	"fmt"
	"image/color"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/app"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"
)

// beForgetful makes the test binary run showForgetting.
const beForgetful = "TAILROOM_TEST_BE_FORGETFUL"

func TestIdleObjectsKeepTheirCanvas(t *testing.T) {
	d := newDisplay(t, 640, 480)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(d.env, beForgetful+"=1", "FYNE_CACHE=14s") // in place of a minute; it has to pass 10 s
	said, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		t.Fatalf("Fyne no longer forgets the canvas of an idle object, so keepRepainting can go:\n%s", said)
	}
	if want := "content true, inside a widget true, dialog true"; err != nil || !strings.Contains(string(said), want) {
		t.Errorf("got %q, %v; want %q", said, err, want)
	}
}

// showForgetting waits until Fyne has forgotten the still objects of a window that keeps being
// painted, and then prints whether it knows those of such a window under keepRepainting.
func showForgetting() {
	a := app.New()
	show := func(content fyne.CanvasObject) fyne.Window {
		w := a.NewWindow("")
		w.SetContent(content)
		w.Resize(fyne.NewSquareSize(100))
		w.Show()
		return w
	}
	square := func() fyne.CanvasObject { return canvas.NewRectangle(color.Black) }
	const pollEvery = 250 * time.Millisecond
	// Looking an object up renews it, so each poll has one of its own.
	neglected := container.NewWithoutLayout()
	for range patience / pollEvery {
		neglected.Add(square())
	}
	blinking := []fyne.CanvasObject{square(), square()}
	show(container.NewStack(neglected, blinking[0]))
	content, inWidget, inDialog := square(), square(), square()
	kept := show(container.NewStack(content, container.NewScroll(inWidget), blinking[1])).Canvas()
	widget.NewModalPopUp(inDialog, kept).Show()

	isKnown := func(o fyne.CanvasObject) bool { return a.Driver().CanvasForObject(o) != nil }
	a.Lifecycle().SetOnStarted(func() {
		go keepRepainting(context.Background(), kept, pollEvery)
		go func() {
			wasKnown := false
			for _, o := range neglected.Objects {
				time.Sleep(pollEvery)
				fyne.DoAndWait(func() {
					blinking[0].Refresh()
					blinking[1].Refresh()
					if known := isKnown(o); known || !wasKnown {
						wasKnown = known
						return
					}
					fmt.Printf("content %v, inside a widget %v, dialog %v\n",
						isKnown(content), isKnown(inWidget), isKnown(inDialog))
					os.Exit(0)
				})
			}
		}()
	})
	a.Run()
}
