# sentence-transformers, which runs a real embedding model for the knowledge base's benchmark.
python3 -m venv "$1"
"$1/bin/pip" install --quiet --disable-pip-version-check sentence-transformers==6.3.0 torch==2.16.0
