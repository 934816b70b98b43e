"""A short run of what `python -m tests.fuzz` does at length."""

from random import Random

import pytest

from tests.fuzz.campaign import Campaign


def test_damaged_text_is_refused_with_its_place_or_compiles(tmp_path):
    campaign = Campaign(tmp_path, c_share=0.05, variety=12)
    campaign.run(range(800))
    assert not campaign.faults, f"{campaign.report()}\nThe texts are in {tmp_path}."
    assert campaign.tally["emit: done"] > 50 and campaign.tally["run on c: done"]


MAP = """%y = "stablehlo.map"(%x) ({
    ^bb0(%each: tensor<i32>):
      %size = graph.size {value = 3}
      stablehlo.return %size : tensor<i32>
    }) : (tensor<2xi32>) -> tensor<2xi32>"""


@pytest.mark.parametrize(
    ("type_", "line"),
    [
        ("tensor<*xf32>", "%y = graph.random_bits %x {shape = [2]}"),
        ("tensor<4294967296xf32>", "%y = graph.argsort %x"),
        ("tensor<2xi32>", MAP),
        ("f32", '%y = "loop.data"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> memref<?xi32>'),
        ("f32", f'%y = "f{"9" * 5000}.op"() : () -> f32'),
    ],
    ids=[
        "unranked key",
        "wide positions",
        "map of a size",
        "constant of an open size",
        "long name",
    ],
)
def test_rare_damage(type_, line, tmp_path):
    campaign = Campaign(tmp_path, c_share=0)
    campaign.try_text(f"func.func @main(%x: {type_}) {{\n{line}\nreturn %y\n}}", Random(0))
    assert not campaign.faults, campaign.report()
