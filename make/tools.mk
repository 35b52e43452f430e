# JupySQL, marimo and Ibis bring pins of their own, so their tests get an environment of their own.
TOOLS_ENV := .venvs/tools

$(TOOLS_ENV)/.installed: pyproject.toml | setup
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(TOOLS_ENV)
	$(UV) pip install --quiet --python $(TOOLS_ENV) --editable '.[notebook,reference,sqlalchemy]' \
		'jupysql>=0.11,<0.12' 'marimo>=0.26,<0.27' 'ibis-framework[duckdb]>=12,<13' pandas polars pytest
	touch $@

.PHONY: test-tools
test-tools: $(TOOLS_ENV)/.installed ## Run sessions under real JupySQL, marimo and Ibis
	$(TOOLS_ENV)/bin/python -m pytest --noconftest -m tools tests/gateway/test_tools.py
