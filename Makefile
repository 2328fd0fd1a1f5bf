BUILD := cargo build --release --locked
PGCURVE := target/release/pgcurve
VALIDATED := $(shell sed -n 's/^- \*\*\([^*]*\)\*\*:.*/\1/p' docs/validation.md)
STUDIES := $(filter-out $(VALIDATED),$(basename $(notdir $(wildcard scenarios/studies/*.ron))))
REPORTS := $(addprefix reports/,$(STUDIES))

.PHONY: run build test test-long lint real reports validation $(REPORTS)

run: build
	$(PGCURVE) run 2011-isolation

build:
	$(BUILD)

# The release build adds the studies, and shows that it gives the same bytes as the debug one.
test:
	cargo test --workspace --locked
	cargo test --release --locked --test tool -- studies determinism --skip long::

test-long:
	cargo test --release --locked --test tool -- long::

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

real: build
	scripts/real.sh $(PGCURVE) target/real

reports: validation $(REPORTS)

validation: build
	$(PGCURVE) validate --out target/reports
	cd target/reports && cp validation.md validation.svg validation.csv $(CURDIR)/docs
	for study in $(VALIDATED); do \
	    mkdir -p reports/$$study && \
	    cp target/reports/$$study/summary.txt target/reports/$$study/scaling.svg reports/$$study || exit; \
	done

$(REPORTS): reports/%: build
	mkdir -p $@ target/$@
	$(PGCURVE) run $* --out target/$@ > target/$@/summary.txt
	cd target/$@ && cp summary.txt results.csv locks.csv scaling.svg $(CURDIR)/$@
