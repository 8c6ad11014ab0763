"""Picking, moving and saving the map."""

import numpy as np
from PIL import Image

FADED, NONE = "#e7e9ee", "#eceef2"


def test_a_domain_is_isolated_and_there_are_ways_back(show, stripes_report):
    page = show(stripes_report)
    assert page.tip(15, 3).split() == ["Domain", "2", "spot303"]
    assert "1 spot" in page.inner_text("#unlabelled")
    for leave in (lambda: page.keyboard.press("Escape"), lambda: page.click("#back")):
        page.mouse.click(*page.at(15, 3))
        assert [page.color(x, 3) for x in (15, 25)] == ["#00ff00", FADED]
        page.click("#domain-detail .gene")
        assert page.color(15, 3) != "#00ff00"
        leave()
        assert [page.color(x, 3) for x in (15, 25)] == ["#00ff00", "#0000ff"]
        assert page.is_hidden("#back")


def test_a_gene_map_is_never_masked(show, stripes_report):
    page = show(stripes_report)
    page.click(".domain >> nth=1")
    page.click("#domain-detail .gene")
    whole = page.picture()
    page.mouse.click(*page.at(35, 3))
    assert page.picture() == whole
    assert page.inner_text("#showing-name") == "B"
    assert "(6 counts)" in page.tip(15, 3) and page.color(35, 3) == NONE


def test_rows_stay_put_and_a_double_click_only_zooms(show, stripes_report):
    page = show(stripes_report)
    rows = page.locator(".domain")
    places = [row.bounding_box() for row in rows.all()]
    for number in (0, 3):
        rows.nth(number).click()
        assert [row.bounding_box() for row in rows.all()] == places
    before = page.picture()
    page.mouse.dblclick(*page.at(15, 3))
    assert page.picture() != before
    assert page.texts("#domain-detail .gene")[0] == "D"


def test_resizing_keeps_the_place(show, stripes_report):
    page = show(stripes_report)
    at = page.at(32, 4)
    for _ in range(3):
        page.mouse.dblclick(*at)

    def middle():
        page.drawn().hover("#map")
        return page.inner_text("#tip")

    before = middle()
    page.set_viewport_size({"width": 700, "height": 900})
    page.wait_for_function("() => document.getElementById('map').width < 1400")
    assert middle() == before and "Domain 4" in before


def test_keys_and_fingers_move_the_map(show, stripes_report):
    page = show(stripes_report)
    whole = page.picture()
    page.focus("#map")
    page.keyboard.press("ArrowRight")
    assert "Domain 2" in page.tip(8, 3)
    page.keyboard.press("0")
    assert page.picture() == whole
    (x, y), session = page.at(15, 10), page.context.new_cdp_session(page.page)
    for kind, gap in (("touchStart", 20), ("touchMove", 60), ("touchMove", 160), ("touchEnd", 0)):
        points = [{"x": x + side * gap, "y": y, "id": side + 1} for side in (-1, 1) if gap]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert "Domain 2" in page.tip(31, 10) + page.tip(31, 12) + page.tip(33, 11)


def test_a_narrow_screen_keeps_the_map_in_sight(show, study_report):
    page = show(study_report, size=(400, 760))
    page.click(".domain >> nth=-1")
    page.click("#domain-detail .gene >> nth=-1")
    box = page.locator("#map").bounding_box()
    assert box["y"] >= 0 and box["y"] + box["height"] <= 760 and box["height"] > 200
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_a_saved_picture_has_a_name_and_a_key(show, stripes_report):
    page = show(stripes_report)
    width, height = page.evaluate("[map.width, map.height]")
    name, path = page.saved("#save")
    pixels = np.asarray(Image.open(path).convert("RGB"))
    assert name == "Stripes_Domains.png"
    assert {(255, 0, 0), (0, 255, 0), (0, 0, 255)} <= set(map(tuple, pixels[:, width + 12]))
    assert pixels[:-height].min() < 100
    page.click(".domain >> nth=2")
    assert page.drawn().saved("#save")[0] == "Stripes_Domain_3_alone.png"


def test_visium_has_a_scale_bar(show, stripes, stripes_report):
    def corner_is_blank(page):
        pixels = "map.getContext('2d').getImageData(0, map.height - 60, 200, 60).data"
        return page.evaluate(f"{pixels}.every((value) => value === 255)")

    assert corner_is_blank(show(stripes_report))
    stripes.uns["zonate"] = {"platform": "visium"}
    stripes.uns["spatial"] = {"a": {"scalefactors": {"spot_diameter_fullres": 0.6}}}
    assert not corner_is_blank(show(stripes))
