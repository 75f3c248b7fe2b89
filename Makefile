# Each target first installs what it needs and is missing, and says so. Python environments live under ~/.cache/nilas.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:
.PHONY: demo build test module check-install lint interop fixtures bench bench-jdbc bench-remote bench-distributed bench-merge kills fuzz soak toolchain python spark

export PATH := $(PATH):$(or $(CARGO_HOME),$(HOME)/.cargo)/bin

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nilas
TARGET := $(or $(CARGO_TARGET_DIR),target)
NILAS := $(TARGET)/debug/nilas
WHEELS := $(TARGET)/debug/wheels
MODULE := $(abspath $(TARGET))/debug/python
DEV := $(CACHE)/venv-dev/bin
INTEROP := $(CACHE)/venv-interop/bin

ICEBERG_RUNTIME := iceberg-spark-runtime-4.1_2.13
ICEBERG_VERSION := 1.12.0
JAR := $(CACHE)/jars/$(ICEBERG_RUNTIME)-$(ICEBERG_VERSION).jar
SQLITE_VERSION := 3.50.3.0
SQLITE_JAR := $(CACHE)/jars/sqlite-jdbc-$(SQLITE_VERSION).jar

# Queries a small Iceberg table that has deletes.
demo: build
	"$(NILAS)" -t orders=examples/orders -c "SELECT status, count(*) AS orders, sum(cents) AS cents FROM orders GROUP BY 1 ORDER BY 1"
	"$(NILAS)" -t orders=examples/orders -c "SELECT id, status, cents, _pos, _deleted FROM orders WHERE id <= 6 ORDER BY id, _deleted DESC"
	"$(NILAS)" -t orders=examples/orders -c "EXPLAIN ANALYZE SELECT sum(cents) FROM orders WHERE id > 200 AND status = 'paid'"

build: toolchain
	cargo build --workspace

test: toolchain python
	cargo test --locked --workspace
	@$(MAKE) --no-print-directory module
	NILAS="$(NILAS)" PYTHONPATH="$(MODULE)" "$(DEV)/pytest"

# Builds a debug wheel, tries it in a clean environment, and unpacks it for the tests.
module: toolchain python
	@scripts/venv dev requirements-dev.txt >/dev/null
	rm -rf "$(MODULE)" "$(WHEELS)"
	"$(DEV)/maturin" build --profile dev --auditwheel skip --compression-method stored --out "$(WHEELS)"
	scripts/check-install wheel "$(WHEELS)"/*.whl
	"$(DEV)/pip" install --quiet --disable-pip-version-check --no-index --target "$(MODULE)" "$(WHEELS)"/*.whl

# Installs from this folder and from its last commit, as users would, in the debug profile.
check-install: toolchain python
	CARGO_TARGET_DIR="$(abspath $(TARGET))" scripts/check-install source

lint: toolchain python
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	@scripts/venv dev requirements-dev.txt >/dev/null
	"$(DEV)/ruff" check
	"$(DEV)/ruff" format --check
	"$(DEV)/mypy"

# Has Spark write tables, and checks that nilas gives Spark's answers on them and pyarrow's on the Parquet fixtures.
# Then Spark reads what nilas writes, and the two take turns writing.
interop: build spark
	rm -rf "$(CACHE)/warehouse"
	"$(INTEROP)/python" interop/spark_write.py --jar "$(JAR)" --warehouse "$(CACHE)/warehouse"
	"$(INTEROP)/python" interop/spark_compare.py --nilas "$(NILAS)" "$(CACHE)/warehouse" fixtures/spark examples
	"$(INTEROP)/python" interop/parquet_corpus.py --nilas "$(NILAS)" fixtures/parquet
	"$(INTEROP)/python" interop/spark_turns.py --nilas "$(NILAS)" --jar "$(JAR)" --jar "$(SQLITE_JAR)" \
		--warehouse "$(CACHE)/warehouse/turns"

# Kills a writer 200 times, and checks its table after each.
kills: build python
	@scripts/venv dev requirements-dev.txt >/dev/null
	NILAS="$(NILAS)" NILAS_TEST_KILLS=200 "$(DEV)/pytest" -s tests/tables/test_table_kills.py

# Fuzzes each parser for ten minutes. FUZZ holds arguments for scripts/fuzz: make fuzz FUZZ="60 pages sql"
fuzz: toolchain
	scripts/fuzz $(FUZZ)

# Rewrites fixtures/spark, fixtures/parquet, fixtures/vortex and examples/orders.
fixtures: spark
	"$(INTEROP)/python" interop/spark_write.py --jar "$(JAR)" --fixtures
	"$(INTEROP)/python" interop/parquet_fixtures.py fixtures/parquet
	"$(INTEROP)/python" interop/vortex_fixtures.py fixtures/vortex

# The micro-benchmarks, then the races. RACE holds arguments for bench/race.py: make bench RACE="deletes --only scan"
bench: toolchain python
	cargo build --release --workspace
	cargo bench --workspace --bench deletes --bench hashing --bench snappy
	@bench/setup >/dev/null
	"$(CACHE)/venv-bench/bin/python" bench/race.py --nilas "$(TARGET)/release/nilas" $(RACE)
	events="$(CACHE)/bench-data/seed-1/vortex/events.vortex"; \
		test ! -e "$$events.done" || cargo bench --workspace --bench vortex -- "$$events"

# The dictionary queries through the JDBC driver, against the command line.
bench-jdbc: toolchain python
	cargo build --release --workspace
	@scripts/venv dev requirements-dev.txt >/dev/null
	"$(DEV)/python" bench/jdbc.py --nilas "$(TARGET)/release/nilas"

# 32 clients of the server for five minutes: every answer is checked, and its memory must stay flat.
soak: toolchain python
	cargo build --release --workspace
	@scripts/venv dev requirements-dev.txt >/dev/null
	"$(DEV)/python" bench/soak.py --nilas "$(TARGET)/release/nilas"

# The race against DuckDB on an S3 server with 30 ms added to each request. RACE holds arguments for bench/remote.py.
bench-remote: toolchain python
	cargo build --release --workspace
	@bench/setup >/dev/null
	"$(CACHE)/venv-bench/bin/python" bench/remote.py --nilas "$(TARGET)/release/nilas" $(RACE)

# The bytes that the rollups queries send between workers, and each worker's share of the scan.
bench-distributed: toolchain python
	cargo build --release --workspace
	@scripts/venv dev requirements-dev.txt >/dev/null
	"$(DEV)/python" bench/distributed.py --nilas "$(TARGET)/release/nilas"

# A MERGE and a compaction, against Spark. RACE holds arguments for bench/merge.py.
bench-merge: toolchain spark
	cargo build --release --workspace
	PYTHONPATH=interop "$(INTEROP)/python" bench/merge.py --nilas "$(TARGET)/release/nilas" \
		--jar "$(JAR)" --jar "$(SQLITE_JAR)" $(RACE)

toolchain:
	@scripts/install-missing rust

python:
	@scripts/install-missing python

spark: python
	@scripts/install-missing java
	@scripts/venv interop interop/requirements.txt >/dev/null
	test -f "$(JAR)" || mvn --batch-mode --quiet dependency:copy -DoutputDirectory="$(CACHE)/jars" \
		-Dartifact=org.apache.iceberg:$(ICEBERG_RUNTIME):$(ICEBERG_VERSION)
	test -f "$(SQLITE_JAR)" || mvn --batch-mode --quiet dependency:copy -DoutputDirectory="$(CACHE)/jars" \
		-Dartifact=org.xerial:sqlite-jdbc:$(SQLITE_VERSION)
