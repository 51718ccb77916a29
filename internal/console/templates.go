package console

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"magpie/internal/agent"
	"magpie/internal/tool"
)

//go:embed pages assets
var files embed.FS

// assetVersion goes into the address of each asset, so that browsers can keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "assets/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%.5x", sum.Sum(nil))
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	// Not mime.TypeByExtension, which on Windows believes a registry that often calls scripts plain text.
	for extension, kind := range map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"} {
		if strings.HasSuffix(name, extension) {
			w.Header().Set("Content-Type", kind+"; charset=utf-8")
		}
	}
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "assets/"+name)
}

func (c *Console) parse(l language) *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"lang":    func() language { return l },
		"t":       l.sayf,
		"count":   l.count,
		"scope":   l.scope,
		"outcome": l.outcome,
		"reason":  l.reason,
		"when":    func(t time.Time) string { return l.when(t, time.Now(), c.Config().Location) },
		"digits":  digits,
		"took":    took,
		"size":    size,
		"picture": picture,
		"visible": agent.Visible,
		"join":    strings.Join,
		"asset":   func(name string) string { return "assets/" + name + "?v=" + assetVersion() },
		"icon": func(name string) template.HTML {
			return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + template.HTMLEscapeString(name) + `"/></svg>`)
		},
	}).ParseFS(files, "pages/*.html"))
}

// picture is an image as an address for <img>, where even SVG can neither run nor load anything.
func picture(image tool.Block) template.URL {
	kind := strings.ToLower(image.MIMEType)
	if !slices.Contains([]string{"image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp", "image/svg+xml"}, kind) {
		kind = "image/png"
	}
	return template.URL("data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(image.Data))
}
