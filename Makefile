BUILD := cargo build --release --locked
TEST := cargo test --workspace --locked
PGCURVE := target/release/pgcurve
LAB := cargo run --release --locked --package pgcurve-lab --
STUDIES := $(basename $(notdir $(wildcard scenarios/studies/*.ron)))
ON_RELEASE := PGCURVE_UNDER_TEST=$(CURDIR)/$(PGCURVE)
INITDB := $(or $(PG_BIN),$(wildcard /usr/lib/postgresql/*/bin/initdb),$(shell command -v initdb))
PGBOUNCER := $(or $(wildcard /usr/sbin/pgbouncer),$(shell command -v pgbouncer))
VALGRIND := $(shell command -v valgrind)
TOOLS := target/python
PYTHON := $(TOOLS)/bin/python -B
# The commits that the benchmark compares with.
FIRST := 109d5b5
SECOND := 56d3bdd
built_at = target/$(1)/target/release/pgcurve
MAPS := $(addprefix reports/,$(filter proposal-%,$(STUDIES)))
REPORTS := $(filter-out $(MAPS),$(addprefix reports/,$(STUDIES)))
# The real builds that the costs are counted on, and that the scenarios in lab/builds run.
RELEASES := $(addprefix target/builds/,9.5.4 9.6.3 10 11 12 13 14 15 16 17 18)
CAPTURED := $(addprefix target/builds/,12 13 14 15 16 17 18)
EDITS := $(patsubst lab/builds/%.ron,reports/%,$(wildcard lab/builds/edit-*.ron))

.PHONY: reference run build builds test test-long count fit pins lint lint-bench bench bench-builds bench-reviews real pace incidents fuzz reports scoreboard check-scoreboard $(REPORTS) $(MAPS) $(EDITS)

run: build
	$(PGCURVE) run 2011-isolation

build:
	$(BUILD)

# Tests that need the published tables, PostgreSQL, PgBouncer, Valgrind or a browser are ignored where those are absent.
test:
	$(TEST)
	$(if $(wildcard ../shared/measurements),$(TEST) --tests -- --ignored --skip long:: --skip in_a_browser --skip on_a_server:: --skip real_builds::)
	$(if $(INITDB),$(TEST) --test tool -- --ignored on_a_server:: $(if $(PGBOUNCER),,--skip through_pgbouncer))
	$(if $(and $(INITDB),$(VALGRIND)),$(TEST) --test tool -- --ignored real_builds::,@echo "Skipped: the tests of real builds need PostgreSQL and Valgrind.")
	$(if $(shell command -v chromium),$(TEST) --tests -- --ignored in_a_browser)

# Every part runs, and any failure fails the whole.
test-long: build $(CAPTURED)
	status=0; \
	$(ON_RELEASE) $(TEST) --no-fail-fast --tests -- --ignored long:: $(if $(and $(INITDB),$(VALGRIND)),,--skip builds_in_depth::) || status=1; \
	for release in $(CAPTURED); do \
	    PG_BIN=$(CURDIR)/$$release/bin $(ON_RELEASE) $(TEST) --test tool -- --ignored on_a_server:: \
	        $(if $(VALGRIND),real_builds::the_balances) $(if $(PGBOUNCER),,--skip through_pgbouncer) || status=1; \
	done; \
	exit $$status

# After a change to the model's steps, and before `fit`.
count: $(RELEASES)
	$(LAB) count --out target/count

# After a change to the model, and before `pins` and `reports`. SHARD=I/N shares it among machines.
# STUDY=NAMES keeps the shared costs, and finds only the values that these studies have to themselves.
fit:
	$(LAB) fit --out target/fit $(if $(SHARD),--shard $(SHARD)) $(if $(STUDY),--study $(STUDY))
	cp target/fit/fitted.ron scenarios/fitted.ron

# After a deliberate change to the model. It shows what has changed by failing once.
pins: build
	$(ON_RELEASE) WRITE_FINGERPRINTS_TO=$(CURDIR)/target/fingerprints.txt $(TEST) --test tool fingerprints || \
	    cp target/fingerprints.txt tests/fingerprints.txt

# After a change to an option, a setting or a fitted cost.
reference: build
	scripts/reference.sh $(PGCURVE) > docs/reference.md

lint:
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/readers.rs
	cargo clippy --workspace --all-targets --locked -- -D warnings
	$(if $(VALGRIND),$(CC) -Wall -Werror -fsyntax-only -DVGA_amd64 -DVGO_linux -DVGP_amd64_linux -isystem /usr/include/valgrind \
	    builds/shim/*.c builds/src/host/*.c)

# What only `make bench` builds and runs.
lint-bench: $(TOOLS)
	cargo fmt --manifest-path bench/lock/Cargo.toml --check
	cargo clippy --manifest-path bench/lock/Cargo.toml --target-dir target --locked -- -D warnings
	$(CXX) -Wall -Wextra -Wpedantic -Werror -fsyntax-only bench/lock/in_systemc.cpp
	cd bench && ../$(TOOLS)/bin/ruff check --no-cache && ../$(TOOLS)/bin/ruff format --no-cache --check
	cd bench && ../$(TOOLS)/bin/mypy --cache-dir ../target/mypy .

$(TOOLS): bench/requirements.txt
	python3 -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

# Every part runs, and any miss fails the whole.
bench: build $(TOOLS) $(call built_at,$(FIRST)) $(call built_at,$(SECOND))
	$(BUILD) --manifest-path bench/lock/Cargo.toml --target-dir target/bench
	$(CXX) -O2 bench/lock/in_systemc.cpp -lsystemc -o target/bench/in_systemc
	@status=0; \
	$(PYTHON) bench/released.py $(call built_at,$(FIRST)) || status=1; \
	$(PYTHON) bench/questions.py $(call built_at,$(SECOND)) || status=1; \
	$(PYTHON) bench/building.py $(FIRST) || status=1; \
	$(PYTHON) bench/engine.py || status=1; \
	scripts/with_cluster.sh $(PYTHON) bench/server.py || status=1; \
	scripts/with_cluster.sh $(PYTHON) bench/builds.py || status=1; \
	$(PYTHON) bench/growth.py || status=1; \
	$(PYTHON) bench/length.py || status=1; \
	$(PYTHON) bench/own_server.py || status=1; \
	exit $$status

# It reads the maps of the gallery, and takes hours.
bench-reviews: build target/builds/64-lock-partitions
	python3 -B bench/reviews.py $(notdir $(MAPS) $(EDITS))

bench-builds: build
	scripts/with_cluster.sh python3 -B bench/builds.py

$(call built_at,%):
	mkdir -p target/$*
	git archive --output target/$*.tar $*
	tar -xf target/$*.tar -C target/$*
	cd target/$* && $(BUILD) --target-dir target

fuzz:
	mkdir -p target/corpus
	cargo fuzz run --sanitizer none --target-dir target/fuzz readers target/corpus tests/seeds \
	    scenarios/machines scenarios/workloads scenarios/studies tests/shop -- -max_total_time=$(or $(DURATION),300) -max_len=3000 -timeout=10

# What `instruction_ns` in sim/src/machine/costs.rs comes from.
pace: build
	scripts/with_cluster.sh python3 -B bench/pace.py

incidents: build
	scripts/with_cluster.sh python3 -B bench/incidents.py

# The capacity of six loads from a capture, many connections that take turns, and pgbench's curves from one and two clients.
real: build
	@status=0; \
	SERVER_OPTIONS="-c shared_preload_libraries=pg_stat_statements" \
	    scripts/with_cluster.sh python3 -B bench/capacity.py || status=1; \
	SERVER_OPTIONS="-c max_connections=300 -c synchronous_commit=off" \
	    scripts/with_cluster.sh python3 -B bench/turns.py || status=1; \
	scripts/with_cluster.sh scripts/real.sh $(PGCURVE) target/real && python3 -B bench/curves.py target/real || status=1; \
	exit $$status

# It needs micromamba for the releases, and Debian for the source that is edited.
builds: $(RELEASES) target/builds/64-lock-partitions

$(RELEASES): target/builds/%:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge postgresql=$* tzdata

target/builds/64-lock-partitions: $(wildcard lab/builds/edits/*)
	scripts/edited_builds.sh target/builds

$(EDITS): reports/%: build target/builds/64-lock-partitions
	mkdir -p $@ target/$@
	$(PGCURVE) run lab/builds/$*.ron --out target/$@ > target/$@/summary.txt
	cd target/$@ && cp summary.txt scaling.svg $(CURDIR)/$@

# Each takes hours.
$(addsuffix /map.txt,$(EDITS)): reports/edit-%/map.txt: build target/builds/64-lock-partitions
	$(PGCURVE) map --build master=target/builds/master,$*=target/builds/$* --out target/reports/map-$*
	cd target/reports/map-$* && cp map.txt map.csv map.svg $(CURDIR)/$(@D)

# The gallery takes a validated study from the scoreboard's own run of it.
reports: scoreboard
	$(MAKE) build $$(for study in $(STUDIES); do [ -d target/scoreboard/$$study ] || echo reports/$$study; done)

# Misses are published with the rest. `check-scoreboard` is what fails.
scoreboard: $(RELEASES)
	rm -f target/real-server.json
	-$(MAKE) --keep-going real incidents bench-builds
	$(LAB) scoreboard --out target/scoreboard
	cd target/scoreboard && cp validation.md validation.svg validation.csv $(CURDIR)/docs
	cd target/scoreboard && for study in */; do \
	    mkdir -p $(CURDIR)/reports/$$study && \
	    cp $$study/summary.txt $$study/scaling.svg $(CURDIR)/reports/$$study || exit; \
	done

check-scoreboard:
	cargo run --locked --package pgcurve-lab -- scoreboard --check --out target/scoreboard

$(REPORTS): reports/%: build
	mkdir -p $@ target/$@
	$(PGCURVE) run $* --out target/$@ > target/$@/summary.txt
	cd target/$@ && cp summary.txt results.csv locks.csv *.svg $(CURDIR)/$@

$(MAPS): reports/%: build
	mkdir -p $@
	$(PGCURVE) map $* --out target/$@
	cd target/$@ && cp map.txt map.csv map.svg $(CURDIR)/$@
