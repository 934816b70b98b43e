"""A short run of what `python -m tests.fuzz` does at length."""

from tests.fuzz.campaign import Campaign


def test_damaged_text_is_refused_with_its_place_or_compiles(tmp_path):
    campaign = Campaign(tmp_path, c_share=0.05, variety=12)
    campaign.run(range(800))
    assert not campaign.faults, f"{campaign.report()}\nThe texts are in {tmp_path}."
    assert campaign.tally["emit: done"] > 50 and campaign.tally["run on c: done"]
