# The JavaScript package and the web app. They need Node, micromamba and the network, which no other target does.

WEB_PYTHON := .web/tools/bin/python
WEB_PIP := $(WEB_PYTHON) -m pip install --quiet --root-user-action ignore --no-deps --no-compile
WEB_PARTS := node_modules/.installed .web/numpy .web/pillow .web/reportlab
# Two libraries' sources come from here. On Debian 12, it is the mirror that apt uses.
DEBIAN_MIRROR ?= $(firstword $(shell apt-get indextargets --format '$$(REPO_URI)' 'Codename: bookworm' 2>/dev/null))

.PHONY: web test-web lint-web

# MODEL=my.sono takes the place of the embedded model. With KEYS="lab.pub", the app imports only what those keys signed.
web: $(WEB_PARTS)
	PYTHONPATH=sdk:mobile_app $(WEB_PYTHON) -B tools/web/make_packs.py .web/packs $(if $(MODEL),"$(MODEL)") --keys $(KEYS)
	node tools/web/make_site.js
	npx tsc --project sdk/js

# It needs chromium on the PATH, or its path in CHROMIUM.
test-web: web .venv/dev-installed
	SONOEDGE_PYTHON=$(BIN)/python node --test --test-concurrency=1 tests/web/*.test.js

lint-web: node_modules/.installed
	npx biome ci
	npx tsc

node_modules/.installed: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	touch $@

# Python is of Pyodide's version, for its headers and its bytecode. The rest lets it read a bundle.
.web/tools/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.web/tools --channel conda-forge emscripten=4.0.9 python=3.14 pip
	$(WEB_PIP) numpy==2.6.0 pillow==13.1.0
	touch $@

.web/numpy: | .web/tools/installed
	$(WEB_PIP) --target $@ --only-binary :all: --platform pyemscripten_2026_0_wasm32 numpy==2.6.0

.web/reportlab: | .web/tools/installed
	$(WEB_PIP) --target $@ reportlab==5.2.0

.web/pillow: tools/web/make_pillow.py | .web/tools/installed
	$(WEB_PYTHON) $< $@ $(or $(DEBIAN_MIRROR),$(error Set DEBIAN_MIRROR to the address of a Debian mirror))
