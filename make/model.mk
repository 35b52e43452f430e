# Scores a real model: the one that the DUCKBQ_MODEL variables describe, or else MODEL under llama.cpp's server.
MODEL ?= HuggingFaceTB/SmolLM2-1.7B-Instruct
MODEL_ENV := .venvs/model
MODEL_WEIGHTS := build/models/$(MODEL).gguf
CONDA_LLAMA_SERVER := .venvs/llama/bin/llama-server
LLAMA_SERVER := $(or $(shell command -v llama-server),$(CONDA_LLAMA_SERVER))

$(CONDA_LLAMA_SERVER):
	@command -v micromamba > /dev/null && micromamba create --yes --quiet --prefix $(CURDIR)/.venvs/llama \
		--override-channels --channel conda-forge llama.cpp || { \
		echo "There is no llama-server on PATH, and micromamba is missing or could not install llama.cpp."; \
		echo "Install either, or set DUCKBQ_MODEL_URL to a running server and DUCKBQ_MODEL to its model."; exit 2; }

$(MODEL_WEIGHTS): tests/real_model/weights.py | setup
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(MODEL_ENV)
	$(UV) pip install --quiet --python $(MODEL_ENV) 'gguf>=0.19,<0.20' huggingface-hub ml-dtypes safetensors
	$(MODEL_ENV)/bin/python tests/real_model/weights.py $(MODEL) $@

.PHONY: test-model
test-model: setup ## Score a real model on quality prompts and extractor plans
ifeq ($(DUCKBQ_MODEL)$(DUCKBQ_MODEL_URL),)
test-model: $(LLAMA_SERVER) $(MODEL_WEIGHTS)
	$(PYTHON) -m tests.real_model --serve $(LLAMA_SERVER) $(MODEL_WEIGHTS)
else
test-model:
	$(PYTHON) -m tests.real_model
endif
