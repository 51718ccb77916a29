package extract

import (
	"cmp"
	"strings"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/requests"
)

// pdfFormText gives a line for each field that was filled in, which is no part of a page's text.
func pdfFormText(engine pdfium.Pdfium, page requests.Page) (string, error) {
	form, err := engine.GetForm(&requests.GetForm{Page: page})
	if err != nil {
		return "", err
	}
	var lines strings.Builder
	for _, field := range form.Fields {
		value := strings.Join(field.Values, ", ")
		switch {
		case field.IsChecked != nil && !*field.IsChecked:
		case field.Type == enums.FPDF_FORMFIELD_TYPE_CHECKBOX:
			value = "☑"
		case field.Value != nil:
			value = *field.Value
		}
		if value = strings.Join(strings.Fields(value), " "); value != "" {
			lines.WriteString("\n" + cmp.Or(field.ToolTip, field.Name) + ": " + value)
		}
	}
	return lines.String(), nil
}
