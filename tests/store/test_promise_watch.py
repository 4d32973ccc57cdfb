from concurrent.futures import ThreadPoolExecutor

import numpy as np

from llmconf import Store
from llmconf.store._promise import routing_changes
from tests.synthetic.samples import label, scored


def test_answers_from_several_writers_tighten_the_routing_once(location):
    rng = np.random.default_rng(0)
    with Store(location) as store:
        label(store, rng, 30, shares=(0, 0, 1))
        store.fit()
        assert store.set_threshold("Form", max_error=0.2, audit_rate=0.8).qualifies
        waiting = [scored(store, rng, shares=(0, 0, 1), right={3: 0, 4: 0, 5: 0}) for _ in range(20)]

        def answer(share):
            with Store(location) as own:
                for result, truth in waiting[share::4]:
                    own.record_outcome(result.id, truth=truth)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(answer, range(4)))
        changes = routing_changes(store._database.connections, "Form")
        assert [change.cause for change in changes] == ["policy", "tightened"]
        assert {entry.decision for entry in scored(store, rng)[0].fields.values()} == {"review"}
