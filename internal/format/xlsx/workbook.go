package xlsx

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// workbook is all that a file says outside its sheets.
type workbook struct {
	// sheets are those that have cells, and so no charts.
	sheets []sheet
	// strings names the part with the shared strings, if there is one.
	strings string
	// formats has the number format of each style.
	formats  []numberFormat
	from1904 bool
	// uncalculated says that the writer left it to Excel to work out the formulas.
	uncalculated bool
}

type sheet struct {
	name, part string
	hidden     bool
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:",attr"`
	Target string `xml:",attr"`
}

// relationships lead from a part to others. Their types are cut to the last word, and their targets are whole paths.
type relationships []relationship

func (a *archive) relationships(part string, ceiling resource.Ceiling) (relationships, error) {
	folder, name := path.Split(part)
	content, _, err := a.openHeld(folder+"_rels/"+name+".rels", "the list of sheets", ceiling)
	if err != nil {
		return nil, err
	}
	var list struct{ Relationship relationships }
	// Only reading to the end tests the checksum.
	whole, err := io.ReadAll(content)
	err = cmp.Or(err, xml.Unmarshal(whole, &list))
	for i := range list.Relationship {
		r := &list.Relationship[i]
		if r.Type = path.Base(r.Type); !path.IsAbs(r.Target) {
			r.Target = path.Join(folder, r.Target)
		}
	}
	return list.Relationship, err
}

func (list relationships) target(kind string) string {
	for _, r := range list {
		if r.Type == kind {
			return r.Target
		}
	}
	return ""
}

func (a *archive) readWorkbook(limits *resource.Limits) (*workbook, error) {
	ceiling := limits.Ceiling(16)
	main, err := a.mainPart(ceiling)
	if err != nil {
		return nil, err
	}
	related, err := a.relationships(main, ceiling)
	if err != nil {
		return nil, err
	}
	file, err := a.parse(main, related.target("styles"), ceiling)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	book, found := &workbook{strings: related.target("sharedStrings"), formats: formatsOf(file)}, file.WorkBook
	book.from1904 = found.WorkbookPr != nil && found.WorkbookPr.Date1904
	book.uncalculated = found.CalcPr != nil && found.CalcPr.FullCalcOnLoad != nil && *found.CalcPr.FullCalcOnLoad
	byID := map[string]relationship{}
	for _, r := range related {
		byID[r.ID] = r
	}
	for _, s := range found.Sheets.Sheet {
		hidden := s.State != "" && s.State != "visible"
		// Old macro modules are listed as hidden sheets that have no part.
		if r, known := byID[s.ID]; r.Type == "worksheet" {
			book.sheets = append(book.sheets, sheet{name: string(unescape([]byte(s.Name))), part: r.Target, hidden: hidden})
		} else if !known && !hidden {
			return nil, fmt.Errorf("sheet %q is missing", s.Name)
		}
	}
	return book, nil
}

// mainPart finds the part that lists the sheets, or says what else the archive is.
func (a *archive) mainPart(ceiling resource.Ceiling) (string, error) {
	refuse := func(what, hint string) error {
		return fault.New(fault.BadInput, "this is %s, which cannot be loaded", what).WithHint("%s", hint)
	}
	if a.parts["mimetype"] != nil {
		return "", refuse("an OpenDocument file or the like", "if it is a spreadsheet, save it as .xlsx, and load that")
	}
	if a.parts["[content_types].xml"] == nil {
		return "", refuse("a zip archive under another name, or packed once more", "give its name the ending .zip; if it lies in an archive or is compressed, unpack that first")
	}
	root, err := a.relationships("", ceiling)
	switch main := root.target("officeDocument"); {
	case err != nil:
		return "", err
	case strings.HasSuffix(main, ".bin"):
		return "", refuse("a binary Excel workbook (.xlsb)", "open it, save it as .xlsx, and load that")
	case !strings.Contains(partKey(main), "workbook") && !strings.HasPrefix(partKey(main), "xl/"):
		return "", refuse("an Office document other than a workbook", "export the data as CSV or .xlsx")
	default:
		return main, nil
	}
}

// parse hands excelize a workbook of only these two parts, since it unpacks all that it is given.
func (a *archive) parse(main, styles string, ceiling resource.Ceiling) (*excelize.File, error) {
	const root = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="a" Type="` +
		excelize.SourceRelationshipOfficeDocument + `" Target="xl/workbook.xml"/></Relationships>`
	var small bytes.Buffer
	writer := zip.NewWriter(&small)
	add := func(name string, content io.Reader) error {
		part, err := writer.CreateHeader(&zip.FileHeader{Name: name})
		if err == nil {
			_, err = io.Copy(part, content)
		}
		return err
	}
	if err := add("_rels/.rels", strings.NewReader(root)); err != nil {
		return nil, err
	}
	for _, part := range [][3]string{{main, "xl/workbook.xml", "the list of sheets and names"}, {styles, "xl/styles.xml", "the list of styles"}} {
		if part[0] == "" {
			continue
		}
		content, _, err := a.openHeld(part[0], part[2], ceiling)
		if err == nil {
			err = add(part[1], content)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return excelize.OpenReader(&small)
}

func formatsOf(file *excelize.File) []numberFormat {
	styles, custom := file.Styles, map[int]numberFormat{}
	if styles.CellXfs == nil || len(styles.CellXfs.Xf) == 0 {
		return make([]numberFormat, 1)
	}
	if styles.NumFmts != nil {
		for _, format := range styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = customFormat(format.FormatCode)
		}
	}
	formats := make([]numberFormat, len(styles.CellXfs.Xf))
	for i, style := range styles.CellXfs.Xf {
		if id := style.NumFmtID; id != nil {
			var isCustom bool
			if formats[i], isCustom = custom[*id]; !isCustom {
				formats[i] = builtInFormat(*id)
			}
		}
	}
	return formats
}
