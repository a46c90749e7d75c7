TOOLS = $(shell test/install-tools folder)
PYTHON_FILES = $(shell find . -name '*.py' -not -path './.*')
export AWS_EC2_METADATA_DISABLED = true

.PHONY: build test lint cross bench simulate mutate soak drift mirror

build:
	CGO_ENABLED=0 go build -trimpath -o bin/loader ./cmd/loader

# These compile as `build` does, so they share its compiled packages, in whatever folder the checkout is.
test lint bench: export CGO_ENABLED = 0
test lint bench: export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# For example: make test RACE=1 TESTFLAGS='-run Upsert'
# Two groups of packages run side by side, so that one works while the other waits.
test:
	test/install-tools
	go run ./test/host $(MAKE) --no-print-directory --keep-going --jobs 2 test-program test-concurrent test-sequential

.PHONY: test-program test-concurrent test-sequential
GO_TEST = MAKEFLAGS= go test -timeout 30m
# The slowest come first, or one of them would run alone at the end.
PROGRAM = ./test/crash ./test/trino ./test/e2e ./test/service ./test/mirror ./test/drift ./test/compat ./test/...
SLOW = ./commit/iceberg ./internal/source/postgres ./commit/postgres ./cmd/loader ./internal/server ./staging ./internal/load
# These do their work on one goroutine, or in another process. A package that is not listed gets the race detector.
SEQUENTIAL = ./commit/iceberg/metadata ./tools/... ./internal/fault ./internal/sys/shell ./internal/sys/units ./internal/sys/versioned \
	./internal/data/convert ./internal/data/jsonscan ./internal/data/partition ./internal/data/rows ./internal/data/scalar ./internal/data/schema \
	./internal/format/csv ./internal/format/pgcopy ./internal/format/parquet/encode/zframe \
	./internal/testkit/pyiceberg ./internal/testkit/randomrows
CONCURRENT = $(filter-out $(shell go list -e $(PROGRAM) $(SEQUENTIAL)),$(shell go list -e $(SLOW) ./...))
# SQLite is C turned into Go. The detector cannot see its memory, and would only make it many times slower.
# Its driver keeps the detector, or the linker could take the driver's copy of sync.Map, whose locking it would not see.
# The detector would also wait a second whenever a process ends.
RACE_TEST = CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race -gcflags='modernc.org/...=-race=false' \
	-gcflags=modernc.org/sqlite= -gcflags=modernc.org/sqlite/vtab=

# The work of these is done by other processes.
test-program:
	$(GO_TEST) $(TESTFLAGS) $(PROGRAM)

test-concurrent:
	@$(if $(RACE),$(RACE_TEST),$(GO_TEST)) $(TESTFLAGS) $(CONCURRENT)

# They keep the check of unsafe pointers that comes with the race detector.
test-sequential:
	$(GO_TEST) $(if $(RACE),-gcflags=-d=checkptr) $(TESTFLAGS) $(SEQUENTIAL)

# The linter's cache holds absolute paths, so checkouts must not share one.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/lint
lint:
	test/install-tools lint python
	go vet ./...
	"$(TOOLS)/lint/bin/golangci-lint" run --allow-serial-runners ./...
	"$(TOOLS)/python/bin/ruff" check --no-cache --line-length 130 --extend-select B,I,UP $(PYTHON_FILES)
	"$(TOOLS)/python/bin/mypy" --cache-dir "$(TOOLS)/mypy" --disallow-untyped-defs --ignore-missing-imports \
		--follow-imports skip --scripts-are-modules --explicit-package-bases $(PYTHON_FILES)

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -trimpath -ldflags='-s -w' -o /dev/null ./cmd/loader
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -trimpath -ldflags='-s -w' -o /dev/null ./cmd/loader

# For example: make release VERSION=v1.0.0 PLATFORMS='linux/amd64 darwin/arm64'
.PHONY: release
release: VERSION = $(shell git describe --tags --always --dirty)
release: SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct)
release: PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
release: DIST = dist
release:
	go run ./tools/release -version '$(VERSION)' -time '$(SOURCE_DATE_EPOCH)' -out '$(DIST)' $(PLATFORMS)

# Rewrites the lists of what is promised across releases.
.PHONY: compat fixture
compat:
	LAKELOAD_TEST_REWRITE=promised go test -count=1 -run TestPromised ./test/compat ./cmd/loader

# For example: make fixture NAME=v3
# A fixture that exists is kept, unless OVERWRITE=1. Never overwrite one that a release has written.
fixture:
	test/install-tools postgres seaweedfs
	CI=true go test -count=1 ./test/compat -run TestFixtures -write='$(or $(NAME),$(error give a NAME))' $(if $(OVERWRITE),-overwrite)

# The whole crash matrix, of which make test runs a part. For example: make crash SEED=7
.PHONY: crash
crash: SEED = 1
crash:
	test/install-tools postgres python seaweedfs trino
	CI=true go test -count=1 -timeout 2h ./test/crash -full -seed $(SEED)

# Runs each Fuzz function in turn. For example: make fuzz FUZZTIME=5m FUZZ='CSV|JSON'
.PHONY: fuzz
fuzz: FUZZTIME = 30s
fuzz:
	test/install-tools python
	@failed=; \
	for found in $$(grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's/:func /:/' | grep -E ':.*($(or $(FUZZ),Fuzz))' | sort); do \
		echo "$$found"; \
		go test -run '^$$' -fuzz "^$${found#*:}\$$" -fuzztime '$(FUZZTIME)' "$$(dirname "$${found%:*}")" || failed="$$failed $$found"; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

# The long forms of four proofs; see docs/guarantees.md. For example: make simulate SCHEDULES=1000000 SEED=100001
simulate:
	go test -count=1 -timeout 0 -v ./commit/simulation -schedules $(or $(SCHEDULES),100000) -seed $(or $(SEED),1)

mutate:
	go test -count=1 -timeout 1h -v ./test/mutation -run IsCaught -mutate

soak:
	test/install-tools postgres python
	CI=true go test -count=1 -timeout 0 -v ./test/soak -duration $(or $(DURATION),10m) -seed $(or $(SEED),0)

drift:
	test/install-tools postgres python
	CI=true go test -count=1 -timeout 0 ./test/drift -seeds $(or $(SEEDS),500) -seed $(or $(SEED),1)

mirror:
	test/install-tools postgres postgres18 python
	CI=true go test -count=1 -timeout 0 ./test/mirror -seeds $(or $(SEEDS),20) -seed $(or $(SEED),1) -runs 25 -rows 5000000

# For example: make bench BENCHFLAGS='-jobs csv,parquet -shapes orders,wide -rows 1000000 -runs 3'
bench: build
	test/install-tools postgres python seaweedfs trino
	go run ./test/benchmark $(BENCHFLAGS)
