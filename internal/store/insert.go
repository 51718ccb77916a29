package store

import (
	"context"
	"strconv"
	"strings"
)

// insert adds rows, whose values args has one after another, in one statement. A text that fills
// its whole column is bound once, since binding texts costs SQLite as much as storing them.
func (tx *txn) insert(ctx context.Context, table string, columns []string, args []any) error {
	if len(args) == 0 {
		return nil
	}
	width := len(columns)
	uniform := make([]bool, width)
	for column := range width {
		first, isText := args[column].(string)
		uniform[column] = isText
		for i := column + width; i < len(args) && uniform[column]; i += width {
			uniform[column] = args[i] == any(first)
		}
	}
	query, bound := []byte("INSERT INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES ("), make([]any, 0, len(args))
	for i, arg := range args {
		column := i % width
		if column > 0 {
			query = append(query, ',')
		} else if i > 0 {
			query = append(query, "),("...)
		}
		if i >= width && uniform[column] {
			query = strconv.AppendInt(append(query, '$'), int64(column+1), 10)
		} else if bound = append(bound, arg); tx.store.Shared() {
			query = strconv.AppendInt(append(query, '$'), int64(len(bound)), 10)
		} else {
			query = append(query, '?') // numbered placeholders cost SQLite time in the square of their number
		}
	}
	_, err := tx.exec(ctx, string(query)+")", bound...)
	return err
}
