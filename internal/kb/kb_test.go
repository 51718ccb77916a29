package kb

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"magpie/internal/kb/keyword"
	"magpie/internal/secret"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
	"magpie/internal/tool"
)

func options() Options {
	return Options{ChunkSize: 60, ChunkOverlap: 15, MaxBytes: 1 << 25, MaxChunks: 1 << 20, Log: slog.New(slog.DiscardHandler)}
}

// open stands for one more process on the database at where.
func open(t *testing.T, where store.Options) *Base { return New(storetest.Open(t, where), options()) }

func fresh(t *testing.T) *Base { return open(t, storetest.Options(t)) }

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t *testing.T, b *Base, scope, source, content string, tags ...string) Added {
	t.Helper()
	added, err := b.Add(t.Context(), Note{Scope: scope, Source: source, Content: content, Tags: tags}, true)
	check(t, err)
	return added
}

func search(t *testing.T, b *Base, query string) Found {
	t.Helper()
	found, err := b.Search(t.Context(), Query{Text: query, Scopes: []string{AllScopes}, Limit: 10})
	check(t, err)
	return found
}

func sources(found Found) (all []string) {
	for _, hit := range found.Hits {
		all = append(all, hit.Document.Source)
	}
	return all
}

func anyone(Document) error { return nil }

// Two processes add, replace, delete, erase and store the index at random. Each search must
// score as if every visible text had been scored from scratch.
func TestSearchAgreesWithExhaustiveScoringAcrossProcesses(t *testing.T) {
	for seed := range uint64(3) {
		r, where, ctx := rand.New(rand.NewPCG(seed, 7)), storetest.Options(t), t.Context()
		bases, scopes := []*Base{open(t, where), open(t, where)}, []string{"owner", "public", "user:1"}
		prose := func(n int) string {
			runes := make([]rune, 1+r.IntN(n))
			for i := range runes {
				runes[i] = '山' + rune(r.ExpFloat64()*8)
			}
			return string(runes)
		}
		held := map[[2]string]Note{}
		for step := range 200 {
			b, key := bases[r.IntN(2)], [2]string{scopes[r.IntN(3)], fmt.Sprint("s", r.IntN(25))}
			switch n := r.IntN(40); {
			case n < 26:
				held[key] = Note{Content: prose(50), Tags: []string{[]string{"x", "y"}[r.IntN(2)]}}
				add(t, b, key[0], key[1], held[key].Content, held[key].Tags...)
			case n < 32:
				_, existed := held[key]
				if _, err := b.Delete(ctx, key[:1], key[1], anyone); existed == (tool.CodeOf(err) == tool.NotFound) {
					t.Fatalf("seed %d, step %d: delete gave %v", seed, step, err)
				}
				delete(held, key)
			case n < 38:
				check(t, b.storeIndex(ctx, 1))
			case n < 39:
				check(t, b.Reindex(ctx))
			default:
				must(b.Forget(ctx, key[0]))
				for k := range held {
					if k[0] == key[0] {
						delete(held, k)
					}
				}
			}
			q := Query{Text: prose(6), Scopes: scopes[r.IntN(3):], Tags: []string{"x"}[r.IntN(2):], Limit: 5}
			var texts []keyword.Text
			for k, n := range held {
				if slices.Contains(q.Scopes, k[0]) && (len(q.Tags) == 0 || n.Tags[0] == "x") {
					texts = append(texts, keyword.Text{Body: n.Content})
				}
			}
			got, want := must(bases[r.IntN(2)].Search(ctx, q)).Hits, keyword.NewList(texts).Search(q.Text, q.Limit)
			if !slices.EqualFunc(got, want, func(g Hit, w keyword.Hit) bool {
				return math.Abs(g.Score-float64(w.Score)) < 1e-4 && held[[2]string{g.Document.Scope, g.Document.Source}].Content == g.Text
			}) {
				t.Fatalf("seed %d, step %d: got %v, want %v", seed, step, got, want)
			}
		}
	}
}

func TestABookSpansSegmentsAndIsNotIndexedAgainAtStart(t *testing.T) {
	where := storetest.Options(t)
	b := open(t, where)
	b.opts.ChunkSize, b.opts.ChunkOverlap = 3, 0
	book := "开头。" + strings.Repeat("中间。", maxSegment/chunkWeight+3000) + "结尾。"
	add(t, b, "owner", "book", book)
	state, segments := must(b.db.State(t.Context())), must(b.db.Segments(t.Context()))
	if len(segments) != 2 || segments[1].Last != state.LastChunk || state.Backlog != 0 {
		t.Errorf("stored %+v in %+v", segments, state)
	}
	other := open(t, where)
	if hits := search(t, other, "开头 结尾").Hits; len(hits) != 2 {
		t.Errorf("found %v", hits)
	}
	if _, end, err := other.Get(t.Context(), []string{"owner"}, "book", len([]rune(book))-5, 100); err != nil || end != "间。结尾。" {
		t.Errorf("the book ends in %q, %v", end, err)
	}
}

