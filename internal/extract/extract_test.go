package extract

import (
	"archive/zip"
	"bytes"
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"magpie/internal/extract/extracttest"
	"magpie/internal/testenv"
	"magpie/internal/text"
	"magpie/internal/tool"
)

func mustRead(t *testing.T, source Source) Document {
	t.Helper()
	doc, err := Read(t.Context(), text.Decoder{}, source)
	if err != nil {
		t.Fatalf("%s: %v", source.Name, err)
	}
	return doc
}

func TestPublicDocuments(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(testenv.Sample(t, "samples/documents/"+name))
		if err != nil {
			t.Fatal(err)
		}
		return mustRead(t, Source{Name: name, Data: data}).Text
	}
	report := read("quarterly-report-zh.pdf")
	for _, want := range []string{"东北电气发展股份有限公司", "4,755,785.11", "内容的真实、准确", "\n第一节 重要提示\n", "扣除非经常性损益的净利润"} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
	if pages := strings.Count(report, "\n\n") + 1; pages != 22 {
		t.Errorf("the report has %d pages", pages)
	}
	if got := read("gbk-font-zh.pdf"); got != "我们都是黑体字" {
		t.Errorf("GBK font: %q", got)
	}
	if got := strings.Split(read("loan-intro-zh.docx"), "\n\n"); len(got) != 9 || got[0] != "# 一、简介" || !strings.Contains(got[4], "年满18周岁的自然人") {
		t.Errorf("DOCX: %q", got)
	}
	if got := strings.Split(read("qa-zh.xlsx"), "\n"); len(got) != 7 || got[0] != "## Sheet1" || got[2] != "问题或相关句子\t段落" || !strings.Contains(got[3], "不得超过二年") {
		t.Errorf("XLSX: %q", got)
	}
}

func TestFormatsAndTitles(t *testing.T) {
	for _, c := range []struct {
		source      Source
		title, text string
	}{
		{Source{Name: "a.csv", Data: []byte("\xC4\xE3;\xBA\xC3\r\n1;2\r\n")}, "", "你;好\n1;2\n"},
		{Source{ContentType: "text/plain; charset=Big5", Data: []byte("\xA7\x41")}, "", "你"},
		{Source{ContentType: "text/plain; charset=nonsense", Data: []byte("你")}, "", "你"},
		{Source{ContentType: "text/plain; charset=utf-8", Encoding: "big5", Data: []byte("\xA7\x41")}, "", "你"},
		{Source{Name: "a.MD", Data: []byte("```\n# code\n```\n# 标题\n")}, "标题", "```\n# code\n```\n# 标题\n"},
		{Source{Name: "a.md", Data: []byte("---\ntitle: \"Front\"\n---\n# Other")}, "Front", "---\ntitle: \"Front\"\n---\n# Other"},
		{Source{Name: "a.md", Data: []byte("Under\n=====\n")}, "Under", "Under\n=====\n"},
		{Source{Name: "a.html", Data: []byte("<title>T</title><p>a <b>b</b></p>")}, "T", "a b"},
		{Source{Name: "download", ContentType: "application/octet-stream", Data: extracttest.PDF("one", "two")}, "", "one\n\ntwo"},
		{Source{Name: "a.doc", Data: extracttest.DOCX(extracttest.Paragraph("", "x"), "docProps/core.xml", "<p><dc:title>年报</dc:title></p>")}, "年报", "x"},
	} {
		if got := mustRead(t, c.source); got != (Document{Title: c.title, Text: c.text}) {
			t.Errorf("%s %s: %+v", c.source.Name, c.source.ContentType, got)
		}
	}
}

