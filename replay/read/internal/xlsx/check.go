package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/xuri/excelize/v2"
	"golang.org/x/net/html/charset"

	"tailroom/internal/lazy"
)

const (
	maxUnpacked = 4 << 30
	maxHeld     = 512 << 20 // of the parts that stay in memory
	spillAbove  = 16 << 20  // a larger sheet, or table of strings, goes to a temporary file
	maxRow      = 4 << 20   // bytes of XML
	maxLoaded   = 2_000_000 // cells, where formulas are worked out

	parsedGrowth = 32 // how many times its size a part may take once parsed
)

var (
	// streamed matches the parts that hold the cells, which excelize reads a piece at a time.
	streamed = lazy.Regexp(`^xl/(worksheets/[^/]+|sharedstrings)\.xml$`)
	// parsedWhole matches those that it makes structures of.
	parsedWhole = lazy.Regexp(`(styles|workbook|theme\d*|types\])\.xml$|\.rels$`)
)

var errTooLarge = errors.New("the workbook is too large: save the sheet with the requests as CSV")

// contents is what check found in the sheets.
type contents struct {
	spills   bool // some part is too large to keep in memory
	formulas bool
	cells    int // with the empty ones before the last of each row
}

// canCalculate is false for large sheets, since working out a formula loads its whole sheet.
func (c *contents) canCalculate() bool { return c.formulas && !c.spills && c.cells <= maxLoaded }

// check holds the parts to the limits, their checksums and XML's rules,
// since excelize takes a damaged sheet for a short one.
func check(archive *zip.Reader) (*contents, error) {
	var found contents
	var unpacked, held uint64
	for _, part := range archive.File {
		size, name := min(part.UncompressedSize64, maxUnpacked+1), strings.ToLower(part.Name)
		switch {
		case size > spillAbove && (strings.HasPrefix(name, "xl/worksheets/sheet") || name == "xl/sharedstrings.xml"):
			found.spills = true
		case parsedWhole().MatchString(name):
			held += size * parsedGrowth
		default:
			held += size
		}
		if unpacked += size; unpacked > maxUnpacked || held > maxHeld {
			return nil, errTooLarge
		}
	}
	for _, part := range archive.File {
		if err := found.readPart(part); errors.Is(err, errTooLarge) {
			return nil, err
		} else if err != nil {
			return nil, damaged(fmt.Errorf("%s: %w", part.Name, err))
		}
	}
	return &found, nil
}

func (c *contents) readPart(part *zip.File) error {
	in, err := part.Open()
	if err != nil {
		return err
	}
	if streamed().MatchString(strings.ToLower(part.Name)) {
		err = c.scan(in)
	} else {
		_, err = io.Copy(io.Discard, in)
	}
	return errors.Join(err, in.Close())
}

// scan reads a sheet, or the table of strings, to its end.
func (c *contents) scan(in io.Reader) error {
	const rowDepth = 3 // worksheet, sheetData, row
	row := &io.LimitedReader{R: in}
	decoder := xml.NewDecoder(row)
	decoder.CharsetReader = charset.NewReaderLabel
	depth, lastCell := 0, ""
	for {
		if depth < rowDepth {
			row.N = maxRow
		}
		token, err := decoder.Token()
		switch {
		case row.N == 0:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		switch element := token.(type) {
		case xml.StartElement:
			depth++
			c.formulas = c.formulas || element.Name.Local == "f"
			if element.Name.Local == "c" {
				lastCell = attribute(element, "r")
			}
		case xml.EndElement:
			depth--
			if element.Name.Local == "row" {
				width, _, _ := excelize.CellNameToCoordinates(lastCell) // a cell need not give its name
				c.cells += max(width, 0)
			}
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
