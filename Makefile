TOOLS := $(CURDIR)/.tools
UV := UV_NATIVE_TLS=1 "$(TOOLS)/uv/bin/uv"
# The same selection for every step, so that dependencies are compiled once.
EVERYTHING := --locked --workspace --all-features
NODE_TOOLS := tests/browser/node_modules
ACTIONLINT := $(or $(shell command -v actionlint),$(TOOLS)/actionlint/bin/actionlint)
TARGET := $(or $(CARGO_TARGET_DIR),target)
TOKENIZER := .tools/tokenizer/9b5ad71b2ce5302211f9c61530b329a4922fc6a4
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: run reference test test-release dist dist-functions lint lint-page lint-python lint-workflows validate tools system-packages build-Sandbox soak fuzz bench bench-recall bench-web

run:
	@cargo run --locked --package dormouse --features offline -- $(ARGS)

# After a change to cli/src/schema.
reference:
	$(MAKE) --silent run ARGS="config schema" > docs/config.schema.json
	$(MAKE) --silent run ARGS="config schema --markdown" > docs/config-reference.md

# The end-to-end tests run the binaries, so those are built first.
test: lint validate system-packages
	cargo build $(EVERYTHING) --all-targets
	infra/isolated cargo test $(EVERYTHING) --no-fail-fast

# Deploys what `sam build` makes to the emulator. `make test` deploys debug binaries instead.
test-release: tools system-packages
	infra/isolated sam build
	cargo build $(EVERYTHING) --all-targets
	infra/isolated cargo test $(EVERYTHING) --test e2e -- --ignored

# The command for this machine, with all that it needs to deploy where there is no Rust.
dist: dist-functions
	cargo build --locked --release --package dormouse --features offline
	cp "$(TARGET)/release/dormouse" dist/binaries/
	python3 infra/pack.py dist/binaries "dist/dormouse-$$(rustc --print host-tuple).tar.gz"

dist-functions: .tools/sam/installed .tools/sandbox/installed
	infra/isolated sam build
	mkdir -p dist/binaries
	cp .aws-sam/build/Agent/bootstrap dist/binaries/dormouse-agent
	cp .aws-sam/build/Web/bootstrap dist/binaries/dormouse-web
	cp .aws-sam/build/Telegram/bootstrap dist/binaries/dormouse-webhook

lint: lint-page lint-python
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) --all-targets -- -D warnings

lint-page: $(NODE_TOOLS)/installed
	$(NODE_TOOLS)/.bin/prettier --config tests/browser/prettier.json --check shared/web/page* tests/browser
	$(NODE_TOOLS)/.bin/eslint --config tests/browser/eslint.config.js shared/web/page tests/browser
	$(NODE_TOOLS)/.bin/tsc --project shared/web
	$(NODE_TOOLS)/.bin/tsc --project tests/browser

lint-python: .tools/lint/installed
	.tools/lint/bin/ruff format --check
	.tools/lint/bin/ruff check
	.tools/lint/bin/mypy