func TestDOCXStructure(t *testing.T) {
	p := extracttest.Paragraph
	item := func(list, level, text string) string {
		return p(`<w:numPr><w:ilvl w:val="`+level+`"/><w:numId w:val="`+list+`"/></w:numPr>`, text)
	}
	body := p(`<w:pStyle w:val="mine"/>`, "总则") + item("1", "0", "甲") + item("1", "1", "乙") + item("1", "1", "丙") +
		item("1", "0", "丁") + item("1", "1", "戊") + item("2", "0", "己") +
		`<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>年</w:t></w:r><w:del><w:r><w:tab/><w:delText>旧</w:delText></w:r></w:del>` +
		`<w:ins><w:r><w:t>满</w:t><w:tab/><w:instrText>PAGE</w:instrText><w:t>18</w:t></w:r></w:ins>` +
		`<w:r><mc:Choice>` + p("", "框") + `</mc:Choice><mc:Fallback>` + p("", "框") + `</mc:Fallback></w:r></w:p>` +
		`<w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>` + p("", "a") + p("", "b") + `</w:tc><w:tc>` + p("", "c") + `</w:tc></w:tr>` +
		`<w:tr><w:tc><w:p/></w:tc><w:tc>` + p("", "d") + `</w:tc></w:tr></w:tbl>`
	doc := mustRead(t, Source{Data: extracttest.DOCX(body,
		"word/styles.xml", `<w:styles><w:style w:styleId="2"><w:name w:val="heading 2"/></w:style>`+
			`<w:style w:styleId="mine"><w:basedOn w:val="2"/></w:style></w:styles>`,
		"word/numbering.xml", `<w:numbering><w:abstractNum w:abstractNumId="0">`+
			`<w:lvl w:ilvl="0"><w:start w:val="10"/><w:numFmt w:val="chineseCounting"/><w:lvlText w:val="第%1条"/></w:lvl>`+
			`<w:lvl w:ilvl="1"><w:start w:val="3"/><w:numFmt w:val="lowerRoman"/><w:lvlText w:val="(%2)"/></w:lvl></w:abstractNum>`+
			`<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>`+
			`<w:lvlOverride w:ilvl="0"><w:startOverride w:val="105"/></w:lvlOverride></w:num></w:numbering>`,
		"word/footnotes.xml", "<w:footnotes>"+p("", "注")+"</w:footnotes>")})
	want := "## 总则|第十条 甲|(iii) 乙|(iv) 丙|第十一条 丁|(iii) 戊|第一百零五条 己|框|年满\t18|a b\t\tc\n\td|注"
	if got := strings.ReplaceAll(doc.Text, "\n\n", "|"); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestDOCXKeepsWhatFormattingMeans(t *testing.T) {
	run := func(look, text string) string { return "<w:r><w:rPr>" + look + "</w:rPr><w:t>" + text + "</w:t></w:r>" }
	math := func(name string, content ...string) string {
		return "<m:" + name + ">" + strings.Join(content, "") + "</m:" + name + ">"
	}
	leaf := func(name, text string) string { return math(name, math("r", math("t", text))) }
	const raised, struck = `<w:vertAlign w:val="superscript"/>`, "<w:strike/>"
	for content, want := range map[string]string{
		run("", "10") + run(raised, "-") + run(raised, "3") + run("", " 1") + run(raised, "st"):                                                   "10^-3 1st",
		run(struck, "10") + run(struck, "0") + run(`<w:strike w:val="0"/>`, "80") + run(struck, "元"):                                              "~~100~~80~~元~~",
		run("<w:vanish/>", "a") + run("<w:rPrChange><w:rPr><w:vanish/></w:rPr></w:rPrChange>", "b"):                                               "b",
		`<w:r><w:sym w:font="Wingdings 2" w:char="0052"/><w:t>5</w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t><w:sym w:char="1"/></w:r>`: "☑5μg\uFFFD",
		math("oMath", math("f", leaf("num", "a+b"), math("den", math("rad", math("deg"), leaf("e", "c"))))) + run("", "."):                        `$\frac{a+b}{\sqrt{c}}$.`,
		math("oMath", math("sSup", math("e", math("d", leaf("e", "x+1"))), leaf("sup", "2"))):                                                     "$(x+1)^{2}$",
		math("oMath", math("nary", `<m:naryPr><m:chr m:val="∑"/></m:naryPr>`, leaf("sub", "i"), math("sup"), leaf("e", "x"))):                     "$∑_{i} x$",
		math("oMath", math("d", `<m:dPr><m:begChr m:val="["/><m:sepChr m:val=","/></m:dPr>`, leaf("e", "0"), leaf("e", "1"))):                     "$[0,1)$",
	} {
		if got := mustRead(t, Source{Data: extracttest.DOCX("<w:p>" + content + "</w:p>")}).Text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDOCXNotesAreTiedToTheirPlaces(t *testing.T) {
	p := extracttest.Paragraph
	doc := mustRead(t, Source{Data: extracttest.DOCX(
		`<w:p><w:r><w:t>a</w:t><w:footnoteReference w:id="7"/><w:t>b</w:t><w:endnoteReference w:id="7"/></w:r></w:p>`,
		"word/footnotes.xml", `<w:footnotes><w:footnote w:type="separator" w:id="0"><w:p/></w:footnote><w:footnote w:id="7">`+p("", " foot")+p("", "more")+"</w:footnote></w:footnotes>",
		"word/endnotes.xml", `<w:endnotes><w:endnote w:id="7">`+p("", "end")+"</w:endnote></w:endnotes>")})
	if want := "a[^1]b[^2]\n\n[^1]: foot\n\nmore\n\n[^2]: end"; doc.Text != want {
		t.Errorf("got %q", doc.Text)
	}
}

func TestDOCXCellsStayInTheirColumns(t *testing.T) {
	cell := func(content string) string { return "<w:tc>" + content + "</w:tc>" }
	p := extracttest.Paragraph
	inner := "<w:tbl><w:tr>" + cell(p("", "a")) + "</w:tr></w:tbl>"
	doc := mustRead(t, Source{Data: extracttest.DOCX("<w:tbl><w:tr>" + cell(`<w:tcPr><w:gridSpan w:val="2"/></w:tcPr>`+inner) + cell(p("", "b")) +
		`</w:tr><w:tr><w:trPr><w:gridBefore w:val="2"/></w:trPr>` + cell(p("", "c")) + "</w:tr></w:tbl>")})
	if doc.Text != "a\t\tb\n\t\tc" {
		t.Errorf("got %q", doc.Text)
	}
}

func TestDOCXListWithItsOwnLabels(t *testing.T) {
	doc := mustRead(t, Source{Data: extracttest.DOCX(extracttest.Paragraph(`<w:numPr><w:numId w:val="1"/></w:numPr>`, "a"), "word/numbering.xml",
		`<numbering><abstractNum abstractNumId="0"><lvl><start val="1"/><numFmt val="bullet"/></lvl></abstractNum><num numId="1"><abstractNumId val="0"/>`+
			`<lvlOverride><lvl><numFmt val="chineseCounting"/><lvlText val="%1、"/></lvl></lvlOverride></num></numbering>`)})
	if doc.Text != "一、 a" {
		t.Errorf("got %q", doc.Text)
	}
}

func TestPDFFormsGiveWhatWasFilledIn(t *testing.T) {
	const form = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R 5 0 R 6 0 R 7 0 R]>>>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Annots[4 0 R 5 0 R 6 0 R 7 0 R]>> endobj
4 0 obj <</Subtype/Widget/Rect[0 0 9 9]/FT/Tx/T(f1)/TU(Name)/V<FEFF5F204E09>>> endobj
5 0 obj <</Subtype/Widget/Rect[0 0 9 9]/FT/Tx/T(Blank)>> endobj
6 0 obj <</Subtype/Widget/Rect[0 0 9 9]/FT/Btn/T(Agreed)/V/Yes/AS/Yes/AP<</N<</Yes 8 0 R>>>>>> endobj
7 0 obj <</Subtype/Widget/Rect[0 0 9 9]/FT/Btn/T(Refused)/V/Off/AS/Off/AP<</N<</Yes 8 0 R>>>>>> endobj
8 0 obj <</Length 0>> stream
endstream endobj
trailer <</Root 1 0 R>>`
	if got := mustRead(t, Source{Data: []byte(form)}).Text; got != "Name: 张三\nAgreed: ☑" {
		t.Errorf("got %q", got)
	}
}

func TestSlidesAndOpenDocumentsAreNotTakenForText(t *testing.T) {
	for _, name := range []string{"a.pptx", "a.ODT", "a.ods", "a.et"} {
		if !IsDocument(name) || Supported(name) {
			t.Error(name)
		}
	}
}

func workbook(t testing.TB) []byte {
	t.Helper()
	book := excelize.NewFile()
	_ = book.SetSheetRow("Sheet1", "A2", &[]any{"电话", nil, 13800138000, "两\n行", true})
	for cell, format := range map[string]int{"A4": 14, "B4": 31, "C4": 22} {
		style, _ := book.NewStyle(&excelize.Style{NumFmt: format})
		_ = book.SetCellValue("Sheet1", cell, time.Date(2024, 1, 2, 9, 30, 0, 0, time.UTC))
		_ = book.SetCellStyle("Sheet1", cell, cell, style)
	}
	_, _ = book.NewSheet("空")
	_, _ = book.NewSheet("二")
	_ = book.SetCellValue("二", "B1", 0.1+0.2)
	_ = book.AddChartSheet("图", &excelize.Chart{Type: excelize.Line, Series: []excelize.ChartSeries{{Values: "二!$B$1"}}})
	buf, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func TestXLSXShowsValuesAsExcelDoes(t *testing.T) {
	want := "## Sheet1\n电话\t\t13800138000\t两 行\tTRUE\n2024-01-02\t2024年1月2日\t2024-01-02 09:30\n\n## 二\n\t0.3"
	if got := mustRead(t, Source{Data: workbook(t)}).Text; got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestXLSXWarnsOfFormulasNeverCalculated(t *testing.T) {
	sheet := `<worksheet><sheetData><row><c><f>1+1</f><v/></c><c><f>1</f><v>1</v></c><c><f>2+2</f><v>0</v></c><c><v>0</v></c><c t="str"><f>""</f><v/></c></row></sheetData></worksheet>`
	for calculation, want := range map[string]int{`<calcPr/>`: 1, `<calcPr fullCalcOnLoad="1"/>`: 2} {
		file, _ := openOffice(extracttest.Zip("xl/worksheets/sheet1.xml", sheet, "xl/workbook.xml", "<workbook>"+calculation+"</workbook>"))
		if unsaved, err := checkWorkbook(t.Context(), file); unsaved != want {
			t.Error(calculation, unsaved, err)
		}
	}
}

func TestBadDocumentsNameTheCause(t *testing.T) {
	claiming := func(size uint64) []byte {
		var buf bytes.Buffer
		archive := zip.NewWriter(&buf)
		part, _ := archive.CreateRaw(&zip.FileHeader{Name: "word/document.xml", UncompressedSize64: size, CompressedSize64: 8})
		_, _ = part.Write([]byte("<a>b</a>"))
		_ = archive.Close()
		return buf.Bytes()
	}
	for _, c := range []struct {
		name  string
		data  []byte
		cause string
	}{
		{"scan.pdf", extracttest.PDF("", ""), "scan"},
		{"watermarked.pdf", extracttest.PDF("Scanned by an app", "Scanned by an app"), "scan"},
		{"cut.pdf", extracttest.PDF("text")[:60], "damaged"},
		{"page.pdf", []byte("<html>Sign in"), "no PDF header"},
		{"cut.docx", extracttest.DOCX("")[:80], "damaged"},
		{"empty.xlsx", nil, "damaged"},
		{"pictures.docx", extracttest.DOCX("<w:p/>"), "no text"},
		{"nested.docx", extracttest.DOCX(strings.Repeat("<w:p>", 1000)), "nested"},
		{"cut-sheet.xlsx", extracttest.Zip("xl/workbook.xml", "<workbook/>", "xl/worksheets/sheet1.xml", "<sheetData><row>"), "damaged"},
		{"bomb.docx", claiming(4 << 30), "unpacks to more than"},
		{"dense.docx", extracttest.DOCX(strings.Repeat("<w:p/>", 6<<20)), "unpacks to more than"},
		{"one-piece.docx", extracttest.DOCX(strings.Repeat("a", maxXMLToken+1<<20)), "single piece"},
		{"liar.docx", claiming(2), "damaged"},
		{"other.zip", extracttest.Zip("a.txt", "a"), "not a DOCX or XLSX"},
		{"old.xls", []byte("\xD0\xCF\x11\xE0\xA1\xB1"), "old format"},
		{"a.txt", []byte("\x7FELF\x00"), "encoding"},
	} {
		doc, err := Read(t.Context(), text.Decoder{}, Source{Name: c.name, Data: c.data})
		if err == nil || tool.CodeOf(err) == tool.Internal || !strings.Contains(err.Error(), c.cause) || doc.Text != "" {
			t.Errorf("%s: %q, %v", c.name, doc.Text, err)
		}
	}
	if doc := mustRead(t, Source{Data: extracttest.PDF("cover", "", "")}); !strings.Contains(doc.Warning, "2 of 3 pages") {
		t.Errorf("partly scanned: %+v", doc)
	}
}

func TestCancelledReadsStop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, data := range [][]byte{extracttest.PDF("a"), extracttest.DOCX("<w:p/>"), workbook(t)} {
		if _, err := Read(ctx, text.Decoder{}, Source{Data: data}); tool.CodeOf(err) != tool.Cancelled {
			t.Error(err)
		}
	}
}

func TestRejoinLines(t *testing.T) {
	const full = "公司董事会及高级管理人员保证季度报告内容的真"
	for page, want := range map[string]string{
		"重要提示\r\n" + full + "\r\n实、准确。\r\n下一段": "重要提示\n" + full + "实、准确。\n下一段",
		full + "\r\n二、其他\r\n（三）再者":             full + "\n二、其他\n（三）再者",
		"有限公\r\n司\r\n境外法人":                     "有限公司\n境外法人",
		"张三\r\n李四":                             "张三\n李四",
		"张三 男 北京\r\n李四 女 上海":                   "张三 男 北京\n李四 女 上海",
		"English lines\r\nstay inter\uFFFEnal": "English lines\nstay internal",
		"中⽂很⻓ ﬁne":                             "中文很长 fine",
	} {
		if got := rejoinLines(page); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzDOCX(f *testing.F) {
	f.Add(`<w:tbl><w:tr><w:tc>`+extracttest.Paragraph(`<w:numPr><w:numId w:val="1"/></w:numPr>`, "a")+`</w:tc></w:tr></w:tbl><w:tc/><w:tr/>`,
		`<abstractNum><lvl><start val="4"/><numFmt val="upperRoman"/><lvlText val="%1"/></lvl></abstractNum><num numId="1"/>`)
	f.Fuzz(func(t *testing.T, body, numbering string) {
		doc, err := Read(t.Context(), text.Decoder{}, Source{Data: extracttest.DOCX(body, "word/numbering.xml", numbering)})
		if tool.CodeOf(err) == tool.Internal || (err == nil) == (doc.Text == "") {
			t.Fatalf("%q, %v", doc.Text, err)
		}
	})
}
