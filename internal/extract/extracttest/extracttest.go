// Package extracttest builds small documents for tests.
package extracttest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
)

// Zip packs pairs of name and content.
func Zip(pairs ...string) []byte {
	var buf bytes.Buffer
	archive := zip.NewWriter(&buf)
	for i := 0; i < len(pairs); i += 2 {
		part, _ := archive.Create(pairs[i]) // writing to memory does not fail
		_, _ = part.Write([]byte(pairs[i+1]))
	}
	_ = archive.Close()
	return buf.Bytes()
}

// DOCX is a document with the given body, and further parts as for [Zip].
func DOCX(body string, parts ...string) []byte {
	return Zip(append(parts, "word/document.xml",
		`<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>`+body+`</w:body></w:document>`)...)
}

// Paragraph is a DOCX paragraph with the given properties and text.
func Paragraph(properties, text string) string {
	return "<w:p><w:pPr>" + properties + "</w:pPr><w:r><w:t>" + text + "</w:t></w:r></w:p>"
}

// PDF has one page for each line of ASCII. An empty line gives a page with only a drawing.
func PDF(pages ...string) []byte {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	var kids strings.Builder
	for _, line := range pages {
		content := "0 0 50 50 re f"
		if line != "" {
			content = "BT /F1 12 Tf 72 720 Td (" + line + ") Tj ET"
		}
		fmt.Fprintf(&kids, "%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F1 3 0 R>>>>/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(pages), kids.String())
	file, index := []byte("%PDF-1.4\n"), fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		index = fmt.Appendf(index, "%010d 00000 n \n", len(file))
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(file, "%strailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", index, len(objects)+1, len(file))
}
