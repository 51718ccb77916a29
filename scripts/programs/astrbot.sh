# AstrBot from PyPI, on conda-forge's Python 3.12. Its programs are in $1/bin.
micromamba create -q -y -p "$1" -c conda-forge python=3.12 pip uv
"$1/bin/python" -m pip install -q --no-compile astrbot==4.27.4
