package kb

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"magpie/internal/kb/embedding"
	"magpie/internal/kb/embedding/embeddingtest"
	"magpie/internal/store"
	"magpie/internal/store/storetest"
)

func openWithModel(t *testing.T, where store.Options, p *embeddingtest.Provider, model string) *Base {
	opts := options()
	opts.Embedder = embedding.New(embedding.Options{BaseURL: p.URL, Model: model, BatchSize: 2})
	return New(storetest.Open(t, where), opts)
}

func embed(t *testing.T, b *Base) error { return b.Embed(t.Context(), func(_, _ int64) {}) }

func pets(t *testing.T) (store.Options, *embeddingtest.Provider) {
	where := storetest.Options(t)
	before := open(t, where)
	add(t, before, "owner", "cat", "the cat sleeps")
	add(t, before, "owner", "dog", "the dog barks")
	add(t, before, "user:1", "theirs", "their cat")
	return where, embeddingtest.New(t, "cat kitten", "dog puppy")
}

func wantFirst(t *testing.T, b *Base, query, source, note string) {
	t.Helper()
	found := must(b.Search(t.Context(), Query{Text: query, Scopes: []string{"owner"}, Limit: 9}))
	got, said := append(sources(found), ""), strings.Join(found.Notes, ";")
	if got[0] != source || slices.Contains(got, "theirs") || !strings.Contains(said, note) || note == "" && said != "" {
		t.Errorf("%q: found %q with the notes %q", query, got, said)
	}
}

func TestVectorsFillInLateAndFollowTheModel(t *testing.T) {
	where, provider := pets(t)
	b := openWithModel(t, where, provider, "one")
	wantFirst(t, b, "kitten", "", "no vector yet")
	check(t, embed(t, b))
	wantFirst(t, b, "kitten", "cat", "")

	provider.Requests()
	restarted := openWithModel(t, where, provider, "one")
	if check(t, embed(t, restarted)); len(provider.Requests()) != 0 {
		t.Error("texts were embedded twice")
	}

	provider.Learn("fish") // another model under the same name
	wantFirst(t, b, "kitten", "", "no vector yet")
	check(t, embed(t, b))
	wantFirst(t, b, "puppy", "dog", "")

	changed := openWithModel(t, where, provider, "two")
	check(t, embed(t, changed))
	wantFirst(t, changed, "puppy", "dog", "")
	must(changed.Forget(t.Context(), "user:1"))
	var left []int64
	for _, model := range []string{"one", "two"} {
		check(t, b.db.EachVector(t.Context(), model, 0, func(_ int64, v store.Vector) { left = append(left, v.Chunk) }))
	}
	if stats := must(changed.Stats(t.Context(), []string{AllScopes})); stats.Embedded != 2 || !slices.Equal(left, []int64{1, 2}) {
		t.Errorf("%d embedded, vectors of %v", stats.Embedded, left)
	}
}

func TestWithTheProviderDownKeywordsAnswerAndTheQueueWaits(t *testing.T) {
	where, provider := pets(t)
	b := openWithModel(t, where, provider, "one")
	provider.Refuse(func(embeddingtest.Request) int { return 503 })
	if embed(t, b) == nil || len(must(b.Stats(t.Context(), []string{"owner"})).Trouble) != 1 {
		t.Error("the failure was not reported")
	}
	wantFirst(t, b, "dog", "dog", "keywords only")
	provider.Refuse(nil)
	check(t, embed(t, b))
	wantFirst(t, b, "puppy", "dog", "")
}

func TestRunEmbedsWhatIsAdded(t *testing.T) {
	provider, asked := embeddingtest.New(t), make(chan string, 9)
	provider.Refuse(func(r embeddingtest.Request) int { asked <- r.Input[0]; return 0 })
	b := openWithModel(t, storetest.Options(t), provider, "one")
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { b.Run(ctx) })
	must(b.Add(ctx, Note{Scope: "owner", Title: "Pets", Content: "a cat"}, true))
	if got := <-asked; got != "Pets\na cat" {
		t.Errorf("embedded %q", got)
	}
	stop()
	wg.Wait()
}

func TestExportedVectorsNeedNotBeMadeAgain(t *testing.T) {
	where, provider := pets(t)
	from, to := openWithModel(t, where, provider, "one"), openWithModel(t, storetest.Options(t), provider, "one")
	check(t, embed(t, from))
	var export bytes.Buffer
	must(from.Export(t.Context(), &export, []string{AllScopes}, true))
	provider.Requests()
	must(to.Import(t.Context(), Import{Path: fileOf(t, export.String())}))
	if check(t, embed(t, to)); len(provider.Requests()) != 0 {
		t.Error("texts were embedded again")
	}
	wantFirst(t, to, "kitten", "cat", "")
}
