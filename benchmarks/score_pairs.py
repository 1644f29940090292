"""Times the scoring of an n-best list, leaving out the time to load the model.

The arguments are the model, the n-best list, the engine and the device.
"""

import json
import sys
import time

from paratune.corpus.nbest.files import NBest
from paratune.engines.loading import open_scorer
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from paratune.text.languages import Languages

model, nbest, engine, device = sys.argv[1:]
pairs = [(e.source, c.text) for e in NBest(nbest).entries() for c in e.candidates]
scorer = open_scorer(Model(model), Runtime(engine, "float32", device), Languages("en", "de"), True)
scorer.score(pairs[:2])
started = time.perf_counter()
logprobs = [found.logprob for found in scorer.score(pairs)]
print(json.dumps([time.perf_counter() - started, logprobs]))
