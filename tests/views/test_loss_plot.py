import re
from xml.etree import ElementTree

import numpy as np
import pytest

from irc.frontend.training.progress import Report
from irc.views.loss_plot import loss_plot


def plot(losses, validation=None, start=0):
    losses = np.array(losses, np.float64)
    report = Report(start + len(losses), 1.0, losses, validation_loss=validation)
    return ElementTree.fromstring(loss_plot([report]))


def points(picture, curve, shape="polyline"):
    text = picture.find(f"*[@class='{curve}']/{{*}}{shape}").get("points")
    return np.array(re.findall(r"(\S+),(\S+)", text), np.float64).reshape(-1, 2)


def words(picture):
    return [text.strip() for text in picture.itertext()]


def test_losses_lie_at_their_ticks():
    picture = plot([4, 3, 1], validation=2.0, start=10)
    ticks = {each.text: each for each in picture.findall("{*}text")}
    expected = [(11, 4), (12, 3), (13, 1), (13, 2)]
    expected = [[float(ticks[f"{x}"].get("x")), float(ticks[f"{y}"].get("y"))] for x, y in expected]
    assert [
        *points(picture, "training").tolist(),
        *points(picture, "validation").tolist(),
    ] == expected


def test_a_million_steps_make_a_small_picture_that_keeps_a_spike():
    losses = 1 / np.arange(1, 1e6 + 1)
    losses[700_000] = 10
    picture = plot(losses)
    assert len(ElementTree.tostring(picture)) < 20_000
    assert {"loss (log scale)", "1,000,000"} <= set(words(picture))
    band = points(picture, "training", "polygon")
    assert band[band[:, 1].argmin(), 0] == pytest.approx(76 + 0.7 * 648, abs=2)


@pytest.mark.parametrize(
    "losses",
    [
        [0.5],
        [0, 0],
        [-3, 2],
        [1, 1e-9, 0],
        [1, 1 + 1e-15],
        [5e-324, 1.7e308],
        [-1e308, 1e308],
        [5e-324],
    ],
)
def test_every_point_is_inside_the_frame(losses):
    line = points(plot(losses), "training")
    assert len(line) == len(losses)
    assert ((line >= [76, 48]) & (line <= [724, 368])).all()


def test_what_is_not_finite_is_named_and_left_out():
    picture = plot([2, 1, np.nan, np.inf], validation=np.nan)
    assert len(points(picture, "training")) == 2
    assert "● training 1, not finite at step 3" in words(picture)
    assert "● validation, not finite at step 4" in words(picture)


def test_no_steps_give_empty_axes():
    assert "step" in words(ElementTree.fromstring(loss_plot([])))
    assert "step" in words(plot([]))
