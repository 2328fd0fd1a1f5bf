PGCURVE := cargo run --release --locked --quiet --
STUDIES := $(basename $(notdir $(wildcard scenarios/studies/*.ron)))
REPORTS := $(addprefix reports/,$(STUDIES))

.PHONY: run test lint reports $(REPORTS)

run:
	cargo run --release --locked -- run 2011-isolation

test:
	cargo test --workspace --locked

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

reports: $(REPORTS)

$(REPORTS): reports/%:
	mkdir -p $@ target/$@
	$(PGCURVE) run $* --out target/$@ > target/$@/summary.txt
	cd target/$@ && cp summary.txt results.csv scaling.svg $(CURDIR)/$@
