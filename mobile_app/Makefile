# The phone builds. docs/phones.md says what they need.
BUILD := $(CURDIR)/build
IOS_RECIPES := python3 kivy numpy pillow

PYTHON ?= python3
SIGNING := P4A_RELEASE_KEYSTORE P4A_RELEASE_KEYSTORE_PASSWD P4A_RELEASE_KEYALIAS P4A_RELEASE_KEYALIAS_PASSWD

.PHONY: sources libraries key apk ios

# Both toolchains take one folder of sources. With KEYS="lab.pub", the app imports only what those keys signed.
sources:
	rm -rf "$(BUILD)/app"
	mkdir -p "$(BUILD)/app"
	cp -R main.py sonoedge_app ../sdk/sonoedge "$(BUILD)/app"
	find "$(BUILD)/app" -name __pycache__ -prune -exec rm -r {} +
	@for key in $(KEYS); do \
		grep -q "BEGIN PUBLIC KEY" "$$key" && ! grep -q "PRIVATE KEY" "$$key" || { echo "$$key is not a public key. Give a .pub file."; exit 1; }; \
		cat "$$key" >> "$(BUILD)/app/sonoedge_app/assets/trusted-keys.txt"; \
	done

# Pure Python, so one copy serves both phones. Pillow is the phone's own.
libraries: sources
	$(PYTHON) -m pip install --quiet --no-deps --no-compile --constraint ../constraints.txt --target "$(BUILD)/app" reportlab

# A debug APK's records can be read over USB, and an APK with another key cannot update it. So none is ever built.
key:
	@$(foreach name,$(SIGNING),test -n "$$$(name)" || { echo "$(name) is not set: see docs/phones.md."; exit 1; };)
	@test -f "$$P4A_RELEASE_KEYSTORE" || { echo "P4A_RELEASE_KEYSTORE names no file: see docs/phones.md."; exit 1; }

apk: key libraries
	buildozer android release

ios: libraries
	cd "$(BUILD)" && toolchain build $(IOS_RECIPES)
	cd "$(BUILD)" && rm -rf sonoedge-ios && toolchain create sonoedge "$(BUILD)/app"
	cd "$(BUILD)" && toolchain icon sonoedge-ios "$(CURDIR)/icons/icon.png"
	$(PYTHON) ios/prepare.py "$(BUILD)/sonoedge-ios"
