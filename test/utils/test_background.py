import itertools
import threading

import pytest

from marine_seg_ros.utils.background import consume_in_background, iter_in_background


def test_iter_in_background_is_bounded_and_closes_in_its_own_thread():
    produced, threads = [], set()

    def produce_items():
        try:
            for item in itertools.count():
                produced.append(item)
                threads.add(threading.get_ident())
                yield item
        finally:
            threads.add(threading.get_ident())
            produced.append("closed")

    items = iter_in_background(produce_items(), 3)
    assert list(itertools.islice(items, 5)) == [0, 1, 2, 3, 4]
    items.close()
    assert len(produced) <= 5 + 3 + 1 and produced[-1] == "closed"
    assert len(threads) == 1 and threading.get_ident() not in threads


def test_consume_in_background_raises_error_and_skips_later_items():
    consumed = []
    consumers = [lambda item: 1 / (item - 2), consumed.append]
    with pytest.raises(ZeroDivisionError), consume_in_background(consumers, 10) as submit_item:
        for item in range(5):
            submit_item(item)
    assert consumed == [0, 1]
