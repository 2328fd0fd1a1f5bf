PGCURVE := cargo run --release --locked --quiet --
STUDIES := $(basename $(notdir $(wildcard scenarios/studies/*.ron)))
REPORTS := $(addprefix reports/,$(STUDIES))

.PHONY: run test lint reports $(REPORTS)

run:
	cargo run --release --locked -- run 2011-isolation

# The release build adds the long studies, and shows that it gives the same bytes as the debug one.
test:
	cargo test --workspace --locked
	cargo test --release --locked --test tool -- studies determinism

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

reports: $(REPORTS)

$(REPORTS): reports/%:
	mkdir -p $@ target/$@
	$(PGCURVE) run $* --out target/$@ > target/$@/summary.txt
	cd target/$@ && cp summary.txt results.csv locks.csv scaling.svg $(CURDIR)/$@
