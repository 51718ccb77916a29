// Command postgres measures the knowledge base on PostgreSQL: beside the server's own full-text
// search, beside SQLite, and for sizing. Building the peer's index takes most of a run.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"magpie/bench/internal/harness"
	"magpie/bench/internal/kbload"
	"magpie/internal/store/storetest"
	"magpie/internal/testenv"
)

// peerQuestions is few, since each takes the peer long.
const peerQuestions = 20

func main() {
	full := flag.Bool("full", false, "also measure pgvector, which takes minutes")
	chunks := flag.Int("chunks", 100_000, "the size of the collection")
	flag.Parse()
	sqlite := kbload.NewCollection(*chunks)
	defer os.RemoveAll(sqlite.Home)
	server := storetest.StartServer(harness.T, "shared_buffers=1GB", "max_wal_size=4GB")
	defer server.Close()
	url := server.Database(true)
	db := harness.Must(pgx.Connect(context.Background(), url))
	home := harness.Home(fmt.Sprintf("storage: {url: %q}", url))
	defer os.RemoveAll(home)

	harness.Section("PostgreSQL", fmt.Sprintf(`
PostgreSQL %s on loopback with 1 GB of shared buffers, and the %d chunks and %d questions of the knowledge base's benchmark.
magpie's times are of `+"`kb_search`"+` over stdio, and its hits must be the same on both databases. The peer is one query on a
table of the same tokens, with a GIN index, any token matching, and ts_rank; it answers %d of the questions, between magpie's.`,
		db.PgConn().ParameterStatus("server_version"), *chunks, kbload.Measured, peerQuestions))
	copied := kbload.Run(home, "storage", "copy", "--from", filepath.Join(sqlite.Home, "data", "magpie.db"), "--json")
	bytesPerChunk := tablesSize(db) / float64(*chunks)
	harness.Must(db.Exec(context.Background(), "ANALYZE")) // as the server does by itself within a minute
	peer := newFullText(harness.Must(pgx.Connect(context.Background(), server.Database(false))), sqlite.Corpus)

	replica := kbload.Start(home)
	compare(sqlite, replica, peer)
	var writes []time.Duration
	for i, question := range sqlite.Questions[:200] {
		writes = append(writes, replica.Call(&struct{}{}, "kb_remember", map[string]any{"content": fmt.Sprint(question, i)}))
	}
	peak := replica.Stop()

	kbload.Subsection("Sizing", "One replica. The rate is of one question from 16 callers, with the driver and the server on the same machine.")
	load := harness.Load(home, "-c", "16", "-d", "3s", "-tool", "kb_search", "-args", fmt.Sprintf(`{"query":%q}`, sqlite.Questions[0]), "--", testenv.Magpie(harness.T), "stdio")
	harness.Table(
		[]string{"", "Measured"},
		[]string{"Database, per chunk with its index", fmt.Sprintf("%.1f KiB", bytesPerChunk/1024)},
		[]string{"Peak memory of a replica", kbload.Mebibytes(peak)},
		[]string{"Searches a second", fmt.Sprintf("%.0f", load.PerSecond)},
		[]string{"Replica's processor time per search", fmt.Sprintf("%.2f ms", load.CPUMicros/1000)},
		[]string{"`kb_remember`, p50", kbload.Millis(harness.Percentile(writes, 50))},
		[]string{"`storage copy` from SQLite", kbload.Seconds(copied.Wall)},
	)
	if *full {
		vectors(server.Database(true), *chunks)
	}
}

func compare(c kbload.Collection, replica *kbload.Server, peer fullText) {
	local := kbload.Start(c.Home)
	defer local.Stop()
	want, asked := map[string][]string{}, 0
	var ours, theirs []time.Duration
	times := c.Ask(
		func(question string) (ids []string, took time.Duration) {
			want[question], took = local.Search(question)
			return want[question], took
		},
		func(question string) (ids []string, took time.Duration) {
			if ids, took = replica.Search(question); !slices.Equal(ids, want[question]) {
				log.Fatalf("%q found %v on SQLite and %v on PostgreSQL", question, want[question], ids)
			}
			if asked++; asked > kbload.WarmUp && asked%(kbload.Measured/peerQuestions) == 0 {
				ours, theirs = append(ours, took), append(theirs, peer.search(question))
			}
			return ids, took
		},
	)
	besideSQLite := func(what string, percentile float64) []string {
		ours, theirs := harness.Percentile(times[1], percentile), harness.Percentile(times[0], percentile)
		return []string{what, kbload.Millis(ours), kbload.Millis(theirs), fmt.Sprintf("%.1fx the time", ours.Seconds()/theirs.Seconds()), harness.Target("at most 3x", ours <= 3*theirs)}
	}
	harness.Table(
		[]string{"Question", "magpie on PostgreSQL", "The other", "Ratio", "Target"},
		kbload.Versus("p50, beside GIN and ts_rank", kbload.Millis, harness.Percentile(ours, 50), harness.Percentile(theirs, 50), 20),
		besideSQLite("p50, beside magpie on SQLite", 50),
		besideSQLite("p99, beside magpie on SQLite", 99),
	)
}

// tablesSize is the bytes that a database's own tables take, with their indexes.
func tablesSize(db *pgx.Conn) (bytes float64) {
	harness.Check(db.QueryRow(context.Background(), `SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables`).Scan(&bytes))
	return bytes
}
