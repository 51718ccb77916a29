"""Serves a sentence-transformers model as an OpenAI-compatible /embeddings, and prints its port."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from sentence_transformers import SentenceTransformer

model = SentenceTransformer(sys.argv[1], device="cpu")
known: dict[str, list[float]] = {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts: list[str] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, model.encode(new).tolist(), strict=True))
        data = [{"index": i, "embedding": known[text]} for i, text in enumerate(texts)]
        body = json.dumps({"data": data}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
