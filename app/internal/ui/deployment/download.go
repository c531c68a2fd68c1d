package deployment

import (
	"cmp"
	"context"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/input"
	"tailroom/app/internal/job"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/hub"
	"tailroom/replay/fromlog"
)

// askForID takes a Hugging Face id, and downloads its config. It offers the id of the
// last input, so that one whose model was unknown or assumed can be filled in again.
func (d *dialog) askForID() {
	last, offered := cmp.Or(d.refused, d.origin), ""
	if last != nil {
		offered = last.ModelID()
	}
	if offered == "" && hub.IsID(d.draft.Model.Name) {
		offered = d.draft.Model.Name
	}
	AskToDownload(d.b.Window, offered, func(id string) error { return d.useModel(id, last) })
}

// AskToDownload asks for a Hugging Face id, and calls use once its config is on this machine.
func AskToDownload(w fyne.Window, offered string, use func(id string) error) {
	entry, problem, task := kit.NewEntry("Qwen/Qwen3-32B-AWQ"), kit.Paragraph(""), kit.NewTask()
	problem.Hidden = true
	entry.SetText(offered)
	about := kit.Paragraph("Give the model's id on Hugging Face. Only its config.json and quantisation file are fetched, " +
		"and they are kept for next time. A gated model needs HF_TOKEN in the environment.")
	var ask *kit.Dialog
	download := kit.Primary("Download", nil, func() {
		id := strings.TrimSpace(entry.Text)
		job.Start(task, "Downloading", downloading(id), func(_ bool, err error) {
			if err == nil {
				err = use(id)
			}
			if err != nil {
				problem.Say(err.Error(), kit.Warn)
				return
			}
			ask.Close()
		})
	})
	content := kit.Column(kit.Gap, about.In(kit.Muted), entry, task, problem)
	ask = kit.ShowDialog(w, "Download a model's config", fyne.NewSize(600, 300), content, "Cancel", download)
	ask.OnClosed = task.Cancel
	kit.Focus(entry)
}

func downloading(id string) func(context.Context, job.Report) (bool, error) {
	return func(ctx context.Context, _ job.Report) (bool, error) { return input.DownloadConfig(ctx, id) }
}

// useModel fills in again an input that this dialog was given for the id, and otherwise changes only the model.
func (d *dialog) useModel(id string, last *fromlog.Import) error {
	if last != nil && last != d.b.Origin && last.ModelID() == id {
		return d.take(last)
	}
	if err := d.draft.Set("model", id); err != nil {
		return err
	}
	d.notes.Say(kit.Accent, "The model is now "+id+".")
	d.update()
	return nil
}
