package extract

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// readXLSX gives each sheet under its name, a row to a line, with values as Excel shows them.
func readXLSX(ctx context.Context, file officeFile, data []byte) (doc Document, err error) {
	unsaved, err := checkWorkbook(ctx, file)
	if err != nil {
		return doc, err
	}
	if unsaved > 0 {
		doc.Warning = fmt.Sprintf("%d formulas have no saved result and show as empty or 0; open the file in Excel or WPS and save it", unsaved)
	}
	var out strings.Builder
	err = writeWorkbook(ctx, &out, data)
	doc.Text = strings.TrimSpace(out.String())
	return doc, err
}

// checkWorkbook finds what excelize passes over in silence: bad checksums, broken sheets, and
// formulas that were never calculated, as scripts write them.
func checkWorkbook(ctx context.Context, file officeFile) (unsaved int, err error) {
	var isString, lacksResult, recalculates bool
	zeros := 0
	visit := func(open []string, token xml.Token) error {
		switch token := token.(type) {
		case xml.StartElement:
			if token.Name.Local == "c" {
				isString, lacksResult = xmlAttr(token, "t") == "str", false
			} else if within(open, "c", "f") {
				lacksResult = !isString // the empty string is a result
			} else if within(open, "workbook", "calcPr") {
				recalculates, _ = strconv.ParseBool(xmlAttr(token, "fullCalcOnLoad"))
			}
		case xml.CharData:
			if lacksResult && within(open, "c", "v") {
				if lacksResult = false; string(token) == "0" {
					zeros++
				}
			}
		case xml.EndElement:
			if token.Name.Local == "c" && lacksResult {
				unsaved++
			}
		}
		return nil
	}
	for name := range file {
		if strings.HasPrefix(name, "xl/") && strings.HasSuffix(name, ".xml") {
			if err := file.scan(ctx, name, visit); err != nil {
				return 0, err
			}
		}
	}
	if recalculates { // XlsxWriter, and so pandas, saves 0 for every formula and leaves the sum to Excel
		unsaved += zeros
	}
	return unsaved, nil
}

func writeWorkbook(ctx context.Context, out *strings.Builder, data []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // excelize trusts some of a file's indexes
			err = fmt.Errorf("%v", cause)
		}
	}()
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{
		UnzipSizeLimit:    maxUnpacked,
		UnzipXMLSizeLimit: maxUnpacked, // never unpack to temporary files
		// These formats depend on the reader's country, and 01-02-24 would be ambiguous.
		ShortDatePattern: "yyyy-mm-dd",
		CultureInfo:      excelize.CultureNameZhCN,
	})
	if err != nil {
		return err
	}
	defer book.Close()
	for _, sheet := range book.GetSheetList() {
		if err := writeSheet(ctx, out, book, sheet); err != nil {
			return err
		}
	}
	return nil
}

func writeSheet(ctx context.Context, out *strings.Builder, book *excelize.File, sheet string) error {
	rows, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	heading := "\n## " + sheet + "\n"
	for rows.Next() {
		cells, err := rows.Columns()
		size := out.Len()
		for _, cell := range cells {
			size += len(cell) + 1
		}
		if err := cmp.Or(err, checkProgress(ctx, size)); err != nil {
			return err
		}
		if line := tableRow(cells); line != "" {
			out.WriteString(heading + line + "\n")
			heading = ""
		}
	}
	return rows.Close()
}
