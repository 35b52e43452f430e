.PHONY: stress
stress: setup ## Threads, a long session, large inputs and an hour's soak, under a memory cap: make stress PARTS=threads
	$(PYTHON) -m tests.stress $(PARTS)
