// Package kbload is what the benchmarks of the knowledge base share: texts, questions, vectors,
// and a magpie to put them to.
package kbload

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"magpie/bench/internal/harness"
	"magpie/internal/testenv"
)

// Record is a text, or a query with the ids of the texts that answer it.
type Record struct {
	ID       string   `json:"id"`
	Title    string   `json:"title"`
	Text     string   `json:"text"`
	Relevant []string `json:"relevant,omitempty"`
}

// The public retrieval sets.
const ChineseSet, EnglishSet = "capretrieval-zh", "xquad-en"

// SamplePath is the file of a set's "corpus" or "queries".
func SamplePath(set, part string) string {
	return testenv.Sample(harness.T, "retrieval/"+set+"/"+part+".jsonl")
}

// EachRecord visits the lines of a file.
func EachRecord(path string, visit func(Record)) {
	file := harness.Must(os.Open(path))
	defer file.Close()
	for in := json.NewDecoder(bufio.NewReader(file)); in.More(); {
		var r Record
		harness.Check(in.Decode(&r))
		visit(r)
	}
}

// Sample reads a set's "corpus" or "queries".
func Sample(set, part string) (records []Record) {
	EachRecord(SamplePath(set, part), func(r Record) { records = append(records, r) })
	return records
}

// prose makes any amount of text from the sentences of the samples.
type prose struct {
	*rand.Rand
	chinese, english []string
	characters       []rune // as often as they occur
	words            []string
}

func newProse() *prose {
	p := &prose{Rand: rand.New(rand.NewPCG(1, 1))}
	for _, r := range Sample(ChineseSet, "corpus") {
		p.chinese = append(p.chinese, r.Text)
		for _, c := range r.Text {
			if unicode.Is(unicode.Han, c) {
				p.characters = append(p.characters, c)
			}
		}
	}
	for _, r := range Sample(EnglishSet, "corpus") {
		p.english = append(p.english, strings.SplitAfter(r.Text+" ", ". ")...)
		p.words = append(p.words, strings.Fields(r.Text)...)
	}
	return p
}

func pick[T any](p *prose, from []T) T { return from[p.IntN(len(from))] }

// chunk is Chinese seven times in ten. Words are swapped for made-up ones, so that the
// vocabulary keeps growing as that of real text does.
func (p *prose) chunk() string {
	var out strings.Builder
	if p.IntN(10) < 7 {
		for left := 130 + p.IntN(250); left > 0; {
			sentence := []rune(pick(p, p.chinese))
			for i := 0; i+1 < len(sentence); i += 2 {
				if unicode.Is(unicode.Han, sentence[i]) && p.IntN(6) == 0 {
					sentence[i], sentence[i+1] = pick(p, p.characters), pick(p, p.characters)
				}
			}
			out.WriteString(string(sentence))
			left -= len(sentence)
		}
		return out.String()
	}
	for size := 300 + p.IntN(480); out.Len() < size; {
		for word := range strings.FieldsSeq(pick(p, p.english)) {
			if other := pick(p, p.words); len(word) > 5 && p.IntN(4) == 0 && utf8.ValidString(word[:3]) {
				word = word[:3] + strings.ToLower(other)
			}
			if out.Len() < size {
				out.WriteString(word + " ")
			}
		}
	}
	return out.String()
}

// write writes JSON Lines of n chunks.
func (p *prose) write(path string, n int) {
	file := harness.Must(os.Create(path))
	out := bufio.NewWriter(file)
	lines := json.NewEncoder(out)
	for i := range n {
		harness.Check(lines.Encode(Record{ID: fmt.Sprint("c", i), Text: p.chunk()}))
	}
	harness.Check(out.Flush())
	harness.Check(file.Close())
}

// Questions returns n that are all different: XQuAD's in English, and Chinese ones
// that ask about a clause of the samples.
func (p *prose) questions(n int) (all []string) {
	english, seen := Sample(EnglishSet, "queries"), map[string]bool{}
	for len(all) < n {
		question := pick(p, english).Text
		if p.IntN(10) < 7 {
			clause := pick(p, strings.FieldsFunc(pick(p, p.chinese), unicode.IsPunct))
			if length := utf8.RuneCountInString(clause); length < 8 || length > 30 {
				continue
			}
			question = fmt.Sprintf(pick(p, []string{"%s是什么意思？", "请问%s的原因是什么？", "关于%s，你知道哪些？", "%s是在什么时候？"}), clause)
		}
		if !seen[question] {
			all, seen[question] = append(all, question), true
		}
	}
	return all
}
