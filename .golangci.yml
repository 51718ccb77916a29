version: "2"
run:
  build-tags: [integration]
  allow-parallel-runners: true
linters:
  enable: [bodyclose, errorlint, misspell, modernize, nilerr, nolintlint, rowserrcheck, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      # A bufio.Writer keeps its first error for Flush.
      exclude-functions: [(*bufio.Writer).Write, (*bufio.Writer).WriteString]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
