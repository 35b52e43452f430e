.PHONY: test-live
test-live: setup ## Check parity and bills on real BigQuery, and print a report: make test-live DATASET=project/dataset
	@test -n "$(DATASET)" || { echo "Name a dataset for expiring tables: make test-live DATASET=project/dataset"; exit 2; }
	DUCKBQ_LIVE_DATASET='$(DATASET)' DUCKBQ_LIVE_TAGGED='$(TAGGED)' \
		$(PYTHON) -m pytest -m live tests/gateway/engines/bigquery/test_live.py
