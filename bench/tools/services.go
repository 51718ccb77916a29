package main

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
	"magpie/internal/tool"
)

// serveWeb stands for a web site, DuckDuckGo, Open-Meteo, exchange rates, GitHub and an MCP server.
func (w *world) serveWeb() string {
	mux := http.NewServeMux()
	page := func(pattern, body string) {
		mux.Handle(pattern, testenv.Reply{Status: 200, Headers: args{"Content-Type": "text/html"}, Body: []byte(body)})
	}
	api := func(pattern string, body any) {
		mux.Handle(pattern, testenv.Reply{Status: 200, Headers: args{"Content-Type": "application/json"}, Body: encode(body)})
	}
	page("/page", "<!doctype html><title>"+needle+"</title><nav><a href=/>Home</a></nav><article>"+many(2*w.scale, func(i int) string {
		return fmt.Sprintf(`<section class="s%d"><h2>%s</h2><p>%s <a href="/p/%d">%s</a></p><ul><li>%s<li><b>%s</b></ul></section>`,
			i, w.line(), w.prose(600), i, w.line(), w.line(), w.line())
	})+"</article>")
	page("/html/", many(10, func(i int) string {
		return fmt.Sprintf(`<div class="result"><a class="result__a" href="https://example.com/%d">%s</a><a class="result__snippet">%s</a></div>`, i, needle, w.prose(300))
	}))
	api("/items", list(3*w.scale, func(i int) args { return args{"id": i, "name": needle + w.line()} }))
	api("/v1/search", args{"results": []args{{"id": 1, "name": "Hangzhou", "country": "China", "latitude": 30.3, "longitude": 120.2, "feature_code": "PPLA", "population": 9e6}}})
	api("/v1/forecast", args{
		"timezone": "Asia/Shanghai", "current": args{"time": "2027-01-01T08:00", "weather_code": 3, "temperature_2m": 4.5},
		"daily": args{"time": []string{"2027-01-01", "2027-01-02", "2027-01-03"}, "weather_code": []int{3, 61, 95}, "temperature_2m_max": []int{9, 8, 7}, "temperature_2m_min": []int{1, 2, 0}},
	})
	api("/v6/latest/USD", args{"rates": args{"USD": 1, "CNY": 7.25}, "time_last_update_unix": time.Now().Unix()})

	repo := func(int) args {
		return args{"full_name": "o/r", "description": needle + w.line(), "stargazers_count": w.random.IntN(9999)}
	}
	issue := func(i int) args {
		return args{"number": i + 1, "title": needle + w.line(), "state": "open", "comments": 1, "body": w.prose(1000), "user": args{"login": "someone"}}
	}
	file := w.text(1000)
	api("/repos/o/r", repo(0))
	api("/repos/o/r/contents/README.md", args{"type": "file", "path": "README.md", "size": len(file), "encoding": "base64", "content": []byte(file)})
	api("GET /repos/o/r/issues", list(w.pageSize(), issue))
	api("POST /repos/o/r/issues", issue(0))
	api("/repos/o/r/issues/1", issue(0))
	api("/repos/o/r/issues/1/comments", list(w.pageSize(), issue))
	api("/search/repositories", args{"total_count": w.pageSize(), "items": list(w.pageSize(), repo)})
	api("/search/code", args{"total_count": w.pageSize(), "items": list(w.pageSize(), func(i int) args { return args{"repository": repo(i), "path": needle} })})
	mux.Handle("POST /mcp", w.upstream())

	server := httptest.NewServer(mux)
	w.Cleanup(server.Close)
	return server.URL
}

// pageSize is how many items a listing has, where 100 is the most.
func (w *world) pageSize() int { return max(w.scale/10, 1) }

