package testenv

// Page is a public sample in samples/html, with what its main text has and lacks, white space aside.
type Page struct {
	Name       string
	Has, Lacks []string
}

// Pages lists the sample pages that have text.
func Pages() []Page {
	type s = []string
	return []Page{
		{"wikipedia-en.html", s{"February 28, 1998", "Servo project developers"}, s{"Cookie statement", "Mobile view"}},
		{"wikipedia-math.html", s{"is a complex square matrix that is equal to its own conjugate transpose"}, s{"Create account", "Cookie statement"}},
		{"wikipedia-zh.html", s{"第19个国家级新区", "发挥北大医疗资源优势"}, s{"资助维基百科", "手机版视图"}},
		{"v8-blog.html", s{"Emscripten has always focused", "help is welcome"}, s{"Edit this page on GitHub"}},
		{"code-blog.html", s{"testing your frontend JavaScript code", `"Anon cow"`, "Happy testing!"}, s{"Tweet at me"}},
		{"mozilla-hacks.html", s{"For more than a decade the Web has used", "a better web!"}, s{"Report Trademark Abuse"}},
		{"csdn-article.html", s{"不火了是有原因的", "刻意的去引导它"}, s{"免费复制代码", "登录后您可以享受"}},
		{"csdn-article-gbk.html", s{"不火了是有原因的", "刻意的去引导它"}, s{"免费复制代码", "登录后您可以享受"}},
		{"stackoverflow.html", s{"I tried running a python script", "You are probably using Python 3"}, s{"Accept all cookies"}},
		{"stackexchange-engineering.html", s{"How do new apartment buildings build", "Other systems will use clips"}, s{"Sign up with Google"}},
		{"made-gbk-undeclared.html", s{"本周六上午八点", "王喆"}, nil},
	}
}
