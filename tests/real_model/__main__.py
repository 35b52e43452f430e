"""Scores a real model on quality prompts and extractor plans. Its answers go to logs/real_model.jsonl.

With no arguments, the model is the one that the DUCKBQ_MODEL variables describe.
"""

import argparse
import json
import os
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import gateway
from gateway.model import ModelError, resolve_model
from tests.real_model import extractions, prompts
from tests.real_model.scoring import REFUSED, RIGHT, WRONG, Recorded, score_extraction, score_prompt
from tests.real_model.server import serving

LOGS = Path("logs")


def cases(gw):
    for group, pieces in {"prompts": prompts.PROMPTS, "held-out prompts": prompts.HELD_OUT}.items():
        yield from ((group, text, partial(score_prompt, gw, text, piece)) for text, piece in pieces.items())
    for group, tasks in {"extractors": extractions.TASKS, "held-out extractors": extractions.HELD_OUT}.items():
        yield from ((group, name, partial(score_extraction, task)) for name, task in tasks.items())


def run(model, only):
    counts = {}
    with gateway.connect(prompts.market()) as gw, (LOGS / "real_model.jsonl").open("w", buffering=1) as log:
        for group, name, score in cases(gw):
            if not only or group in only or name in only:
                recorded = Recorded(model)
                verdict, reason = score(recorded)
                counts.setdefault(group, Counter())[verdict] += 1
                print(f"{verdict:18} {name}", flush=True)
                entry = {"case": name, "verdict": verdict, "reason": reason, "answers": recorded.answers}
                log.write(json.dumps(entry) + "\n")
    for group, count in counts.items():
        print(f"{group}: {', '.join(f'{count[verdict]} {verdict}' for verdict in (RIGHT, REFUSED, WRONG))}")
    return sum(counts.values(), Counter())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", nargs=2, metavar=("LLAMA_SERVER", "GGUF"), help="start this server for the run")
    parser.add_argument("--only", nargs="+", help="groups or cases, as they are printed")
    options = parser.parse_args()
    LOGS.mkdir(exist_ok=True)
    if options.serve:
        source = serving(options.serve[0], Path(options.serve[1]), LOGS / "llama-server.log")
    else:
        try:  # a server of one model takes any name
            name = os.environ.get("DUCKBQ_MODEL") or (os.environ.get("DUCKBQ_MODEL_URL") and "default")
            source = nullcontext(resolve_model(name))
        except ModelError as error:
            raise SystemExit(str(error)) from error
    with source as model:
        if not run(model, options.only)[RIGHT]:
            raise SystemExit("No plan was right.")


if __name__ == "__main__":
    main()
