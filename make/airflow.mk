# Airflow pins hundreds of packages, so its tests get an environment of their own.
AIRFLOW_ENV := .venvs/airflow

$(AIRFLOW_ENV)/.installed: pyproject.toml | setup
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(AIRFLOW_ENV)
	$(UV) pip install --quiet --python $(AIRFLOW_ENV) -r pyproject.toml --extra airflow --extra model --extra bigquery pytest "moto[server]"
	touch $@

.PHONY: test-airflow
test-airflow: $(AIRFLOW_ENV)/.installed ## Run the quality operator in DAGs under real Airflow
	$(AIRFLOW_ENV)/bin/python -m pytest -m airflow tests/gateway/checks/quality/test_airflow.py
