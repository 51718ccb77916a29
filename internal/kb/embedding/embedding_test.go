package embedding

import (
	"slices"
	"strings"
	"testing"

	"magpie/internal/kb/embedding/embeddingtest"
)

func refuseIf(status int, bad func(input []string) bool) func(embeddingtest.Request) int {
	return func(r embeddingtest.Request) int {
		if bad(r.Input) {
			return status
		}
		return 0
	}
}

func TestPassagesWorkRoundTheProvidersLimits(t *testing.T) {
	texts := []string{"a", "aa", "aaa", "poison", strings.Repeat("a", 400), "a", "aa", "aaa"}
	for name, c := range map[string]struct {
		bad   func([]string) bool
		want  []float32 // -1 for no vector
		batch int
	}{
		"none":       {func([]string) bool { return false }, []float32{1, 2, 3, 0, 400, 1, 2, 3}, 8},
		"batch size": {func(in []string) bool { return len(in) > 3 }, []float32{1, 2, 3, 0, 400, 1, 2, 3}, 2},
		"long text":  {func(in []string) bool { return len(strings.Join(in, "")) > 150 }, []float32{1, 2, 3, 0, 100, 1, 2, 3}, 8},
		"one text":   {func(in []string) bool { return slices.Contains(in, "poison") }, []float32{1, 2, 3, -1, 400, 1, 2, 3}, 8},
	} {
		provider := embeddingtest.New(t, "a")
		provider.Refuse(refuseIf(400, c.bad))
		client := New(Options{BaseURL: provider.URL + "/", Model: "m", BatchSize: 8})
		vectors, err := client.Passages(t.Context(), texts)
		var got []float32
		for _, v := range vectors {
			got = append(got, append(v, -1, -1)[1])
		}
		if err != nil || !slices.Equal(got, c.want) || client.BatchSize() != c.batch {
			t.Errorf("%s: got %v in batches of %d, %v", name, got, client.BatchSize(), err)
		}
		if r := provider.Requests()[0]; r.Dimensions != nil || r.Authorization != "" {
			t.Errorf("%s: sent %+v", name, r)
		}
	}
}

func TestAProviderThatRefusesEverythingIsAnErrorWithoutTheKey(t *testing.T) {
	for _, status := range []int{400, 401, 503} {
		provider := embeddingtest.New(t)
		provider.Refuse(refuseIf(status, func([]string) bool { return true }))
		client := New(Options{BaseURL: provider.URL, APIKey: "sk-very-secret", Dimensions: 4, BatchSize: 2})
		_, err := client.Passages(t.Context(), []string{"a", "b"})
		if err == nil || !strings.Contains(err.Error(), "Bearer ***") || client.BatchSize() != 2 || *provider.Requests()[0].Dimensions != 4 {
			t.Errorf("HTTP %d: %v", status, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"data":[{"index":1,"embedding":[1]},{"embedding":[2]}]}`))
	f.Add([]byte(`{"data":[{"embedding":[1]}]}`))
	f.Add([]byte(`{"data":[{"embedding":[1]},{"embedding":null}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if v, err := parse(body, 2); err == nil && (len(v) != 2 || len(v[0]) == 0 || len(v[0]) != len(v[1])) {
			t.Errorf("took %v", v)
		}
	})
}
