# The linters of the workflow, the Compose file and the Dockerfile. Its programs are in $1/bin.
micromamba create -q -y -p "$1" -c conda-forge actionlint docker-compose
npm install --global --prefix "$1" --no-audit --no-fund dockerfile-utils@0.16.3
