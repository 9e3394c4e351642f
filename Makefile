PYTHON ?= python3
BIN := .venv/bin
# The tested ONNX Runtime has no build for Intel Macs, so there pip chooses.
ifneq ($(shell uname -sm),Darwin x86_64)
CONSTRAINTS ?= constraints.txt
endif
INSTALL := $(BIN)/pip install --quiet $(addprefix --constraint ,$(CONSTRAINTS)) --editable

.PHONY: demo test test-floor test-newest test-processors lint constraints

demo: .venv/sdk-installed
	$(BIN)/sonoedge demo

# Two workers with a thread each are quicker than one with two.
test: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The SDK's core on the oldest numpy and Pillow that a phone has, without asserts or docstrings.
test-floor: .venv-floor/installed
	.venv-floor/bin/python -OO -m pytest -q tests/sdk tests/app/test_exams.py tests/app/test_folder.py \
		-k "not test_a_kill_inside" -W "ignore:assertions not in test modules"

# The SDK as `pip install` gives it today: a new environment, the newest releases, and no torch.
test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/pip install --quiet ".[video,dicom,tflite,calibrate,sign]" pytest hypothesis jsonschema onnx pyigtl
	OMP_NUM_THREADS=1 .venv-newest/bin/pytest -q tests/sdk tests/inputs tests/integration \
		--ignore tests/inputs/test_same_tensor.py

# The SDK under qemu, as an ARM Cortex-A72 and as x86 without VNNI. It needs Debian 12.
test-processors: .emulators/unpacked
	$(BIN)/pytest tests/processors/compare.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Records what .venv holds. PyTorch chooses its own GPU libraries, which differ between platforms.
constraints:
	head -1 constraints.txt > constraints.new
	$(BIN)/pip list --format=freeze | grep -viE '^(nvidia-|cuda-|triton=|pip=|sonoedge=)' >> constraints.new
	mv constraints.new constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/sdk-installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev-installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@

.venv-floor/installed: pyproject.toml
	$(PYTHON) -m venv .venv-floor
	.venv-floor/bin/pip install --quiet --editable ".[tflite]" pytest numpy==1.24.4 Pillow==8.2.0
	touch $@

.emulators/unpacked: tools/make_emulators.py .venv/dev-installed
	rm -rf .emulators
	$(BIN)/python tools/make_emulators.py .emulators
	touch $@

include tools/web/web.mk sdk/kotlin/kotlin.mk