func TestSearchesGoOnWhileAnotherProcessReplacesTheIndex(t *testing.T) {
	where := storetest.Options(t)
	writer, reader := open(t, where), open(t, where)
	add(t, writer, "owner", "steady", "a steady fact")
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for ctx.Err() == nil {
				found, err := reader.Search(t.Context(), Query{Text: "steady fact", Scopes: []string{"owner"}, Limit: 5})
				if err != nil || len(found.Hits) == 0 || found.Hits[0].Document.Source != "steady" {
					t.Errorf("found %v, %v", sources(found), err)
					return
				}
			}
		})
	}
	for i := range 25 {
		add(t, writer, "owner", "moving", fmt.Sprint("fact number ", i))
		check(t, writer.storeIndex(t.Context(), 1))
	}
	stop()
	wg.Wait()
}

func TestForgettingLeavesNoTraceInTheFiles(t *testing.T) {
	where := store.Options{Path: filepath.Join(t.TempDir(), "magpie.db")}
	b, ctx := open(t, where), t.Context()
	for i := range 100 {
		add(t, b, "owner", "", fmt.Sprint("something else ", i))
		if i%10 == 0 {
			add(t, b, "user:qq:7654321", fmt.Sprint("diary", i), "密码 is xyzzyplugh", "xyzzytag")
		}
	}
	check(t, b.storeIndex(ctx, 1))
	must(b.Remember(ctx, Note{Scope: "user:qq:7654321", Content: "now it is xyzzyquux"}, []string{"diary0"}))
	if erased := must(b.Forget(ctx, "user:qq:7654321")); erased != 10 {
		t.Errorf("erased %d", erased)
	}
	for _, file := range []string{where.Path, where.Path + "-wal"} {
		for _, trace := range []string{"xyzzy", "7654321", "密码", "diary"} {
			if bytes.Contains(must(os.ReadFile(file)), []byte(trace)) {
				t.Errorf("%s holds %s", file, trace)
			}
		}
	}
	if segments := must(b.db.Segments(ctx)); len(segments) != 1 || segments[0].Entries != 100 || segments[0].Removed != 0 {
		t.Errorf("the index is %+v", segments)
	}
}

func TestExpiredFactsAreHiddenAtOnceAndDeletedLater(t *testing.T) {
	b, ctx, owner := fresh(t), t.Context(), []string{"owner"}
	must(b.Add(ctx, Note{Scope: "owner", Source: "past", Content: "a meeting", Tags: []string{"t"}, Expires: now() - 1}, true))
	must(b.Add(ctx, Note{Scope: "owner", Source: "future", Content: "a meeting", Expires: now() + 1e9}, true))
	_, total, _ := b.List(ctx, owner, nil, 0, 9)
	_, _, err := b.Get(ctx, owner, "past", 0, 9)
	if got := sources(search(t, b, "meeting")); !slices.Equal(got, []string{"future"}) || total != 1 || tool.CodeOf(err) != tool.NotFound ||
		must(b.Export(ctx, &bytes.Buffer{}, owner, false)) != 1 || len(must(b.Tags(ctx, owner, 9))) != 0 {
		t.Errorf("found %v of %d, %v", got, total, err)
	}
	check(t, b.Tidy(ctx))
	if left := must(b.db.Count(ctx, store.Selection{Scopes: owner})); left != 1 {
		t.Errorf("%d are left", left)
	}
}

func TestARevisedFactIsKnownByItsNewWords(t *testing.T) {
	b, ctx := fresh(t), t.Context()
	fact, twin := add(t, b, "owner", "", "likes tea", "drink"), add(t, b, "owner", "", "likes milk")
	check(t, b.Revise(ctx, fact.Document, "", nil, "likes coffee"))
	if again := add(t, b, "owner", "", "likes coffee"); again.ID != fact.ID || !again.Unchanged || len(again.Tags) > 0 {
		t.Errorf("the new words gave %+v", again)
	}
	if former := add(t, b, "owner", "", "likes tea"); !former.Created {
		t.Errorf("the old words gave %+v", former)
	}
	if err := b.Revise(ctx, twin.Document, "", nil, "likes coffee"); tool.CodeOf(err) != tool.Conflict {
		t.Errorf("a revision into a duplicate gave %v", err)
	}
}

