package extract

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/xuri/excelize/v2"
	"golang.org/x/sync/errgroup"
)

// readXLSX gives each sheet under its name, a row to a line, with values as Excel shows them.
func readXLSX(ctx context.Context, file officeFile, data []byte) (string, error) {
	// excelize ignores checksums and ends a broken sheet early without a word, so check beside it.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for name := range file {
			if strings.HasPrefix(name, "xl/") && strings.HasSuffix(name, ".xml") {
				if err := file.scan(ctx, name, func([]string, xml.Token) error { return nil }); err != nil {
					return err
				}
			}
		}
		return nil
	})
	var out strings.Builder
	group.Go(func() error { return writeWorkbook(ctx, &out, data) })
	err := group.Wait()
	return strings.TrimSpace(out.String()), err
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
