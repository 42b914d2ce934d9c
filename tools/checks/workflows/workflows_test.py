"""The workflows under act, as `run` starts it."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from github import AXES, BACKUPS, GitHub
from project import LISTED, Project
from serving import Server

HARMLESS = {"README": "words"}
WAIVER = {"test": "*b", "reason": "mine", "owner": "me", "expires": "2099-01-01"}


@pytest.fixture
def new(tmp_path: Path) -> GitHub:
    """No workflow has run yet."""
    return GitHub(Project(tmp_path))


@pytest.fixture
def github(new: GitHub) -> GitHub:
    new.push().expect(0)
    return new


@pytest.fixture
def server(new: GitHub) -> Iterator[Server]:
    own = Server(new.project)
    own.token("read")
    own.start("--uploads")
    new.flags.append(f"--var=GAUNTLET_STORE={own.url}")
    yield own
    own.kill()


def test_a_harmless_change_is_green_and_a_broken_test_red(github: GitHub) -> None:
    github.pull_request(github.propose(HARMLESS)).expect(0)
    assert "green" in github.comment() and "2 ran on their own device" in github.comment()
    github.pull_request(github.propose({"cases": "a b:wrong"})).expect(1)
    assert "New failure" in github.comment()


def test_a_self_waiver_is_red_until_the_label_approves_it(github: GitHub) -> None:
    github.project.matrix(LISTED, AXES | {"waivers": [WAIVER]})
    change = github.propose({"cases": "a b:wrong"})
    github.pull_request(change).expect(1)
    assert "waiver" in github.comment()
    approval = {"action": "labeled", "label": {"name": "rules-approved"}}
    github.pull_request(change | approval).expect(0)


def test_a_renamed_test_is_red_until_the_label_approves_it(github: GitHub) -> None:
    change = github.propose({"cases": "a renamed"})
    github.pull_request(change).expect(1)
    assert "Test vanished" in github.comment() and "rules-approved" in github.comment()
    approval = {"action": "labeled", "label": {"name": "rules-approved"}}
    github.pull_request(change | approval).expect(0)


def test_a_change_is_not_blamed_for_what_main_did_since_the_event(github: GitHub) -> None:
    github.project.commit({"cases": "a"})
    github.push().expect(0, "as acknowledged")
    github.pull_request(github.propose(HARMLESS, base="main~")).expect(0)


def test_a_merge_queue_is_judged_against_the_entry_before_it(github: GitHub) -> None:
    github.project.git("checkout", "-b", "gh-readonly-queue/main/pr-8")
    ahead = github.project.commit({"cases": "a b c:old"})
    github.project.commit(HARMLESS)
    event = {"merge_group": {"base_sha": ahead, "head_ref": "gh-readonly-queue/main/pr-8"}}
    github.run("pr", "merge_group", event).expect(0)
    github.project.commit({"cases": "a b:wrong c:old"})
    github.run("pr", "merge_group", event).expect(1, "New failure")
    # A queue has no labels, and the removal was judged as a pull request.
    github.project.commit({"cases": "a c:old"})
    github.run("pr", "merge_group", event).expect(0, "as acknowledged")


def test_a_lost_store_is_red_unless_its_backup_is_there(github: GitHub) -> None:
    github.evict_the_cache()
    change = github.propose(HARMLESS)
    github.list_backups((9, 2))  # a fork's
    github.pull_request(change).expect(1, "results are lost")
    assert "lost" in github.comment()
    github.list_backups((1, 1), (9, 2))
    github.pull_request(change).expect(0, "restored from the backup")


def test_no_new_store_hides_a_backup_that_is_out_of_reach(github: GitHub) -> None:
    github.evict_the_cache()
    del github.answers[BACKUPS]
    github.project.commit(HARMLESS)
    github.push().expect(1, "could not be fetched")
    assert not (github.state / "cache").exists()


def test_a_dead_pool_is_red_though_nothing_must_run_on_it(new: GitHub) -> None:
    new.project.matrix(LISTED, AXES | {"tiers": {"pr": {"must_run": "gpu == cpu"}}})
    new.project.git("commit", "--all", "--amend", "--no-edit")
    (new.state / "gpus").write_text("")
    new.push().expect(1)
    assert "gpus" in new.comment() and "pool-h100" in new.comment()


def test_another_label_tests_nothing_and_repeats_the_verdict(new: GitHub) -> None:
    change = new.propose(HARMLESS) | {"action": "labeled", "label": {"name": "docs"}}
    head = change["pull_request"]["head"]["sha"]
    runs = f"actions/workflows/5/runs?event=pull_request&head_sha={head}"
    new.run_id = 20
    for conclusion, code in [("success", 0), ("failure", 1), ("cancelled", 1), ("skipped", 1)]:
        new.answers |= {
            f"actions/runs/{new.run_id + 1}": {"workflow_id": 5},
            runs: {"workflow_runs": [{"id": 99}, {"id": 10}, {"id": 9}]},
            "actions/runs/10/jobs": {"jobs": [{"name": "gate", "conclusion": conclusion}]},
        }
        new.pull_request(change).expect(code, f"): {conclusion}.")
    assert not (new.state / "artifacts").exists()


def test_a_server_takes_the_place_of_the_cache(new: GitHub, server: Server) -> None:
    main, pull = (f"--secret=GAUNTLET_TOKEN={server.token(role)}" for role in ("main", "pr"))
    new.push(main).expect(0)
    assert not (new.state / "cache").exists()
    new.pull_request(new.propose({"cases": "a"}), pull).expect(1, "vanished")
    assert server.url in new.comment()
    change = new.propose(HARMLESS)
    new.pull_request(change).expect(0)  # a fork has no token
    server.kill()
    server.store = server.store.with_name("empty.db")
    pull = f"--secret=GAUNTLET_TOKEN={server.token('pr')}"
    server.start("--uploads")
    new.pull_request(change, pull).expect(1, "results are lost")


def test_a_red_night_is_published_and_can_be_run_again(new: GitHub) -> None:
    new.run("nightly", "schedule", {}).expect(0)
    new.project.commit(HARMLESS)
    new.run("nightly", "schedule", {}).expect(0)
    new.project.commit({"cases": "a b:wrong"})
    new.run("nightly", "schedule", {}).expect(1, "New failure")
    (new.state / "pages/index.html").unlink()
    new.run("nightly", "schedule", {}, "--job", "publish", "--env=GITHUB_RUN_ATTEMPT=2").expect(1)
    (new.state / "pages/index.html").unlink()


def test_a_night_is_red_for_a_lost_store_and_a_dead_pool(new: GitHub) -> None:
    new.project.commit()
    new.run("nightly", "schedule", {}).expect(1, "results are lost")
    assert not (new.state / "pages").exists()
    new.project.commit(HARMLESS)
    (new.state / "gpus").write_text("")
    new.run("nightly", "schedule", {}).expect(1, "pool-h100")


def test_the_comment_is_replaced_even_without_a_verdict(new: GitHub) -> None:
    run = {"id": 3, "event": "pull_request", "head_sha": "abc", "html_url": "U"}
    earlier = {"id": 4, "user": {"login": "github-actions[bot]"}, "body": "<!-- gauntlet-gate -->"}
    new.answers["issues/7/comments"] = [earlier]

    def posted(conclusion: str) -> str:
        event = {"workflow_run": run | {"conclusion": conclusion}}
        new.run("comment", "workflow_run", event).expect(0)
        return (new.state / "comment.md").read_text()

    new.run("comment", "workflow_run", {"workflow_run": run}).expect(1)  # the API is down
    new.answers["pulls"] = [{"number": 7, "head": {"sha": "abc"}}]
    assert "without a verdict" in posted("failure")
    new.project.write({"../github/artifacts/3/comment/comment.md": "## Gauntlet: ✅ green"})
    assert "green" in posted("success")
    assert "without a verdict" in posted("failure")
    assert "PATCH repos/{owner}/{repo}/issues/comments/4" in (new.state / "calls").read_text()


def test_only_a_run_that_has_long_waited_for_a_pool_is_cancelled(new: GitHub) -> None:
    jobs = [
        ("queued", "2020-01-01T00:00:00Z", "gpu-l4"),
        ("queued", "2099-01-01T00:00:00Z", "gpu-l4"),
        ("queued", "2020-01-01T00:00:00Z", "ubuntu-24.04"),
        ("in_progress", "2020-01-01T00:00:00Z", "gpu-l4"),
    ]
    new.answers["actions/runs?status=queued"] = {"workflow_runs": []}
    new.answers["actions/runs?status=in_progress"] = {
        "workflow_runs": [{"id": n} for n in range(4)]
    }
    for run, (status, made, label) in enumerate(jobs):
        job = {"status": status, "created_at": made, "labels": ["self-hosted", label]}
        new.answers[f"actions/runs/{run}/jobs"] = {"jobs": [job]}
    new.run("queue", "schedule", {}).expect(0)
    calls = (new.state / "calls").read_text().splitlines()
    assert [call for call in calls if call.startswith("run ")] == ["run cancel 0"]
