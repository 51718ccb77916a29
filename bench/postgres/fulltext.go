package main

import (
	"context"
	"io"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"magpie/bench/internal/harness"
	"magpie/bench/internal/kbload"
	"magpie/internal/kb/keyword"
)

// fullText is PostgreSQL's own search over magpie's tokens.
type fullText struct{ db *pgx.Conn }

// lexemes gives each term a short name, so that the peer compares no longer strings than it must.
var lexemes = map[keyword.Term]string{}

func lexeme(term keyword.Term) string {
	if lexemes[term] == "" {
		lexemes[term] = strconv.FormatInt(int64(len(lexemes)), 36)
	}
	return lexemes[term]
}

func newFullText(db *pgx.Conn, corpus string) fullText {
	ctx := context.Background()
	// Tokens stay in their rows, uncompressed, which is quickest to rank.
	harness.Must(db.Exec(ctx, `CREATE UNLOGGED TABLE chunks (id text, text text, tokens tsvector STORAGE MAIN) WITH (toast_tuple_target = 8160)`))
	rows, out := io.Pipe()
	go func() {
		defer out.Close()
		escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
		kbload.EachRecord(corpus, func(r kbload.Record) {
			row := []byte(r.ID + "\t" + escape.Replace(r.Text) + "\t")
			for i, term := range (keyword.Text{Body: r.Text}).AppendTerms(nil) {
				row = append(strconv.AppendInt(append(append(row, lexeme(term)...), ':'), int64(i+1), 10), ' ')
			}
			harness.Must(out.Write(append(row, '\n')))
		})
	}()
	harness.Must(db.PgConn().CopyFrom(ctx, rows, `COPY chunks FROM STDIN`))
	for _, statement := range []string{`SET maintenance_work_mem = '1GB'`, `CREATE INDEX ON chunks USING gin (tokens)`, `VACUUM ANALYZE chunks`, `SET work_mem = '64MB'`} {
		harness.Must(db.Exec(ctx, statement))
	}
	return fullText{db}
}

func (f fullText) search(question string) time.Duration {
	var words []string
	for _, term := range keyword.Parse(question).Terms {
		words = append(words, lexeme(term.Term))
	}
	return kbload.Timed(func() {
		rows, _ := f.db.Query(context.Background(), `SELECT id, text FROM chunks WHERE tokens @@ $1::text::tsquery
			ORDER BY ts_rank(tokens, $1::text::tsquery, 1) DESC LIMIT $2`, pgx.QueryExecModeExec, strings.Join(words, " | "), kbload.TopK)
		if len(harness.Must(pgx.CollectRows(rows, pgx.RowToMap))) == 0 {
			log.Fatalf("the peer found nothing for %q", question)
		}
	})
}
