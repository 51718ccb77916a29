package kb

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"magpie/internal/tool"
)

// adoption is the one-time import of AstrBot-MCP's database.
type adoption struct {
	turn    chan struct{} // held while importing
	done    atomic.Bool
	trouble string // why the file could not be imported; fixed once done is set
}

// adopt comes before all other work, so that no call finds the old memories missing.
// A file that cannot be imported is reported, and tried again at the next start.
func (b *Base) adopt(ctx context.Context) error {
	a := &b.adoption
	if a.done.Load() {
		return nil
	}
	if err := take(ctx, a.turn); err != nil {
		return err
	}
	defer func() { <-a.turn }()
	if a.done.Load() {
		return nil
	}
	if err := b.importPredecessor(ctx); err != nil {
		if ctx.Err() != nil || tool.CodeOf(err) == tool.Unavailable {
			return err
		}
		a.trouble = fmt.Sprintf("services.knowledge.db_path was not imported: %v", err)
		b.opts.Log.Warn(a.trouble)
	}
	a.done.Store(true)
	return nil
}

// importPredecessor knows a file that it has imported by its path or its content, so that neither
// moving it nor running AstrBot-MCP again brings back what has been deleted here.
func (b *Base) importPredecessor(ctx context.Context) error {
	path := b.opts.Predecessor
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	byPath := "kb imported " + path
	if _, known, err := b.store.Setting(ctx, byPath); known || err != nil {
		return err
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if log, err := os.Open(path + "-wal"); err == nil {
		defer log.Close()
		if _, err := io.Copy(sum, log); err != nil {
			return err
		}
	}
	byContent := fmt.Sprintf("kb imported %x", sum.Sum(nil))
	_, known, err := b.store.Setting(ctx, byContent)
	if err != nil {
		return err
	}
	if !known {
		imported, err := b.importFile(ctx, Import{Path: path})
		if err != nil {
			return err
		}
		b.opts.Log.Info("imported AstrBot-MCP's knowledge base", "path", path, "documents", imported.Created+imported.Updated)
	}
	return errors.Join(b.store.SetSetting(ctx, byContent, path), b.store.SetSetting(ctx, byPath, Timestamp(now())))
}
