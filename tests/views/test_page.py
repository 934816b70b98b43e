"""The page of `irc explore`, in a real browser."""

import re
from pathlib import Path

import pytest

from irc.cli import main

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.fixture(scope="module")
def step(browser, tmp_path_factory):
    """The page for a training step."""
    path = tmp_path_factory.mktemp("explore") / "step.html"
    words = ["explore", SAMPLES / "xor.mlir", "--train", "--time-limit", 600, "-o", path]
    assert main(list(map(str, words))) == 0
    return path


def click(page, pane, text):
    found = page.locator(f"#{pane} :is(.row, tbody tr, .node)", has_text=text)
    found.first.click(position={"x": 20, "y": 8})


def lit(page, pane):
    return [
        text.strip() for text in page.locator(f"#{pane} .lit:not(.removed)").all_text_contents()
    ]


def test_a_source_line_lights_every_level(visit, step):
    page = visit(step)
    click(page, "source", "nn.tanh")
    assert lit(page, "source") == ["%h1 = nn.tanh %z1"]
    assert any(text.startswith("nn.tanh") for text in lit(page, "graph"))
    for name, expected in [("lower-to-graph", "graph.tanh"), ("fuse", "loop.tanh")]:
        click(page, "passes", name)
        assert expected in " ".join(lit(page, "ir"))
        assert "contract" not in " ".join(lit(page, "ir"))
        assert "tanh" in " ".join(lit(page, "graph"))
    assert "_tanh_" in " ".join(lit(page, "c"))
    assert lit(page, "kernels")
    assert all(map(int, page.locator("#passes .count").all_text_contents()))
    page.keyboard.press("Escape")
    assert not page.locator(".lit").count()


def test_c_boxes_and_kernels_lead_back_to_the_source(visit, step):
    page = visit(step)
    click(page, "source", "nn.tanh")  # That brings its C into view.
    page.click("#clear")
    click(page, "c", "_tanh_")
    assert lit(page, "source") == ["%h1 = nn.tanh %z1"]
    click(page, "graph", "nn.mean")
    assert lit(page, "source") == ["%loss = nn.mean %each"]
    click(page, "kernels", "kernel_0")
    assert len(lit(page, "source")) > 1
    heading = page.locator("#c .row", has_text="void kernel_0(").text_content()
    assert re.match(r"[\d.]+ [µm]?s, [\d.]+%", heading)


def test_a_call_lights_what_it_calls(visit, step):
    page = visit(step)
    click(page, "source", "call @predict")
    assert "%h1 = nn.tanh %z1" in lit(page, "source")
    assert "%loss = nn.mean %each" not in lit(page, "source")


def test_a_diff_marks_words_and_folds_the_rest(visit, step):
    page = visit(step)
    click(page, "passes", "vectorize")
    assert all("lanes" in text for text in page.locator("#ir .added").all_text_contents())
    assert "lanes" in page.locator("#ir .added .edited", has_text="lanes").first.text_content()
    rows = page.locator("#ir .row").count()
    click(page, "ir", "lines unchanged")
    assert page.locator("#ir .row").count() > rows
    page.uncheck("#changes")
    assert not page.locator("#ir :is(.added, .removed, .fold)").count()


def test_the_keyboard_is_enough(visit, step):
    page = visit(step)
    page.keyboard.press("]")
    assert page.text_content("#ir h2") == "IR after lift-variables"
    page.reload()
    assert page.text_content("#ir h2") == "IR after lift-variables"
    page.keyboard.press("/")
    page.keyboard.type("NN.Tanh")
    assert page.text_content("#source .count") == "1 found"
    for _ in range(20):
        if not page.locator("#source .listing:focus").count():
            page.keyboard.press("Tab")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert lit(page, "source") == ["%y = nn.dense %h1, %w2, %b2"]
    page.keyboard.press("4")
    assert [page.is_visible(pane) for pane in ("#source", "#c")] == [False, True]
    page.focus("#c .listing")
    page.keyboard.press("End")
    assert page.text_content("#c .cursor") == "}"


def test_no_two_boxes_overlap(visit, step):
    page = visit(step)
    for name in ("input", "train-step", "parallelize", "plan-memory"):
        click(page, "passes", name)
        boxes = page.locator(".node:not(.frame) > rect").evaluate_all(
            "all => all.map(x => x.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
        )
        assert len(boxes) > 3
        for at, (left, top, right, bottom) in enumerate(boxes):
            assert all(r < left or right < x or b < top or bottom < y for x, y, r, b in boxes[:at])


def test_dark_and_narrow(visit, step):
    page = visit(step)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    click(page, "source", "nn.tanh")
    assert lit(page, "c")


def test_users_text_stays_text(visit, explore, tmp_path):
    attack = "</script><!--<script>console.log(1)</script><img src=x> $data ${1} \u2028&amp;é"
    (folder := tmp_path / "a<").mkdir()
    (file := folder / "script><b>.mlir").write_text(
        f'// {attack}\nfunc.func @"{attack}"(%x: tensor<4xf32>) {{\n'
        f"  %y = graph.exp %x  // {attack}\n  return %y\n}}\n",
        encoding="utf-8",
    )
    page = visit(explore(file).page)
    assert page.text_content("#file") == str(file)
    assert page.locator("#source .row").first.text_content() == f"// {attack}"
    click(page, "source", "graph.exp")
    assert lit(page, "c")
    assert not page.locator("img, b").count()


def test_written_locations_link_the_lines_that_share_them(visit, explore):
    text = """func.func @f(%x: tensor<4xf32>) {
      %y = stablehlo.tanh %x : tensor<4xf32> loc("</p>model.py":7:1)
      %z = stablehlo.add %y, %y : tensor<4xf32> loc("</p>model.py":7:9)
      return %z : tensor<4xf32>
    }"""
    page = visit(explore("-", "--lower-stablehlo", stdin=text).page)
    click(page, "source", "tanh")
    assert len(lit(page, "source")) == len(lit(page, "ir")) == 2
    assert "</p>model.py:7" in page.text_content("#status")


def test_a_failure_is_shown_first(visit, explore):
    result = explore(SAMPLES / "xor.mlir", "--cse", "--autodiff=func=nothing", "--dce")
    page = visit(result.page)
    assert result.returncode == 1
    assert page.text_content("#error") in result.stderr
    assert "no function @nothing" in page.text_content("#error")
    first, second, *_, last = page.locator("#passes td:first-child").all_text_contents()
    assert (first, second, last) == ("input", "cse", "autodiff")


def test_an_empty_module_has_a_page(visit, explore):
    assert visit(explore("-", "--cse").page).text_content("#ir .detail") == "no change"