// upstream is an MCP server whose tools return their argument.
func (w *world) upstream() http.HandlerFunc {
	tools := list(w.scale, func(i int) args {
		return args{"name": fmt.Sprint(needle, "_", i), "description": w.prose(150), "inputSchema": args{"type": "object", "properties": args{"text": args{"type": "string"}}}}
	})
	return func(out http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     any    `json:"id"`
			Method string `json:"method"`
			Params struct {
				Arguments args `json:"arguments"`
			} `json:"params"`
		}
		if body, err := io.ReadAll(r.Body); err != nil || tool.Unmarshal(body, &request) != nil || request.ID == nil {
			out.WriteHeader(http.StatusAccepted)
			return
		}
		reply := args{"jsonrpc": "2.0", "id": request.ID}
		switch request.Method {
		case "initialize":
			reply["result"] = args{"protocolVersion": sessionful, "capabilities": args{"tools": args{}}, "serverInfo": args{"name": "far", "version": "1"}}
		case "tools/list":
			reply["result"] = args{"tools": tools}
		case "tools/call":
			reply["result"] = args{"content": []args{{"type": "text", "text": request.Params.Arguments["text"]}}}
		default:
			reply["error"] = args{"code": -32601, "message": "no such method"}
		}
		out.Header().Set("Content-Type", "application/json")
		_, _ = out.Write(encode(reply))
	}
}

// serveMail starts an IMAP and an SMTP server, both with TLS, and returns their ports.
// The first mail is long and has an attachment.
func (w *world) serveMail() (imapPort, smtpPort string) {
	donor := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	donor.Close()
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	listen := func() (net.Listener, string) {
		listener := harness.Must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates}))
		w.Cleanup(func() { listener.Close() })
		return listener, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	}

	user := imapmemserver.NewUser("me@example.com", "bench-password")
	harness.Check(user.Create("INBOX", nil))
	receive := func(subject, rest string) {
		harness.Must(user.Append("INBOX", strings.NewReader(fmt.Sprintf(
			"From: friend@example.com\r\nTo: me@example.com\r\nSubject: %s\r\nDate: Fri, 01 Jan 2027 08:00:00 +0800\r\nMessage-ID: <%s@example.com>\r\n%s",
			subject, w.unique("mail"), rest)), &imap.AppendOptions{}))
	}
	part := func(header string) string {
		encoded := base64.StdEncoding.EncodeToString([]byte(w.text(1000)))
		return "--part\r\n" + header + "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: base64\r\n\r\n" +
			many((len(encoded)+75)/76, func(i int) string { return encoded[76*i:min(76*i+76, len(encoded))] + "\r\n" })
	}
	receive(needle, "Content-Type: multipart/mixed; boundary=part\r\n\r\n"+part("")+part("Content-Disposition: attachment; filename=report.txt\r\n")+"--part--\r\n")
	for range 2 * w.scale {
		receive(w.line(), "Content-Type: text/plain; charset=utf-8\r\n\r\n"+w.prose(500))
	}
	memory := imapmemserver.New()
	memory.AddUser(user)
	server := imapserver.New(&imapserver.Options{
		Logger: log.New(io.Discard, "", 0),
		NewSession: func(*imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
			return memory.NewSession(), nil, nil
		},
	})
	imapListener, imapPort := listen()
	smtpListener, smtpPort := listen()
	go func() { _ = server.Serve(imapListener) }()
	go func() {
		for conn, err := smtpListener.Accept(); err == nil; conn, err = smtpListener.Accept() {
			go acceptMail(textproto.NewConn(conn))
		}
	}()
	return imapPort, smtpPort
}

func acceptMail(talk *textproto.Conn) {
	defer talk.Close()
	for reply := "220 ready"; talk.PrintfLine("%s", reply) == nil; {
		line, err := talk.ReadLine()
		switch verb, _, _ := strings.Cut(line, " "); {
		case err != nil:
			return
		case verb == "EHLO":
			reply = "250-hello\r\n250 AUTH PLAIN"
		case verb == "AUTH":
			reply = "235 welcome"
		case verb == "QUIT":
			reply = "221 bye"
		case verb == "DATA":
			_ = talk.PrintfLine("354 go on")
			_, _ = io.Copy(io.Discard, talk.DotReader())
			fallthrough
		default:
			reply = "250 ok"
		}
	}
}