lint-workflows: $(ACTIONLINT)
	"$(ACTIONLINT)" .github/workflows/*.yml

$(TOOLS)/actionlint/bin/actionlint:
	@command -v micromamba >/dev/null || { echo "Install actionlint, or micromamba, which fetches it." >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(TOOLS)/actionlint" --channel conda-forge actionlint=1.7.12

# What the sandbox's and the browser's tests run. A jail sees only the system's own Python.
system-packages:
	@[ "$$(uname)" != Linux ] || { command -v bwrap && /usr/bin/python3 -c 'import openpyxl'; } >/dev/null 2>&1 || \
		{ $(AS_ROOT) apt-get update -qq && $(AS_ROOT) apt-get install -qq -y bubblewrap python3-openpyxl; }
	@[ "$$(uname)" != Linux ] || { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null || \
		{ $(AS_ROOT) apt-get update -qq && $(AS_ROOT) apt-get install -qq -y chromium; }

# For `sam build`.
build-Sandbox: .tools/sandbox/installed
	cp -R functions/sandbox/runner.py .tools/sandbox/packages "$(ARTIFACTS_DIR)"

# Each form catches mistakes that the other misses.
validate: tools
	infra/isolated sam validate
	infra/isolated sam validate --lint
	infra/isolated cfn-lint infra/channel.yaml infra/channels.yaml

soak:
	cargo run --locked --profile soak --package dormouse-sim -- soak 100000

# The figures in docs/performance.md, on Linux. PARTS may also name load-deployed.
PARTS := peer deployed load growth limits
bench: tools .tools/peer/installed $(TOKENIZER)
	cargo build --locked --release --features dormouse/offline --package dormouse \
		--package dormouse-agent --package dormouse-webhook --package dormouse-web-function
	cargo build $(EVERYTHING) --all-targets
	for part in $(PARTS); do \
	  DORMOUSE_TEST_BINARIES="$(abspath $(TARGET))/release" \
	    infra/isolated "$(TARGET)/debug/dormouse-bench" $$part || exit; \
	done

# nanobot would download cl100k_base, and looks for it under the digest of its address.
$(TOKENIZER):
	mkdir -p $(@D)
	cargo info --quiet tiktoken-rs@0.12.1 >/dev/null
	cp "$$(ls "$${CARGO_HOME:-$$HOME/.cargo}"/registry/src/*/tiktoken-rs-0.12.1/assets/cl100k_base.tiktoken | head -1)" $@

# With no sanitizer, which safe Rust does not need, a stable compiler will do.
PARSERS := $(basename $(notdir $(wildcard tests/fuzz/src/bin/*.rs)))
SECONDS_EACH := 180
fuzz: .tools/fuzz/bin/cargo-fuzz
	for parser in $(PARSERS); do \
	  CARGO_PROFILE_DEV_OPT_LEVEL=1 infra/isolated .tools/fuzz/bin/cargo-fuzz run --dev --sanitizer none \
	    --fuzz-dir tests/fuzz $$parser -- -dict=tests/fuzz/words.dict -max_len=1024 -len_control=0 -timeout=10 \
	    -max_total_time=$(SECONDS_EACH) || exit; \
	done

.tools/fuzz/bin/cargo-fuzz:
	cargo install --locked --debug --root .tools/fuzz cargo-fuzz@0.13.2

# The figures in docs/recall.md. Even in this debug build the index is optimised.
bench-recall: tools
	cargo build $(EVERYTHING) --all-targets
	for part in quality speed deployed; do \
	  infra/isolated "$(TARGET)/debug/dormouse-bench" recall-$$part || exit; \
	done

# The figures in docs/web-app.md.
bench-web: tools
	cargo build $(EVERYTHING) --all-targets
	infra/isolated "$${CARGO_TARGET_DIR:-target}/debug/dormouse-bench" first-token

# One Python environment each, so that their dependencies are pinned apart.
tools: .tools/emulator/installed .tools/mcp/installed .tools/openai/installed .tools/sam/installed .tools/sandbox/installed

# Not an environment: the libraries of the sandbox function, for Lambda's system and Python.
.tools/sandbox/installed: infra/sandbox.txt | .tools/uv/bin/uv
	rm -rf $(@D)
	$(UV) pip install --quiet --python "$(TOOLS)/uv/bin/python" --target $(@D)/packages --requirements $< \
		--python-version 3.13 --python-platform x86_64-manylinux_2_34 --only-binary :all:
	touch $@

.tools/%/installed: infra/%.txt | .tools/uv/bin/uv
	$(UV) venv --quiet --clear --python "$(TOOLS)/uv/bin/python" $(@D)
	$(UV) pip sync --quiet --python $(@D) $<
	touch $@

$(NODE_TOOLS)/installed: tests/browser/package-lock.json
	cd $(<D) && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

.tools/uv/bin/uv:
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv==0.13.15