func TestAWordyCorrectionFindsTheFactItContradicts(t *testing.T) {
	for former, correction := range map[string]string{
		"小明住在北京":                          "小明搬到上海了",
		"用户喜欢喝咖啡":                         "用户现在不喝咖啡了，因为晚上总是失眠，改喝绿茶",
		"User's phone number is 555-0101": "User got a new phone number last week after switching carriers: 555-0199",
	} {
		b := fresh(t)
		old := add(t, b, "owner", "", former)
		add(t, b, "owner", "", "The user has a cat named Pixel that sleeps all day 用户的猫整天都在沙发上睡觉")
		similar := must(b.Remember(t.Context(), Note{Scope: "owner", Content: correction}, nil)).Similar
		if len(similar) != 1 || similar[0].Document.ID != old.ID {
			t.Errorf("%s: got %+v", correction, similar)
		}
	}
}

func TestImportingOnesOwnExportChangesNothing(t *testing.T) {
	b, ctx := fresh(t), t.Context()
	must(b.Add(ctx, Note{Scope: "owner", Content: "away until Friday", Expires: now()/1000*1000 + 3_600_500}, true))
	var exported bytes.Buffer
	must(b.Export(ctx, &exported, []string{"owner"}, false))
	path := filepath.Join(t.TempDir(), "export.json")
	check(t, os.WriteFile(path, exported.Bytes(), 0o600))
	if n := must(b.Import(ctx, Import{Path: path})); n.Unchanged != 1 {
		t.Errorf("got %+v", n)
	}
}

func TestADamagedIndexSaysSoAndIsRebuilt(t *testing.T) {
	b, ctx := fresh(t), t.Context()
	add(t, b, "owner", "a", "a fact")
	must(b.db.Change(ctx, func(tx *store.KBTx) error {
		return tx.ReplaceSegments(ctx, nil, store.Segment{Number: 1, Last: 1, Version: keyword.Version}, []byte{9}, nil, 0, 0)
	}))
	if _, err := b.Search(ctx, Query{Text: "fact", Scopes: []string{"owner"}, Limit: 1}); err == nil || !strings.Contains(err.Error(), "kb_reindex") {
		t.Errorf("got %v", err)
	}
	check(t, b.Reindex(ctx))
	if len(search(t, b, "fact").Hits) != 1 {
		t.Error("not found after rebuilding")
	}
}

// TestMain lets the test binary be a process that remembers until it is killed. It prints each
// fact once that is acknowledged.
func TestMain(m *testing.M) {
	name := os.Getenv("KB_TEST_WRITER")
	if name == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	b := New(store.New(store.Options{Path: os.Getenv("KB_TEST_PATH"), URL: secret.String(os.Getenv("KB_TEST_URL"))}), options())
	for i := range 5000 {
		fact := fmt.Sprint(name, i)
		must(b.Remember(ctx, Note{Scope: "owner", Source: fact, Content: "about " + fact}, nil))
		fmt.Println(fact)
		if i%7 == 0 {
			must(0, b.storeIndex(ctx, 1))
		}
	}
}

func TestKilledWritersLoseNothingThatTheyAcknowledged(t *testing.T) {
	where := storetest.Options(t)
	watcher := open(t, where)
	var mu sync.Mutex
	var acknowledged []string
	isFound := func(b *Base, fact string) {
		found, err := b.Search(t.Context(), Query{Text: fact, Scopes: []string{"owner"}, Limit: 1})
		if err != nil || !slices.Equal(sources(found), []string{fact}) {
			t.Errorf("%s: found %v, %v", fact, sources(found), err)
		}
	}
	var wg sync.WaitGroup
	for name, killAfter := range map[string]int{"early": 15, "late": 50} {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), "KB_TEST_WRITER="+name, "KB_TEST_PATH="+where.Path, "KB_TEST_URL="+where.URL.Reveal())
		cmd.Stderr = os.Stderr
		lines := bufio.NewScanner(must(cmd.StdoutPipe()))
		check(t, cmd.Start())
		wg.Go(func() {
			n := 0
			for lines.Scan() {
				if n++; n == killAfter {
					_ = cmd.Process.Kill()
				}
				isFound(watcher, lines.Text())
				mu.Lock()
				acknowledged = append(acknowledged, lines.Text())
				mu.Unlock()
			}
			if err := cmd.Wait(); n < killAfter {
				t.Errorf("%s ended after %d facts: %v", name, n, err)
			}
		})
	}
	wg.Wait()
	restarted := open(t, where)
	for _, fact := range acknowledged {
		isFound(restarted, fact)
	}
}
