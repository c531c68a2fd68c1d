package deployment

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/job"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/replay/fromlog"
	"tailroom/replay/read"
)

// askForText takes a pasted command, manifest, config file or log.
func (d *dialog) askForText() {
	entry, problem := kit.NewEntry("vllm serve Qwen/Qwen3-32B --tensor-parallel-size 2 --max-model-len 32768"), kit.Paragraph("")
	entry.MultiLine, entry.Wrapping, entry.TextStyle, problem.Hidden = true, fyne.TextWrapOff, fyne.TextStyle{Monospace: true}, true
	about := kit.Paragraph("Paste vLLM's start-up log, the command that starts vLLM, SGLang or TensorRT-LLM, " +
		"or a compose file, Kubernetes manifest or config file. A log is best, since it has the engine's own KV pool. " +
		"Nothing is run, and the text is never stored.")
	var ask *kit.Dialog
	open := widget.NewButtonWithIcon("Open a file…", theme.FolderOpenIcon(), func() {
		kit.OpenFile(d.b.Window, "Open a log, script, manifest or config", func(path string) {
			ask.Close()
			d.readFile(path)
		})
	})
	fill := kit.Primary("Fill in", nil, func() {
		im, err := fromlog.Read("pasted text", ".", strings.NewReader(entry.Text))
		if err == nil {
			err = d.take(im)
		}
		if err != nil {
			problem.Say(err.Error(), kit.Warn)
			return
		}
		ask.Close()
	})
	ask = kit.ShowDialog(d.b.Window, "Fill in from vLLM", fyne.NewSize(720, 420), kit.Column(kit.Gap, about.In(kit.Muted), kit.Grow(1, entry), problem), "Cancel", open, fill)
	kit.Focus(entry)
}

func (d *dialog) take(im *fromlog.Import) error {
	im = im.ServerOf(d.draft.Model)
	filled, notes, err := im.Replace(d.draft)
	if err != nil {
		d.refused = im
		return err
	}
	d.refused = nil
	d.draft, d.origin = filled, im
	d.notes.Say(Filled(im, notes))
	d.update()
	d.revealLayout()
	return nil
}

// GuessedModel reports whether an import's notes say that it took the model's shape from its name.
func GuessedModel(notes []string) bool { return mention(notes, "from its name alone") }

// GuessedGPU reports whether an import's notes say that it took the first of several GPUs that it could have run on.
func GuessedGPU(notes []string) bool { return mention(notes, "the first is assumed") }

func mention(notes []string, words string) bool {
	return slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, words) })
}

// Filled words the notes of an import. It is a caution if something was left out or guessed.
func Filled(im *fromlog.Import, notes []string) (tone kit.Tone, message string) {
	tone, lines := FilledLines(im, notes)
	return tone, strings.Join(lines, " ")
}

// FilledLines is Filled as an opening sentence, and then a line for each note.
func FilledLines(im *fromlog.Import, notes []string) (tone kit.Tone, lines []string) {
	if tone = kit.Accent; len(im.NotModelled) > 0 || GuessedModel(notes) {
		tone = kit.Warn
	}
	lines = []string{"Filled in from the " + string(im.Kind) + "."}
	for _, note := range notes {
		lines = append(lines, text.Sentence(kit.KnobWords(strings.TrimPrefix(note, im.Name()+": "))))
	}
	return tone, lines
}

func (d *dialog) readFile(path string) {
	d.file = path
	job.Start(d.task, "Reading", func(context.Context, job.Report) (*fromlog.Import, error) {
		return ReadImport(path)
	}, func(im *fromlog.Import, err error) {
		if err == nil {
			err = d.take(im)
		}
		if err != nil {
			d.notes.SetError(err)
		}
	})
}

// ReadImport reads a log, script, manifest or config, which may be compressed.
func ReadImport(path string) (*fromlog.Import, error) { return readImport(path, 1<<62) }

func readImport(path string, mostBytes int64) (*fromlog.Import, error) {
	in, err := read.Text(path, nil)
	if err != nil {
		return nil, err
	}
	im, err := fromlog.Read(filepath.Base(path), filepath.Dir(path), io.LimitReader(in, mostBytes))
	return im, errors.Join(err, in.Close())
}

// OpenLog is a bench opener for a start-up log, a launch script or a manifest.
func OpenLog(b *bench.Bench, path string) bool {
	const head = 256 << 10
	name := strings.ToLower(filepath.Base(path))
	extension := filepath.Ext(name)
	// Such a file is no trace, so what is wrong with it is best said here.
	startsServers := slices.Contains([]string{".yaml", ".yml", ".sh", ".sbatch", ".slurm", ".service"}, extension) ||
		strings.Contains(name, "dockerfile")
	if !startsServers && !slices.Contains([]string{".log", ".out", ".txt", ".json"}, extension) {
		return false
	}
	switch im, err := readImport(path, head); {
	case errors.Is(err, fromlog.ErrUnrecognised), err != nil && !startsServers:
		return false
	case err == nil && (im.Kind == fromlog.ConfigFile || extension == ".json" && im.Kind != fromlog.KubernetesManifest):
		return false
	}
	show(b).readFile(path)
	return true
}

// HandOver closes the dialog if it is open on a file, and returns that file. A log
// that is dropped with a trace opens the dialog while the trace is still being read.
func HandOver(b *bench.Bench) (path string) {
	if d, isOpen := kit.DialogOwner[*dialog](b.Window); isOpen && d.file != "" {
		d.task.Drop()
		d.window.Close()
		return d.file
	}
	return ""
}
