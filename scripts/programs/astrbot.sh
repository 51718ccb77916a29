# AstrBot from PyPI, on Python 3.12, the oldest that it and so the plugin and the wheel run on.
# Its programs are in $1/bin.
micromamba create -q -y -p "$1" -c conda-forge python=3.12 pip uv
"$1/bin/python" -m pip install -q --no-compile astrbot==4.29.3
