BIN := .venv/bin
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: run test lint bench pins

# Options for `meeseeks up` go in ARGS: make run ARGS="--port 9000"
run:
	@scripts/set-up run
	@exec $(BIN)/meeseeks up $(ARGS)

# Many tests mostly wait, so three workers suit even two cores.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

lint:
	@scripts/set-up test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

bench:
	@scripts/set-up bench
	$(BIN)/python -m benchmarks $(ARGS)

# uv.lock names the registry that it was made from, so the pins are kept in constraints.txt instead.
pins:
	uv export --quiet --all-groups --all-extras --no-hashes --no-emit-project --no-annotate --no-header \
		--output-file constraints.txt
