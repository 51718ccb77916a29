# golangci-lint, in $1/bin.
micromamba create -y -q -p "$1" -c conda-forge golangci-lint=2.12.2
