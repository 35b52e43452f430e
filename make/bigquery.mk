.PHONY: test-live
test-live: setup ## Run the parity fixtures on real BigQuery: make test-live DATASET=project/dataset
	@test -n "$(DATASET)" || { echo "Name a dataset for expiring tables: make test-live DATASET=project/dataset"; exit 2; }
	DUCKBQ_LIVE_DATASET='$(DATASET)' $(PYTHON) -m pytest -m live tests/gateway/engines/bigquery/test_live.py
