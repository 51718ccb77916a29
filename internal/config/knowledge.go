package config

import (
	"time"

	"magpie/internal/secret"
)

// Knowledge is the knowledge base.
type Knowledge struct {
	Enabled         bool      `key:"enabled" default:"true"`
	DBPath          Path      `key:"db_path" default:"./data/knowledge.db" doc:"An AstrBot-MCP database. It is imported once and left untouched."`
	ChunkSize       int       `key:"chunk_size" default:"800" range:"20,100000" doc:"In characters."`
	ChunkOverlap    int       `key:"chunk_overlap" default:"100" range:"0,100000" doc:"Whole sentences of up to so many characters repeat in the next chunk."`
	MaxResults      int       `key:"max_results" default:"8" range:"1,50"`
	MaxContentBytes int64     `key:"max_content_bytes" default:"33554432" range:"1,1e10" doc:"The largest file, page or text to learn."`
	MaxChunksPerDoc int       `key:"max_chunks_per_doc" default:"50000" range:"1,1e7"`
	Embedding       Embedding `key:"embedding" doc:"Optional vectors from an OpenAI-compatible service."`
}

// Embedding is an OpenAI-compatible /embeddings endpoint.
type Embedding struct {
	Enabled    bool          `key:"enabled"`
	BaseURL    string        `key:"base_url" default:"https://api.openai.com/v1" env:"EMBEDDING_BASE_URL"`
	APIKey     secret.String `key:"api_key" env:"EMBEDDING_API_KEY" fill:"OPENAI_API_KEY@api.openai.com"`
	Model      string        `key:"model" default:"text-embedding-3-small" env:"EMBEDDING_MODEL"`
	Dimensions int           `key:"dimensions" range:"0,16384" doc:"Sent only when it is not 0."`
	BatchSize  int           `key:"batch_size" default:"10" range:"1,2048" doc:"Texts in one request. It is halved if the service refuses so many."`
	Timeout    time.Duration `key:"timeout" default:"30"`
}

func (e *Embedding) finish(l *loader) {
	const key = "services.knowledge.embedding."
	if !l.given(key+"enabled") && l.origin[key+"base_url"] == "$EMBEDDING_BASE_URL" {
		e.Enabled = true // so that the variables work with no file
	}
}
