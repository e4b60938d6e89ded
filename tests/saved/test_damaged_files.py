"""Whatever the damage, a reader gives a result or one of clnb's errors."""

import pytest
from damage import is_refused


@pytest.mark.parametrize(
    ("reader", "count"), [("ir", 8), ("bitcode", 8), ("spirv", 60), ("archive", 60), ("map", 500)]
)
def test_seeded_damage(reader, count, tmp_path):
    assert sum(is_refused(reader, seed, tmp_path) for seed in range(count)) > 0
