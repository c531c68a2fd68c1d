package kit

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"tailroom/app/internal/atomicfile"
	"tailroom/app/internal/job"
)

// OpenFile asks for a file that exists.
func OpenFile(w fyne.Window, title string, chosen func(path string)) {
	showPicker(w, title, "Open", "", checkExists, chosen)
}

// OpenFileOrFolder is OpenFile with a further button, which takes the folder that is showing or a typed one.
func OpenFileOrFolder(w fyne.Window, title string, chosen func(path string)) {
	var p *picker
	whole := widget.NewButtonWithIcon("Open this folder", theme.FolderOpenIcon(), func() {
		folder := p.folder
		if typed := p.typedPath(); isFolder(typed) {
			folder = typed
		}
		p.choose(filepath.Clean(folder))
	})
	p = showPicker(w, title, "Open", "", checkExists, chosen, whole)
}

func checkExists(path string) error {
	_, err := os.Stat(path)
	return err
}

// databases holds, for each window, the func() string that names its database.
var databases sync.Map

// SpareDatabase has SaveFile refuse the files of a window's database, until stop.
func SpareDatabase(w fyne.Window, path func() string) (stop func()) {
	databases.Store(w, path)
	return func() { databases.Delete(w) }
}

// SaveFile asks where to write, and whether to replace a file that is there.
// Unlike Fyne's own dialog it does not touch the file, so a write that fails loses nothing.
func SaveFile(w fyne.Window, title, name string, chosen func(path string)) {
	check := func(path string) error {
		if database, ok := databases.Load(w); ok && atomicfile.IsDatabase(path, database.(func() string)()) {
			return fmt.Errorf("%s is part of the database; choose another name", filepath.Base(path))
		}
		return checkFolderOf(path)
	}
	showPicker(w, title, "Save", name, check, func(path string) {
		if _, err := os.Stat(path); err != nil {
			chosen(path)
			return
		}
		Confirm(w, "Replace the file?", path+" exists already.", Action{"Replace", func() { chosen(path) }})
	})
}

// ChooseFile asks for a path in a folder that exists. The file need not.
func ChooseFile(w fyne.Window, title, verb, name string, chosen func(path string)) {
	showPicker(w, title, verb, name, checkFolderOf, chosen)
}

func checkFolderOf(path string) error {
	if !isFolder(filepath.Dir(path)) {
		return fmt.Errorf("there is no folder %s", filepath.Dir(path))
	}
	return nil
}

// ChooseFolder asks for a folder: the one that is showing, or a typed one, which need not exist.
func ChooseFolder(w fyne.Window, title string, chosen func(path string)) {
	p := showPicker(w, title, "Choose", "", func(path string) error {
		if _, err := os.Stat(path); err == nil && !isFolder(path) {
			return fmt.Errorf("%s is not a folder", path)
		}
		return nil
	}, chosen)
	p.wantsFolder = true
	p.label.SetText("Folder")
	p.name.SetPlaceHolder("this folder, or a new name or a whole path")
}

// picker browses folders, and takes a typed or pasted path too.
type picker struct {
	dialog  *Dialog
	folder  string
	entries []folderEntry
	task    *Task

	wantsFolder bool

	where, label, problem *Text
	name                  *Entry
	list                  *widget.List

	check  func(path string) error
	chosen func(path string)
}

type folderEntry struct {
	name  string
	isDir bool
}

const lastFolder = "last-folder"

