PYTHON ?= python3
SHARED ?= ../shared
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

TEST_PACKAGES := chromium jackd2 libasound2-plugins libportaudio2 mosquitto openssh-server openssl \
	postgresql prometheus pulseaudio pulseaudio-utils python3-venv systemd
# Two-channel and cabin recordings that the shipped model never sees
HELD_OUT := 'soundscapy/*' 'eigenscape/stimulus[78].mp3' blanket/city.ogg blanket/train.ogg \
	'cdda/engine_working_internal*'
RATINGS := $(SHARED)/data/ratings/delta_isd.csv
RATINGS_CREDIT := DeLTA (Mitchell et al., doi:10.5281/zenodo.7158057) and the International Soundscape \
	Database (Mitchell et al., doi:10.5281/zenodo.10672568), both CC BY 4.0

.PHONY: demo test lint model grader papers accuracy benchmark schemas

demo: .venv/has-demo
	$(BIN)/dinwatch demo $(FILE)

test: .venv/has-all
	scripts/system-packages.sh $(TEST_PACKAGES)
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: .venv/has-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

model: .venv/has-all
	$(BIN)/dinwatch dataset $(SHARED)/data/recordings/train --out build/dataset --clips 4500 \
		$(addprefix --hold-out ,$(HELD_OUT))
	$(BIN)/dinwatch train build/dataset --out build/trained --epochs 50 --ratings $(RATINGS) \
		--ratings-credit "$(RATINGS_CREDIT)"
	$(BIN)/dinwatch convert build/trained --out agent/dinwatch/models/default.tflite --name default
	cp build/trained/training.json build/trained/*.keras convert/dinwatch_convert/training/shipped/

grader: .venv/has-all
	$(BIN)/dinwatch quality train $(SHARED)/data/recordings/train --name microphone \
		--out agent/dinwatch/models/microphone.tflite

papers: .venv/has-all
	$(BIN)/python -m benchmarks.papers
	$(BIN)/dinwatch evaluate --ratings $(RATINGS) --feature-study
	$(BIN)/dinwatch evaluate --ratings $(SHARED)/data/ratings/isd_on_site.csv --feature-study

accuracy: .venv/has-all
	$(BIN)/dinwatch evaluate $(SHARED)/data/recordings/evaluate --cache build/exact --plot docs/accuracy.png \
		--ratings $(RATINGS) --sites CamdenTown,EustonTap
	$(BIN)/dinwatch evaluate $(SHARED)/data/recordings/evaluate --cache build/exact --levels-db 30,100
	$(BIN)/dinwatch evaluate $(SHARED)/data/recordings/evaluate --cache build/exact --levels-db 75 --field diffuse
	$(BIN)/dinwatch evaluate $(SHARED)/data/recordings/train --cache build/exact $(addprefix --only ,$(HELD_OUT))
	$(BIN)/python -m benchmarks.hard_sounds $(SHARED)/data/recordings/evaluate build/hard-sounds
	$(BIN)/dinwatch evaluate build/hard-sounds --cache build/exact

benchmark: .venv/has-all
	scripts/system-packages.sh $(TEST_PACKAGES)
	$(BIN)/python -m benchmarks $(ONLY)

schemas: .venv/has-all
	$(BIN)/python scripts/write_schemas.py

$(BIN)/python:
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/system-packages.sh python3-venv
	$(PYTHON) -m venv .venv

.venv/has-demo: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[deploy]'
	touch $@

.venv/has-all: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[convert,deploy,dev]'
	touch $@ .venv/has-demo
