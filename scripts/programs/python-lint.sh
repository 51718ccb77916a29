# ruff and mypy, in $1/bin, with the libraries whose types the Python source uses.
python3 -m venv "$1"
"$1/bin/pip" install -q ruff==0.17.8 mypy==2.5.0