func showPicker(
	w fyne.Window, title, verb, name string, check func(string) error, chosen func(string),
	buttons ...fyne.CanvasObject,
) *picker {
	p := &picker{check: check, chosen: chosen, task: NewTask(), where: Label("").Shrinking(), problem: Note(""), name: NewEntry("a name, or a whole path")}
	p.label = Label("File")
	p.list = widget.NewList(func() int { return len(p.entries) }, func() fyne.CanvasObject {
		return Row(6, Inset(4, 3, widget.NewIcon(nil)), Grow(1, Label("").Shrinking()))
	}, p.fillRow)
	p.list.HideSeparators, p.list.OnSelected = true, p.pick
	p.name.Display(strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) {
			return '-'
		}
		return r
	}, name))
	p.name.OnSubmitted = func(string) { p.submit() }
	home, _ := os.UserHomeDir()
	head := Row(4, Quiet("", theme.MoveUpIcon(), func() { p.enter(filepath.Dir(p.folder)) }), Quiet("", theme.HomeIcon(), func() { p.enter(home) }), Grow(1, p.where))
	body := Column(6, head, Grow(1, NewSurface(Inset(3, 3, p.list))), Row(8, p.label, Grow(1, p.name)), p.problem)
	buttons = append(buttons, Primary(verb, nil, p.submit))
	p.dialog = ShowDialog(w, title, fyne.NewSize(660, 520), body, "Cancel", buttons...)
	working, _ := os.Getwd()
	p.folder = cmp.Or(working, home)
	p.enter(fyne.CurrentApp().Preferences().StringWithFallback(lastFolder, p.folder))
	w.Canvas().Focus(p.name)
	p.name.SelectAll()
	return p
}

func (p *picker) fillRow(i int, o fyne.CanvasObject) {
	part := func(n int) fyne.CanvasObject { return o.(*fyne.Container).Objects[n].(*fyne.Container).Objects[0] }
	icon := theme.FileIcon()
	if p.entries[i].isDir {
		icon = theme.NewPrimaryThemedResource(theme.FolderIcon())
	}
	part(0).(*widget.Icon).SetResource(icon)
	part(1).(*Text).SetText(p.entries[i].name)
}

func (p *picker) enter(folder string) {
	p.folder = folder
	p.where.SetText(folder)
	job.Start(p.task, "", func(context.Context, job.Report) ([]folderEntry, error) { return listFolder(folder) }, func(entries []folderEntry, err error) {
		p.entries = entries
		p.list.UnselectAll()
		p.list.ScrollToTop()
		p.list.Refresh()
		if err != nil {
			p.problem.Set(err.Error(), Warn)
		}
	})
	p.problem.SetText("")
}

// listFolder gives the folders and then the files, without the hidden ones.
func listFolder(folder string) ([]folderEntry, error) {
	found, err := os.ReadDir(folder)
	var folders, files []folderEntry
	for _, e := range found {
		switch {
		case strings.HasPrefix(e.Name(), "."):
		case e.IsDir() || (e.Type()&os.ModeSymlink != 0 && isFolder(filepath.Join(folder, e.Name()))):
			folders = append(folders, folderEntry{e.Name(), true})
		default:
			files = append(files, folderEntry{name: e.Name()})
		}
	}
	return slices.Concat(folders, files), err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (p *picker) pick(i int) {
	if e := p.entries[i]; e.isDir {
		p.enter(filepath.Join(p.folder, e.name))
	} else {
		p.name.Display(e.name)
		Focus(p.name)
	}
}

// ExpandHome puts the user's home in place of the "~" that starts a typed path, as a shell would.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// typedPath is the folder that is showing while nothing is typed.
func (p *picker) typedPath() string {
	path := ExpandHome(strings.TrimSpace(p.name.Text))
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.folder, path)
	}
	return path
}

func (p *picker) submit() {
	if strings.TrimSpace(p.name.Text) == "" && !p.wantsFolder {
		p.problem.Set("Choose a file, or type its name.", Warn)
		return
	}
	path := p.typedPath()
	if isFolder(path) && !p.wantsFolder {
		p.name.Display("")
		p.enter(filepath.Clean(path))
		return
	}
	p.choose(path)
}

func (p *picker) choose(path string) {
	if err := p.check(path); err != nil {
		p.problem.Set(err.Error(), Warn)
		return
	}
	fyne.CurrentApp().Preferences().SetString(lastFolder, filepath.Dir(path))
	p.dialog.Close()
	p.chosen(path)
}
