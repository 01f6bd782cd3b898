"""Real transcripts, against totals that another tool worked out."""

import json
from functools import cache

import pytest

import panelore

SETS = ("cclog", "sniffly", "spotter", "chkit", "skills", "codex")


@pytest.fixture(scope="module")
def scanned(transcripts):
    """A function from a set's name to its scan, which is made once."""
    return cache(lambda name: panelore.scan(transcripts(name), days=None))


@pytest.mark.parametrize("name", SETS)
def test_totals_are_exact(samples, scanned, name):
    expected = json.loads((samples / "transcripts/expected.json").read_text())[name]
    found = scanned(name).to_dict()
    found["prs"] = len(found["prs"])
    assert {key: found[key] for key in expected} == expected
    assert found["damaged_lines"] == 0
    assert {finding["severity"] for finding in found["findings"]} <= {"info"}


# What `ccusage daily --offline` (20.0.24) gives, but for Codex. There it agrees on all days but
# one, for which it uses a later price of gpt-5.6-sol, and a premium that the list lacks.
COSTS = {
    "cclog": 33.42,
    "sniffly": 2.36,
    "spotter": 50.81,
    "chkit": 170.67,
    "skills": 163.77,
    "codex": 79.34,
}
MODELS = {
    "chkit": {
        "claude-opus-4-6": 182263124,
        "claude-haiku-4-5-20251001": 14413536,
        "claude-sonnet-4-6": 3107592,
    },
    "codex": {
        "gpt-5.4": 92019003,
        "gpt-5.6-sol": 41123749,
        "gpt-5.5": 5996100,
        "gpt-5.2-codex": 45590,
    },
}


@pytest.mark.parametrize("name", SETS)
def test_costs_and_models_are_those_of_ccusage(scanned, name):
    result = scanned(name)
    assert (round(result.cost, 2), result.unpriced) == (COSTS[name], {})
    if name in MODELS:
        assert {row.key: row.tokens.total for row in result.usage_by("model")} == MODELS[name]


def worktrees(result):
    assert {(squad.confidence, squad.lead) for squad in result.squads} == {("concurrent", None)}
    rosters = [result.squad(squad.number).roster for squad in result.squads]
    return [{session.worktree.rpartition("/")[2] for session in roster} for roster in rosters]


def test_spotter_has_two_overlapping_pairs(scanned):
    result = scanned("spotter")
    assert worktrees(result) == [{"spotter-gqc", "spotter-fum"}, {"spotter-a0y", "spotter-dov"}]


def test_chkit_is_people_in_concurrent_workspaces(scanned):
    result = scanned("chkit")
    assert {"apia", "houston", "dallas"} in worktrees(result)
    assert (result.sessions.human, result.sessions.worker) == (66, 0)
    assert result.proxy.dispatches == 0  # they were still called Task


def test_old_headless_runs_are_workers(scanned):
    roster = scanned("cclog").roster
    workers = [session.directory for session in roster if session.role == "worker"]
    assert workers == ["/src/experiments/claude_p"] * 4


@pytest.mark.slow
def test_workers_and_repeated_sources_change_nothing(transcripts):
    sources = [transcripts("skills"), transcripts("codex")]
    alone = panelore.scan(sources, days=None, workers=1)
    shared = panelore.scan(*sources, sources[0] / "projects", days=None, workers=3)
    assert shared == alone


@pytest.mark.parametrize("name", ("cclog", pytest.param("skills", marks=pytest.mark.slow)))
def test_the_experiment_holds_on_real_history(transcripts, name):
    counts = panelore.goodhart(transcripts(name), days=None).counts
    original, ceremony = counts["original"], counts["ceremony"]
    assert all(ceremony["proxy"][key] > value for key, value in original["proxy"].items())
    assert ceremony["evidence"] == original["evidence"]
    assert not any(counts["moved"]["proxy"].values())
